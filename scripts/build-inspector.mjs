import { buildSync } from "esbuild";
import { tsc } from "./tsc.mjs";

/** Checks the page's types and bundles it, so that the package needs no UI library at run time. Returns its modules. */
export function buildInspector() {
  tsc("--project", "src/inspector");
  const { metafile } = buildSync({
    entryPoints: ["main.tsx", "style.css", "index.html", "icon.svg"].map((file) => `src/inspector/${file}`),
    outdir: "dist/inspector/page",
    loader: { ".html": "copy", ".svg": "copy" },
    bundle: true,
    minify: true,
    format: "esm",
    metafile: true,
  });
  return Object.keys(metafile.outputs["dist/inspector/page/main.js"].inputs);
}
