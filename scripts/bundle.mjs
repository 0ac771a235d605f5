import { readFileSync } from "node:fs";
import { build } from "esbuild";

const { exports, bin } = JSON.parse(readFileSync("package.json", "utf8"));
const entries = [...Object.values(exports), ...Object.values(bin)].filter((path) => path.endsWith(".js"));

/**
 * Joins the package's own modules into a few files, which Node loads in half the time. Dependencies stay outside, and
 * nothing is minified, so that stack traces stay readable.
 */
export async function bundle(outdir, plugins = []) {
  await build({
    entryPoints: entries.map((path) => path.replace(/dist\/(.*)\.js$/, "src/$1.ts")),
    outbase: "src",
    outdir,
    chunkNames: "chunks/[name]-[hash]",
    bundle: true,
    splitting: true,
    packages: "external",
    platform: "node",
    format: "esm",
    target: "node20.19",
    plugins,
  });
}
