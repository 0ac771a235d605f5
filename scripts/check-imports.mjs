// Fails when an import in src/ points up the layers or from one protocol to another, when files import in a circle,
// or when a framework's adapter imports anything of ours but a public entry.
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, normalize, sep } from "node:path";

const LAYERS = [
  ["frameworks"],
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

/** The entries that an adapter may import. The LangGraph checkpointer needs the second. */
const PUBLIC = ["index.js", join("storage", "index.js")];

const root = process.argv[2] ?? "src";
const faults = [];
/** What each file imports, types included. Paths have no extension. */
const imports = new Map();
const moduleOf = (path) => path.replace(/\.[jt]sx?$/, "");
for (const file of readdirSync(root, { recursive: true })) {
  if (!/\.tsx?$/.test(file) || file.includes(".test.")) continue;
  const from = unitOf(file);
  const source = readFileSync(join(root, file), "utf8");
  imports.set(moduleOf(file), new Set());
  if (from.rank < 0) faults.push(`${file} is in no layer`);
  for (const [, target] of source.matchAll(/(?:from|import)\s*\(?\s*"(\.[^"]*)"/g)) {
    const path = normalize(join(dirname(file), target));
    const to = unitOf(path);
    imports.get(moduleOf(file)).add(moduleOf(path));
    if (to.name !== from.name && to.rank <= from.rank) faults.push(`${file} may not import ${target}`);
    const isPrivate = from.name === "frameworks" && to.name !== "frameworks" && !PUBLIC.includes(path);
    if (isPrivate) faults.push(`${file} may import only the public API, and not ${target}`);
  }
  const isLibrary = !["cli", "emulator", "manifest"].includes(from.name);
  const readsEnvironment = /^(?!\s*(\*|\/[/*])).*process\.env/m.test(source);
  if (isLibrary && readsEnvironment && file !== join("host", "config.ts")) faults.push(`${file} reads process.env`);
}

const searched = new Set();
/** Depth-first search: an import of a file that is still on the trail closes a circle. */
function findCircles(file, trail) {
  if (trail.includes(file)) faults.push(`import circle: ${[...trail.slice(trail.indexOf(file)), file].join(" -> ")}`);
  if (searched.has(file)) return;
  searched.add(file);
  for (const target of imports.get(file) ?? []) findCircles(target, [...trail, file]);
}
for (const file of imports.keys()) findCircles(file, []);

for (const fault of faults) console.error(fault);
process.exitCode = faults.length > 0 ? 1 : 0;
