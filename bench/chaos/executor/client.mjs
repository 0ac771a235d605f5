// Speaks the wire format with nothing but fetch, and writes down all that it sees.
import { exchange } from "../exchange.mjs";

/** Makes one call, and adds it to `calls`. It never throws. */
export async function call({ user, host, method, params, signal, onEvent }, calls) {
  const entry = { user: user.name, host: host.name, method, params, sentAt: Date.now(), events: [] };
  calls.push(entry);
  const headers = { "a2a-version": "1.0", ...user.headers() };
  const request = { method: "POST", path: "/a2a", headers, body: { jsonrpc: "2.0", id: 1, method, params } };
  entry.ending = await exchange(host.url, request, signal, ({ status, data: { result, error } }) => {
    if (!result) entry.error = error ?? { code: status };
    for (const event of result ? eventsOf(method, result) : []) {
      entry.events.push(event);
      onEvent?.(event);
    }
    if (result?.nextPageToken) entry.nextPageToken = result.nextPageToken;
  });
  entry.endedAt = Date.now();
  return entry;
}

/** Every result as a stream would carry it. */
function eventsOf(method, result) {
  if (method === "ListTasks") return (result.tasks ?? []).map((task) => ({ task }));
  return [method === "GetTask" || method === "CancelTask" ? { task: result } : result];
}
