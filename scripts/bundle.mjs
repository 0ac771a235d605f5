import { readFileSync } from "node:fs";
import { build } from "esbuild";

const { exports, bin } = JSON.parse(readFileSync("package.json", "utf8"));
const { "./emulator": emulator, "./package.json": _, ...library } = exports;
/** Built with the library, the tools would cut it into twice as many files. They share no state with it. */
const GROUPS = { library: Object.values(library), tools: [emulator, ...Object.values(bin)] };

/**
 * Joins the package's own modules into a few files, because Node takes about half a millisecond for each that it loads.
 * Dependencies stay outside, and nothing is minified, so that stack traces stay readable.
 */
export async function bundle(outdir, plugins = []) {
  for (const [group, paths] of Object.entries(GROUPS)) {
    await build({
      entryPoints: paths.map((path) => path.replace(/dist\/(.*)\.js$/, "src/$1.ts")),
      outbase: "src",
      outdir,
      chunkNames: `chunks/${group}/[name]-[hash]`,
      bundle: true,
      splitting: true,
      packages: "external",
      platform: "node",
      format: "esm",
      target: "node20.19",
      plugins,
    });
  }
}
