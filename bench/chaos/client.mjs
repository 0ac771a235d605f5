// Speaks the wire format with nothing but fetch, and writes down all that it sees.
const HANG_MILLISECONDS = 60_000;

/**
 * Makes one call, and adds it to `calls`. Its `ending` is "closed" (by the host, in good order), "dropped" (by
 * `signal`), "broken" or "hung". It never throws.
 */
export async function call({ user, host, method, params, signal, onEvent }, calls) {
  const entry = { user: user.name, host: host.name, method, params, sentAt: Date.now(), events: [] };
  calls.push(entry);
  const stop = new AbortController();
  const timer = setTimeout(() => stop.abort("hung"), HANG_MILLISECONDS);
  signal?.addEventListener("abort", () => stop.abort("dropped"));
  try {
    const response = await fetch(`${host.url}/a2a`, {
      method: "POST",
      headers: { "content-type": "application/json", "a2a-version": "1.0", ...user.headers() },
      body: JSON.stringify({ jsonrpc: "2.0", id: 1, method, params }),
      signal: stop.signal,
    });
    for await (const { result, error } of replies(response)) {
      if (!result) entry.error = error ?? { code: response.status };
      for (const event of result ? eventsOf(method, result) : []) {
        entry.events.push(event);
        onEvent?.(event);
      }
      if (result?.nextPageToken) entry.nextPageToken = result.nextPageToken;
    }
    entry.ending = "closed";
  } catch {
    entry.ending = stop.signal.reason ?? "broken";
  }
  clearTimeout(timer);
  entry.endedAt = Date.now();
  return entry;
}

/** Every result as a stream would carry it. */
function eventsOf(method, result) {
  if (method === "ListTasks") return (result.tasks ?? []).map((task) => ({ task }));
  return [method === "GetTask" || method === "CancelTask" ? { task: result } : result];
}

async function* replies(response) {
  if (!response.headers.get("content-type").includes("event-stream")) return yield await response.json();
  let rest = "";
  for await (const text of response.body.pipeThrough(new TextDecoderStream())) {
    const lines = (rest + text).split("\n");
    rest = lines.pop();
    for (const line of lines) if (line.startsWith("data: ")) yield JSON.parse(line.slice("data: ".length));
  }
}
