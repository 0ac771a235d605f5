import { join, resolve } from "node:path";
import { buildSync } from "esbuild";

// CommonJS packages in a bundle call `require`.
const banner = { js: 'const require = process.getBuiltinModule("module").createRequire(import.meta.url);' };
const OPTIONS = { bundle: true, splitting: true, platform: "node", format: "esm", banner };

const done = new Set();

/** Bundles a program once, and gives the bundle's path. That starts faster, above all faster than through tsx. */
export function built(path) {
  // Each worker writes its own, so that none reads a file that another is writing.
  const outdir = resolve(".built", process.env.VITEST_POOL_ID, path);
  if (!done.has(path)) {
    buildSync({ entryPoints: { main: path }, outdir, ...OPTIONS });
    done.add(path);
  }
  return join(outdir, "main.js");
}
