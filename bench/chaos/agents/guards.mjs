/** For each invariant, one guard that upholds it, the round that tests it, and the edit that takes the guard away. */
export const GUARDS = {
  lost: {
    guard: "an invocation's id is stored before its caller learns it",
    round: { store: "emulated", durable: false },
    file: "runs/runs.ts",
    edit: [/if \(!this\.#options\.findsTurns\) return;/, "return;"],
  },
  outcome: {
    guard: "a worker stops when another process has written its next page",
    round: { store: "postgres", durable: false },
    file: "runs/worker.ts",
    edit: [/if \(stored !== page\) throw new Fenced\(stored\);/, ""],
  },
  output: {
    guard: "a takeover withdraws the output before it",
    round: { store: "postgres", durable: true },
    file: "runs/run.ts",
    edit: [/else if \(entry\.type === "takeover"\) this\.outputs = \[\];/, ""],
  },
  isolation: {
    guard: "a run's id is random, and does not follow from its address",
    round: { store: "emulated", durable: true },
    file: "runs/engine.ts",
    edit: [/new Run<T>\(address, (this\.newStart\(.*?\))\)/, "new Run<T>(address, { ...$1, runId: address })"],
  },
  retries: {
    guard: "a retry key gives a run its address",
    round: { store: "postgres", durable: false },
    file: "runs/runs.ts",
    edit: [/engine\.begin\(key \?\? newAddress\(\)/, "engine.begin(newAddress()"],
  },
  once: {
    guard: "only a durable run is taken over",
    round: { store: "emulated", durable: false },
    file: "runs/engine.ts",
    edit: [/const isDurable = run\.start\.durable && this\.#driver\.durable;/, "const isDurable = true;"],
  },
  steps: {
    guard: "a replay takes a step's outcome from the log",
    round: { store: "emulated", durable: true },
    file: "agent/replay.ts",
    edit: [/outcome = stored \?\? \(/, "outcome = ("],
  },
  answers: {
    guard: "a copy of the message that led to a question is not its answer",
    round: { store: "postgres", durable: false },
    file: "runs/runs.ts",
    edit: [/const isCopy = /, "$& false &&"],
  },
  ends: {
    guard: "a host looks for the durable runs that others have left",
    round: { store: "postgres", durable: true },
    file: "runs/engine.ts",
    edit: [/this\.#resumer\.start\(\);/, "{}"],
  },
  records: {
    guard: "a worker gives up its task record",
    round: { store: "emulated", durable: true },
    file: "runs/worker.ts",
    edit: [/void this\.#hold\?\.\[hold\]\(\);/, ""],
  },
};
