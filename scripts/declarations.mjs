import { cpSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { isBuiltin } from "node:module";
import { tmpdir } from "node:os";
import { dirname, join, relative } from "node:path";
import { isInstalled } from "./bundle.mjs";
import { tsc } from "./tsc.mjs";

const IMPORT = /(?:^(?:import|export|\}).* from |import\()"([^"]*)"/gm;

/** Writes to dist/ the declarations that the package's entries lead to. */
export function emitDeclarations() {
  const all = mkdtempSync(join(tmpdir(), "declarations-"));
  process.once("exit", () => rmSync(all, { recursive: true }));
  tsc("--emitDeclarationOnly", "--outDir", all);
  const entries = Object.values(JSON.parse(readFileSync("package.json", "utf8")).exports);
  const reached = new Set(
    entries.filter((path) => path.endsWith(".js")).map((path) => relative("dist", path.slice(0, -3))),
  );
  for (const name of reached) {
    const file = join("dist", `${name}.d.ts`);
    cpSync(join(all, `${name}.d.ts`), file);
    for (const [, id] of readFileSync(file, "utf8").matchAll(IMPORT)) {
      if (id.startsWith(".")) reached.add(join(dirname(name), id.slice(0, -3)));
      else if (!isBuiltin(id) && !isInstalled(id)) throw new Error(`${file} needs ${id}, which users do not have.`);
    }
  }
}
