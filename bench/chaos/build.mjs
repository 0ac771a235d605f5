import { cpSync, readFileSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { bundle } from "../../scripts/bundle.mjs";

/** Puts the package into `directory`, without `guard` if there is one, and copies the hosts' programs beside it. */
export async function buildInto(directory, guard) {
  cpSync("package.json", join(directory, "package.json"));
  cpSync("bench/chaos", join(directory, "chaos"), { recursive: true });
  symlinkSync(resolve("node_modules"), join(directory, "node_modules"));
  if (guard) await bundle(join(directory, "dist"), [removing(guard)]);
  else cpSync("dist", join(directory, "dist"), { recursive: true });
}

/** The path and the code of the file that has a guard, without that guard. It throws if the source has moved on. */
export function withoutGuard({ file, edit: [pattern, replacement] }) {
  const path = resolve("src", file);
  const code = readFileSync(path, "utf8");
  const found = [...code.matchAll(new RegExp(pattern, "g"))].length;
  if (found !== 1) throw new Error(`${file} has ${pattern} ${found} times, not once. Update its guard in bench/chaos.`);
  return { path, code: code.replace(pattern, replacement) };
}

/** A plugin of the bundler that makes the edit as the file is read. */
function removing(guard) {
  const { path, code } = withoutGuard(guard);
  return { name: "remove-guard", load: (id) => (id === path ? code : null) };
}
