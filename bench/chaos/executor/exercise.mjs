import { isRunning, isSend, isStream, ownerOf, receiversOf, sightingsOf, targetOf } from "./sightings.mjs";

/** How often each thing happened that a run is meant to bring about. A run with a zero here has proved too little. */
export function exercised({ calls, faults }) {
  const ended = calls.filter(({ ending }) => ending);
  const sightings = ended.flatMap(sightingsOf);
  const receivers = receiversOf(calls);
  const owners = new Map(sightings.map(({ id, contextId }) => [id, ownerOf(contextId)]));
  const workerOf = ({ messages }) => receivers.get(messages.at(-1)?.messageId);
  const says = ({ status }, words) => status.message?.parts[0].text.includes(words);

  const tasks = (test) => new Set(sightings.filter(test).map(({ id }) => id)).size;
  const count = (test) => ended.filter(test).length;
  const hit = (kind, host, from = 0, to = Infinity) =>
    faults.some((fault) => fault.kind === kind && fault.host === host && fault.at > from && fault.at < to);
  /** A turn's own caller saw it end in this state, with such a fault in between. */
  const spanned = (kind, state) => (seen) =>
    seen.state === state && isSend(seen.call) && hit(kind, seen.call.host, seen.call.sentAt, seen.call.endedAt);

  return {
    "Tasks completed": tasks(({ state }) => state === "COMPLETED"),
    "Tasks failed by their lease, on a host that got SIGKILL": tasks(
      (seen) => says(seen, "lease lapsed") && hit("SIGKILL", workerOf(seen)),
    ),
    "Turns that a thawed host found failed by their lease": tasks(
      (seen) => says(seen, "lease lapsed") && spanned("long freeze", "FAILED")(seen),
    ),
    "Turns completed across a short freeze": tasks(spanned("short freeze", "COMPLETED")),
    "Turns completed after SIGTERM": tasks(spanned("SIGTERM", "COMPLETED")),
    "Tasks canceled from another host": tasks(
      (seen) => seen.call.method === "CancelTask" && seen.call.host !== workerOf(seen),
    ),
    "Tasks followed to completion from another host": tasks(
      (seen) => seen.state === "COMPLETED" && isStream(seen.call) && seen.call.host !== workerOf(seen),
    ),
    "Answers accepted": count((call) => isSend(call) && targetOf(call) && call.events.length > 0),
    "Answers that lost a race in the store": count(({ error }) => error?.message?.includes("no longer waiting")),
    "Calls for another user's task": count((call) => (owners.get(targetOf(call)) ?? call.user) !== call.user),
    "Running tasks seen in a listing": tasks(({ call, state }) => call.method === "ListTasks" && isRunning(state)),
    "Calls dropped by the client": count(({ ending }) => ending === "dropped"),
    "Calls broken by a host's death": count(({ ending }) => ending === "broken"),
  };
}
