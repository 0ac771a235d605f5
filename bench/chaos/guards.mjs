import { cpSync, readFileSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { bundle } from "../../scripts/bundle.mjs";

/** For each invariant, one guard that upholds it, and the edit of the source that takes the guard away. */
export const GUARDS = {
  lost: {
    guard: "a caller learns a task's id only after it is stored",
    file: "executor/turn.ts",
    edit: [/if \(paused\)\s+sender\.release\(\);/, "sender.release();"],
  },
  terminal: {
    guard: "writes are conditional",
    file: "stores/foundry/versioned.ts",
    edit: [/\{ tags, ifMatch \}/, "{ tags }"],
  },
  running: {
    guard: "a lease lapses",
    file: "stores/foundry/lease.ts",
    edit: [/hasLapsed \? "lapsed" : "held"/, '"held"'],
  },
  isolation: {
    guard: "the store is asked before a live turn is shown",
    file: "executor/tasks.ts",
    edit: [
      /const turnBefore = this\.#turns\.get\(key\);/,
      "$& if (turnBefore) return { task: turnBefore.view(), record: turnBefore.plan, turn: turnBefore };",
    ],
  },
  chunks: {
    guard: "a remote subscriber is sent only the parts that are new",
    file: "task/changes.ts",
    edit: [/parts: added \?\? artifact\.parts/, "parts: artifact.parts"],
  },
  answers: {
    guard: "an answer runs only after its claim is stored",
    file: "executor/turn.ts",
    edit: [/this\.#enter\(\{ name: "claiming", paused, next: start \}\);/, "start();"],
  },
};

/** Builds the package and the agent into `directory`, without the guard of that invariant. Returns the agent's path. */
export async function buildInto(directory, invariant) {
  cpSync("package.json", join(directory, "package.json"));
  cpSync("bench/chaos/agent.mjs", join(directory, "agent.mjs"));
  symlinkSync(resolve("node_modules"), join(directory, "node_modules"));
  await bundle(join(directory, "dist"), invariant ? [removing(GUARDS[invariant])] : []);
  return join(directory, "agent.mjs");
}

/** A plugin of the bundler that makes the edit as the file is read. */
function removing({ file, edit: [pattern, replacement] }) {
  const edited = resolve("src/protocols/a2a", file);
  const code = readFileSync(edited, "utf8");
  const found = [...code.matchAll(new RegExp(pattern, "g"))].length;
  if (found !== 1) throw new Error(`${file} has ${pattern} ${found} times, not once. Update bench/chaos/guards.mjs.`);
  return { name: "remove-guard", load: (path) => (path === edited ? code.replace(pattern, replacement) : null) };
}
