import { readFileSync } from "node:fs";
import { buildSync } from "esbuild";
import { tsc } from "./tsc.mjs";

/** Checks the page's types and bundles it, so that the package needs no UI library at run time. */
export function buildInspector() {
  tsc("--project", "src/inspector");
  buildSync({
    entryPoints: ["main.tsx", "style.css", "index.html", "icon.svg"].map((file) => `src/inspector/${file}`),
    outdir: "dist/inspector/page",
    loader: { ".html": "copy", ".svg": "copy" },
    bundle: true,
    minify: true,
    format: "esm",
    footer: { js: `/*! This file includes Preact.\n\n${readFileSync("node_modules/preact/LICENSE", "utf8")}*/` },
  });
}
