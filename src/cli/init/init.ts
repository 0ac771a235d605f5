import { lstatSync, mkdirSync, statSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { CommandError } from "../exit.js";
import { paint, plain, print, shellWord, withProgress } from "../terminal.js";
import { packLibrary } from "./library.js";
import { agentName, projectFiles, TARBALL_PATH, type Template } from "./project.js";

export async function init(given: string, template: Template): Promise<void> {
  const folder = resolve(given);
  const name = agentName(folder, template);
  const files = new Map<string, string | Buffer>(projectFiles(name, template));
  try {
    if (statSync(folder, { throwIfNoEntry: false })?.isFile()) throw new Error("it is a file.");
    const taken = [...files.keys(), TARBALL_PATH].flatMap((path) => obstacle(folder, path) ?? []);
    if (taken.length > 0) throw new Error(`it has ${[...new Set(taken)].join(", ")} already. Nothing was written.`);
    files.set(TARBALL_PATH, await withProgress("Packing the library", packLibrary));
    for (const [path, content] of files) {
      mkdirSync(dirname(join(folder, path)), { recursive: true });
      writeFileSync(join(folder, path), content, { flag: "wx" });
    }
  } catch (error) {
    throw new CommandError(`Cannot create a project in ${folder}: ${(error as Error).message}`);
  }

  print(`${paint("green", "Created")} ${name} in ${plain(folder)}\n`);
  for (const path of [...files.keys()].sort()) print(paint("gray", `  ${path}`));
  print("\nNext:\n");
  if (folder !== process.cwd()) print(`  cd ${shellWord(given)}`);
  print(`  npm install\n  npm test\n  ${template === "chat" ? "npm run dev -- --models URL" : "npm start"}`);
}

/** What stands in a file's way: itself, or something in place of its folder. */
function obstacle(folder: string, path: string): string | undefined {
  const parent = statSync(join(folder, dirname(path)), { throwIfNoEntry: false });
  if (parent && !parent.isDirectory()) return dirname(path);
  return lstatSync(join(folder, path), { throwIfNoEntry: false }) && path;
}
