/** For each invariant, one guard that upholds it, and the edit of the source that takes the guard away. */
export const GUARDS = {
  lost: {
    guard: "a caller learns a task's id only after it is stored",
    file: "protocols/a2a/executor/turn.ts",
    edit: [/if \(paused\)\s+sender\.release\(\);/, "sender.release();"],
  },
  terminal: {
    guard: "writes are conditional",
    file: "protocols/a2a/stores/foundry/versioned.ts",
    edit: [/\{ tags, ifMatch \}/, "{ tags }"],
  },
  running: {
    guard: "a lease lapses",
    file: "protocols/a2a/stores/foundry/lease.ts",
    edit: [/hasLapsed \? "lapsed" : "held"/, '"held"'],
  },
  isolation: {
    guard: "the store is asked before a live turn is shown",
    file: "protocols/a2a/executor/tasks.ts",
    edit: [
      /const turnBefore = this\.#turns\.get\(key\);/,
      "$& if (turnBefore) return { task: turnBefore.view(), record: turnBefore.plan, turn: turnBefore };",
    ],
  },
  chunks: {
    guard: "a remote subscriber is sent only the parts that are new",
    file: "protocols/a2a/task/changes.ts",
    edit: [/parts: added \?\? artifact\.parts/, "parts: artifact.parts"],
  },
  answers: {
    guard: "an answer runs only after its claim is stored",
    file: "protocols/a2a/executor/turn.ts",
    edit: [/this\.#enter\(\{ name: "claiming", paused, next: start \}\);/, "start();"],
  },
};
