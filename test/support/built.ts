import { existsSync, renameSync } from "node:fs";
import { join } from "node:path";
import { buildSync } from "esbuild";
import { inject } from "vitest";

// CommonJS packages in a bundle call `require`.
const banner = { js: 'const require = process.getBuiltinModule("module").createRequire(import.meta.url);' };
const OPTIONS = { bundle: true, splitting: true, platform: "node", format: "esm", banner };

/** Bundles a program once, and gives the bundle's path. That starts faster, above all faster than through tsx. */
export function built(path) {
  const folder = join(inject("builtFolder"), path);
  if (!existsSync(folder)) {
    // Workers share bundles, so one gets its name only when it is whole.
    const draft = `${folder}.${process.pid}`;
    buildSync({ entryPoints: { main: path }, outdir: draft, ...OPTIONS });
    try {
      renameSync(draft, folder);
    } catch (error) {
      const isOvertaken = existsSync(folder);
      if (!isOvertaken) throw error;
    }
  }
  return join(folder, "main.js");
}
