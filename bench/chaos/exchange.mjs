// One HTTP request, made with nothing of the package.
import { once } from "node:events";
import { Agent, request } from "node:http";

const HANG_MILLISECONDS = 90_000;
const agent = new Agent({ keepAlive: true });

/**
 * Gives `onReply` the JSON body, or each event of a stream, as `{ status, headers, event, text, data }`. It resolves to
 * how the call ended: "closed" (by the host, in good order), "dropped" (by `signal`), "broken" or "hung".
 */
export async function exchange(origin, { method, path, headers, body }, signal, onReply) {
  const stop = new AbortController();
  const timer = setTimeout(() => stop.abort("hung"), HANG_MILLISECONDS);
  const drop = () => stop.abort("dropped");
  signal?.addEventListener("abort", drop);
  const options = { method, agent, signal: stop.signal, headers: { "content-type": "application/json", ...headers } };
  const sent = request(origin + path, options).on("error", () => {});
  try {
    const [response] = await once(sent.end(JSON.stringify(body)), "response");
    for await (const { event, text } of messagesIn(response.setEncoding("utf8"))) {
      onReply({ status: response.statusCode, headers: response.headers, event, text, data: JSON.parse(text) });
    }
    return "closed";
  } catch (error) {
    // Only a socket's errors have a code. Any other is a fault of the caller, or a reply that is not JSON.
    if (!error.code) throw error;
    return stop.signal.reason ?? "broken";
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener("abort", drop);
  }
}

async function* messagesIn(response) {
  const isStream = response.headers["content-type"]?.includes("event-stream");
  let rest = "";
  for await (const chunk of response) {
    const frames = isStream ? (rest + chunk).split("\n\n") : [rest + chunk];
    rest = frames.pop();
    for (const frame of frames) {
      const [event, text] = [/^event: (.*)/m.exec(frame)?.[1], /^data: (.*)/m.exec(frame)?.[1]];
      if (text === "[DONE]") yield { event: "done", text: "{}" };
      else if (text) yield { event: event ?? "message", text };
    }
  }
  if (!isStream && rest) yield { text: rest };
}
