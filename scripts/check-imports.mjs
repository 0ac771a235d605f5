// Fails when an import in src/ points up the layers, or from one protocol to another.
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, normalize, sep } from "node:path";

const LAYERS = [
  ["index.ts"],
  ["cli"],
  ["emulator", "serve.ts"],
  ["inspector", "manifest", "protocols"],
  ["client"],
  ["agent"],
  ["runs"],
  ["storage"],
  ["foundry"],
  ["host"],
  ["telemetry"],
];

/** The folder or top-level file that a path belongs to; each protocol is a unit of its own. */
function unitOf(path) {
  const [top, second] = path.replace(/\.js$/, ".ts").split(sep);
  return { name: top === "protocols" ? `${top}/${second}` : top, rank: LAYERS.findIndex((l) => l.includes(top)) };
}

const root = process.argv[2] ?? "src";
const faults = [];
for (const file of readdirSync(root, { recursive: true })) {
  if (!/\.tsx?$/.test(file) || file.includes(".test.")) continue;
  const from = unitOf(file);
  const source = readFileSync(join(root, file), "utf8");
  if (from.rank < 0) faults.push(`${file} is in no layer`);
  for (const [, target] of source.matchAll(/(?:from|import)\s*\(?\s*"(\.[^"]*)"/g)) {
    const to = unitOf(normalize(join(dirname(file), target)));
    if (to.name !== from.name && to.rank <= from.rank) faults.push(`${file} may not import ${target}`);
  }
  const isLibrary = !["cli", "emulator", "manifest"].includes(from.name);
  const readsEnvironment = /^(?!\s*(\*|\/[/*])).*process\.env/m.test(source);
  if (isLibrary && readsEnvironment && file !== join("host", "config.ts")) faults.push(`${file} reads process.env`);
}
for (const fault of faults) console.error(fault);
process.exitCode = faults.length > 0 ? 1 : 0;
