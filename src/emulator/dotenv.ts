import { statSync } from "node:fs";
import { join } from "node:path";
import { parseEnv } from "node:util";
import { readText } from "../manifest/project-file.js";
import type { Variables } from "../manifest/variables.js";
import { withoutCloud } from "./sandbox/environment.js";

export interface Dotenv {
  variables: Variables;
  /** The names that were left out, because they lead to Azure or to a telemetry service. */
  withheld: string[];
}

/** Reads each folder's `.env`, the later over the earlier. As is usual, a variable of this process wins over both. */
export function readDotenv(folders: string[]): Dotenv {
  // Python's virtual environment is often a folder of this name.
  const isFile = (path: string) => statSync(path, { throwIfNoEntry: false })?.isFile();
  const files = folders.map((folder) => join(folder, ".env")).filter(isFile);
  const saved: Variables = Object.assign({}, ...files.map((file) => parseEnv(readText(file))));
  const names = Object.keys(saved);
  const variables = withoutCloud(Object.fromEntries(names.map((name) => [name, process.env[name] || saved[name]])));
  return { variables, withheld: names.filter((name) => !Object.hasOwn(variables, name)) };
}

/** The manifest's variables, with those of `.env` where it has none, an empty one or one that only Foundry can fill in. */
export function withDotenv(declared: Variables, { variables }: Dotenv): Variables {
  const isUsable = (value: string | undefined) => value && !value.includes("${{");
  const kept = Object.entries(declared).filter(([name, value]) => isUsable(value) || !variables[name]);
  return { ...variables, ...Object.fromEntries(kept) };
}
