import { spawnSync } from "node:child_process";
import { renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { OutputChunk } from "rolldown";

/** Node 20 has no compile cache. A cache from another version, user or kind of processor is ignored. */
const ENABLE = `process.env.NODE_COMPILE_CACHE_PORTABLE ??= "1";
process.getBuiltinModule("node:module").enableCompileCache?.(import.meta.dirname + "/_packages/cache");
`;

/**
 * Compiles the built-in packages now instead of at each start. Node reads all that a module imports before it runs any,
 * so main.js moves aside for a launcher that turns the cache on first. None of the project's own code is run.
 */
export function addCompileCache(dist: string, chunks: OutputChunk[]): void {
  const main = chunks.find(({ fileName }) => fileName === "main.js");
  // Under another name, it would break its importers or its own test for being the main module.
  if (!main || main.exports.length > 0 || main.code.includes("import.meta")) return;
  const launcher = join(dist, "main.js");
  renameSync(launcher, join(dist, "_main.js"));
  const write = (paths: string[]) =>
    writeFileSync(launcher, ENABLE + paths.map((path) => `await import(${JSON.stringify(`./${path}`)});\n`).join(""));
  write(chunks.filter(({ isEntry }) => !isEntry).map(({ fileName }) => fileName));
  spawnSync(process.execPath, [launcher], { stdio: "ignore", timeout: 60_000 });
  write(["_main.js"]);
}
