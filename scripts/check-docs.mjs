// Usage: check-docs.mjs [PAGE...]
// Compiles the examples and each `ts` block of the manual against the build, and checks the manual's local links.
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { tsc } from "./tsc.mjs";

const OUT = ".doc-blocks";
const manual = [".", "docs", "examples"]
  .flatMap((folder) => readdirSync(folder, { recursive: folder !== "." }).map((name) => join(folder, name)))
  .filter((path) => path.endsWith(".md") && !path.includes("node_modules"));
const pages = process.argv.length > 2 ? process.argv.slice(2) : manual;

function anchorsOf(page) {
  const headings = readFileSync(page, "utf8").match(/(?<=^#+ ).*/gm) ?? [];
  return headings.map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );
}

rmSync(OUT, { recursive: true, force: true });
mkdirSync(OUT);
process.on("exit", () => rmSync(OUT, { recursive: true }));
const files = [];
for (const page of pages) {
  const text = readFileSync(page, "utf8");
  for (const block of text.matchAll(/^```(?:ts|typescript)\r?\n(.*?)^```$/gms)) {
    const line = text.slice(0, block.index).split("\n").length;
    files.push(`${page.replace(/\W/g, "-")}-line-${line}.ts`);
    writeFileSync(join(OUT, files.at(-1)), block[1]);
  }
  for (const [link, path, anchor] of text.matchAll(/\]\((?!https?:)([^)#\s]*)(?:#([^)]*))?\)/g)) {
    const target = path ? join(dirname(page), path) : page;
    if (existsSync(target) && (!anchor || anchorsOf(target).includes(anchor))) continue;
    console.error(`${page}: broken link ${link.slice(1)}`);
    process.exitCode = 1;
  }
}
const config = {
  extends: "../tsconfig.json",
  compilerOptions: { noEmit: true, declaration: false, rootDir: "..", outDir: null, allowImportingTsExtensions: true },
  files,
  include: ["../examples"],
  exclude: ["../examples/**/*.test.ts"],
};
writeFileSync(join(OUT, "tsconfig.json"), JSON.stringify(config));
tsc("--project", OUT);
console.log(`Compiled ${files.length} blocks of ${pages.length} pages.`);
