// Speaks the three wire formats, and writes down what it sees in one form.
import { exchange } from "../exchange.mjs";
import { a2a } from "./protocols/a2a.mjs";
import { invocations } from "./protocols/invocations.mjs";
import { responses } from "./protocols/responses.mjs";

export const PROTOCOLS = { a2a, invocations, responses };

/**
 * Makes one call, and adds it to `calls`. `action` is "send" with a `message`, or else "read", "follow", "cancel" or
 * "delete" with a `target` id. What it learns is in `seen`:
 *
 * - `id`, `state` ("running", "paused", "completed", "failed", "canceled" or "deleted"), `text` and `question`;
 * - `problem` ("missing", "refused" or "unavailable") if the call failed, and the `code` of a problem or failure.
 *
 * `runs` has every run that a reply mentioned anywhere.
 */
export async function call({ user, host, signal, onSeen, ...asked }, calls) {
  const entry = { ...asked, user: user.name, host: host.name, sentAt: Date.now(), seen: {}, runs: [] };
  calls.push(entry);
  const protocol = PROTOCOLS[asked.protocol];
  const request = protocol[asked.action](asked.target ?? { ...asked.message, user: user.name });
  request.headers = { ...request.headers, ...user.headers() };
  entry.ending = await exchange(host.url, request, signal, (reply) => {
    entry.seen = protocol.fold(entry.seen, reply);
    entry.runs = [...new Set([...entry.runs, ...(reply.text.match(/run-[0-9a-f]{32}/g) ?? [])])];
    onSeen?.(entry.seen);
  });
  entry.endedAt = Date.now();
  return entry;
}
