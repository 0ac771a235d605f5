import { groupBy } from "./checker.mjs";
import { PROTOCOLS } from "./client.mjs";
import { traceOf } from "./load.mjs";

/** How many runs have been entered. */
export function runsIn(record) {
  return new Set(traceOf(record).map((line) => /run-\w+/.exec(line)[0])).size;
}

/** How often each thing happened that a round is meant to bring about. */
export function exercised(record) {
  const { calls, settings } = record;
  const trace = traceOf(record).map((line) => JSON.parse(line));
  const count = (test) => calls.filter(test).length;
  const ids = (test) => new Set(calls.filter(test).map(({ seen }) => seen.id)).size;
  const notes = (event, keyOf) => groupBy(trace, (note) => (note.event === event ? note.run + keyOf(note) : undefined));
  const repeats = (groups) => [...groups.values()].filter(({ length }) => length > 1).length;
  const sends = groupBy(calls, ({ user, message, isProbe }) => (message && !isProbe ? user + message.id : undefined));
  const copies = (test) => [...sends.values()].filter((same) => same.length > 1 && test(same[0].message)).length;
  const completedOn = (name) => ids(({ protocol, seen }) => protocol === name && seen.state === "completed");
  const crashes = settings.durable
    ? {
        "Turns that were resumed": repeats(notes("entered", ({ turn }) => turn)),
        "Steps that were cut off and ran again": repeats(notes("began", ({ label }) => label)),
      }
    : { "Runs failed by their lease": ids(({ seen }) => seen.code === "WORKER_LOST") };

  return {
    ...Object.fromEntries(Object.keys(PROTOCOLS).map((name) => [`Completed on ${name}`, completedOn(name)])),
    "Steps finished": notes("finished", ({ label }) => label).size,
    "Questions answered": notes("answered", ({ label }) => label).size,
    ...crashes,
    "Messages repeated with a key or name": copies(({ key, isNamed }) => key || isNamed),
    "Messages repeated with neither": copies(({ key, isNamed }) => !key && !isNamed),
    "Answers refused as late": count(({ seen }) => seen.code === "ALREADY_ANSWERED"),
    "Questions refused in a crowded conversation": ids(({ seen }) => seen.code === "ALREADY_PAUSED"),
    Canceled: ids(({ action, seen }) => action === "cancel" && seen.state === "canceled"),
    Deleted: ids(({ seen }) => seen.state === "deleted"),
    "Calls for another user's run": count(({ isProbe }) => isProbe),
    "Calls dropped by the client": count(({ ending }) => ending === "dropped"),
    "Calls broken by a host's death": count(({ ending }) => ending === "broken"),
  };
}
