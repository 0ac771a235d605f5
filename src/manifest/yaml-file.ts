import { type Document, isAlias, isMap, isNode, isScalar, isSeq, LineCounter, type Pair, parseDocument } from "yaml";
import type { Path } from "../host/fields.js";
import { ManifestError, readText } from "./project-file.js";

/** A YAML file's values, and where each was written. */
export class YamlFile {
  readonly path: string;
  readonly data: unknown;
  readonly #lines = new LineCounter();
  readonly #document: Document;
  readonly #targets = new Map<unknown, unknown>();

  constructor(path: string) {
    this.path = path;
    // When silent, the parser reads the first of several documents, as azd does.
    const options = { merge: true, prettyErrors: false, logLevel: "silent", lineCounter: this.#lines } as const;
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
    if (!isAlias(node)) return node;
    // Resolving walks the whole document.
    if (!this.#targets.has(node)) this.#targets.set(node, node.resolve(this.#document));
    return this.#targets.get(node);
  }

  #invalid(offset: number, reason: string): ManifestError {
    const line = Math.max(1, this.#lines.linePos(offset).line);
    const fix = "Indent with spaces, write each key once, and quote a value that holds `: `, `#` or braces.";
    return new ManifestError(this.path, line, `This is not valid YAML (${reason}).`, fix);
  }
}
