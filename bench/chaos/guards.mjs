import { cpSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));

/** For each invariant, one guard that upholds it, and the edit of the build that takes the guard away. */
export const GUARDS = {
  lost: {
    guard: "a caller learns a task's id only after it is stored",
    file: "tasks/publisher.js",
    edit: [/if \(paused\)\s+sender\.release\(\);/, "sender.release();"],
  },
  terminal: {
    guard: "writes are conditional",
    file: "stores/foundry/ledger.js",
    edit: [/\{ tags, ifMatch \}/, "{ tags }"],
  },
  running: {
    guard: "a lease lapses",
    file: "stores/foundry/lease.js",
    edit: [/hasLapsed \? "lapsed" : "held"/, '"held"'],
  },
  isolation: {
    guard: "the store is asked before a live turn is shown",
    file: "tasks/lookup.js",
    edit: [
      /const turnBefore = live\.turn\(key\);/,
      "$& if (turnBefore) return { task: turnBefore.publisher.view(), record: turnBefore.plan, turn: turnBefore };",
    ],
  },
  chunks: {
    guard: "a remote subscriber is sent only the parts that are new",
    file: "tasks/changes.js",
    edit: [/parts: added \?\? artifact\.parts/, "parts: artifact.parts"],
  },
  answers: {
    guard: "an answer runs only after its claim is stored",
    file: "tasks/publisher.js",
    edit: [/this\.#onClaimed = onClaimed;/, "onClaimed();"],
  },
};

/** Copies the build and the agent into `directory`, without the guard of that invariant. Returns the agent's path. */
export function copyBuild(directory, invariant) {
  for (const name of ["package.json", "dist"]) cpSync(join(ROOT, name), join(directory, name), { recursive: true });
  symlinkSync(join(ROOT, "node_modules"), join(directory, "node_modules"));
  cpSync(join(ROOT, "bench/chaos/agent.mjs"), join(directory, "agent.mjs"));
  if (invariant) removeGuard(directory, GUARDS[invariant]);
  return join(directory, "agent.mjs");
}

export function removeGuard(directory, { file, edit: [pattern, replacement] }) {
  const path = join(directory, "dist/protocols/a2a", file);
  const code = readFileSync(path, "utf8");
  const found = [...code.matchAll(new RegExp(pattern, "g"))].length;
  if (found !== 1) throw new Error(`${file} has ${pattern} ${found} times, not once. Update bench/chaos/guards.mjs.`);
  writeFileSync(path, code.replace(pattern, replacement));
}
