import { readFileSync } from "node:fs";
import { basename } from "node:path";
import { type Document, isAlias, isMap, isNode, isScalar, isSeq, LineCounter, type Pair, parseDocument } from "yaml";
import { decodeText } from "../../host/body.js";
import { ConfigError } from "../../host/errors.js";
import type { Path } from "../../host/fields.js";

/** A manifest that cannot be used at all. */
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

/** A YAML file's values, and where each was written. */
export class YamlFile {
  readonly path: string;
  readonly data: unknown;
  readonly #lines = new LineCounter();
  readonly #document: Document;

  constructor(path: string) {
    this.path = path;
    const options = { merge: true, prettyErrors: false, logLevel: "error", lineCounter: this.#lines } as const;
    this.#document = parseDocument(readText(path), options);
    const [error] = this.#document.errors;
    // The parser's message can quote the line, which may hold a secret.
    if (error) throw this.#invalid(error.pos[0], error.code.toLowerCase().replaceAll("_", " "));
    try {
      this.data = this.#document.toJS();
      // This throws for a value that contains itself, which could not be walked.
      JSON.stringify(this.data);
    } catch {
      throw this.#invalid(
        0,
        "an alias has no anchor above it, is inside its own anchor, merges what is no map, or expands too often",
      );
    }
  }

  /** The line of the path's last key, or of its nearest ancestor when it is missing. */
  lineOf(path: Path): number {
    return this.#lines.linePos(this.#find(path).offset).line;
  }

  /** A scalar as it was typed, so that an unquoted `1.0` or `007` keeps its digits. */
  textOf(path: Path): string | undefined {
    const { node } = this.#find(path);
    return isScalar(node) && node.value !== null ? (node.source ?? String(node.value)) : undefined;
  }

  #find(path: Path): { node: unknown; offset: number } {
    let node: unknown = this.#document.contents;
    let offset = 0;
    for (const step of path) {
      const pair = this.#pair(node, String(step));
      const item = isSeq(node) ? node.items[Number(step)] : undefined;
      const start = pair ? pair.key : item;
      if (isNode(start)) offset = start.range?.[0] ?? offset;
      node = this.#resolve(pair ? pair.value : item);
    }
    return { node, offset };
  }

  /** A map's own key, else that of the first map merged into it which has one. */
  #pair(node: unknown, key: string): Pair | undefined {
    if (!isMap(node)) return undefined;
    const named = (name: string) => node.items.find((pair) => isScalar(pair.key) && pair.key.source === name);
    const merged = this.#resolve(named("<<")?.value);
    const sources = isSeq(merged) ? merged.items : [merged];
    return named(key) ?? sources.map((source) => this.#pair(this.#resolve(source), key)).find(Boolean);
  }

  #resolve(node: unknown): unknown {
    return isAlias(node) ? node.resolve(this.#document) : node;
  }

  #invalid(offset: number, reason: string): ManifestError {
    const line = Math.max(1, this.#lines.linePos(offset).line);
    const fix = "Indent with spaces, write each key once, and quote a value that holds `: ` or `#`.";
    return new ManifestError(this.path, line, `This is not valid YAML (${reason}).`, fix);
  }
}

function readText(path: string): string {
  const bytes = readFileSync(path);
  try {
    return decodeText(bytes);
  } catch {
    throw new ManifestError(path, 1, "The file is not UTF-8 text.", "Save it as UTF-8.");
  }
}
