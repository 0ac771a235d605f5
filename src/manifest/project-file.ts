import { existsSync, readFileSync, statSync } from "node:fs";
import { basename, resolve } from "node:path";
import { ConfigError } from "../host/errors.js";
import { savedText } from "./saved-text.js";

/** A manifest, or a file that it depends on, that cannot be used at all. */
export class ManifestError extends ConfigError {
  override name = "ManifestError";
  readonly file: string;
  readonly line: number;
  readonly problem: string;
  readonly fix: string;

  constructor(file: string, line: number, problem: string, fix: string) {
    super(`${basename(file)}:${line}: ${problem} ${fix}`);
    this.file = file;
    this.line = line;
    this.problem = problem;
    this.fix = fix;
  }
}

/** The path of the first of these names that is a file in a folder. */
export function firstFile(folder: string, names: string[]): string | undefined {
  return names.map((name) => resolve(folder, name)).find((path) => existsSync(path) && statSync(path).isFile());
}

export function readText(path: string): string {
  const bytes = readFileSync(path);
  try {
    return savedText(bytes);
  } catch {
    throw new ManifestError(path, 1, "The file is not Unicode text.", "Save it as UTF-8.");
  }
}
