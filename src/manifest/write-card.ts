// Writes an agent's card into its manifest. Only the card's own text is replaced, so the rest of the file keeps its bytes.
import { readFileSync, writeFileSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { Document, isMap, isNode, isScalar, isSeq, type Node, type Pair, parseDocument, visit, YAMLMap } from "yaml";
import { type Path, textAt, valueAt } from "../host/fields.js";
import { isJsonObject } from "../host/json.js";
import type { Manifest, ManifestCard } from "./index.js";
import { ManifestError, readText } from "./project-file.js";
import type { Source } from "./project-yaml.js";
import { savedAs } from "./saved-text.js";

// azd's parser reads an unquoted date as a date, as YAML 1.1 does.
const DOCUMENT = { compat: "yaml-1.1", logLevel: "silent" } as const;
const STYLE = { lineWidth: 110, flowCollectionPadding: false, doubleQuotedMinMultiLineLength: Infinity };

/** Makes `agentCard` say what `card` does, and gives the file that changed, if one did. Throws a `ManifestError`. */
export function writeCard(manifest: Manifest, card: ManifestCard): string | undefined {
  const wanted = withoutEmpty(card);
  const cardPath = ["services", manifest.service, "agentCard"];
  if (isDeepStrictEqual(withoutEmpty(valueAt(manifest.file.data, cardPath)), wanted)) return undefined;

  const { file, path } = whereToWrite(manifest, cardPath);
  // Another agent's card may have been written since the file was read.
  const before = readText(file.path);
  const after = edit(before.replaceAll("\r\n", "\n"), path, wanted);
  if (after === undefined || !changesOnly(before, after, path, wanted)) {
    const problem = "The card cannot be written without changing something else, as happens when an anchor shares it.";
    throw new ManifestError(file.path, file.lineOf(path), problem, "Give this service an agentCard of its own.");
  }
  const text = before.includes("\r\n") ? after.replaceAll("\n", "\r\n") : after;
  try {
    writeFileSync(file.path, savedAs(text, readFileSync(file.path)));
  } catch (error) {
    const problem = `The file cannot be written (${(error as NodeJS.ErrnoException).code}).`;
    throw new ManifestError(file.path, 1, problem, "Make it writable.");
  }
  return file.path;
}

/** The card's own file if `$ref` names one, else its place, else a place beside the agent's `kind`. */
function whereToWrite({ file }: Manifest, cardPath: Path): Source {
  const beside = ({ file, path }: Source, ...key: string[]) => ({ file, path: [...path.slice(0, -1), ...key] });
  const has = (path: Path) => valueAt(file.data, path) !== undefined;
  if (has([...cardPath, "skills"])) return beside(file.sourceOf([...cardPath, "skills"]));
  if (has(cardPath)) return file.sourceOf(cardPath);
  const service = cardPath.slice(0, -1);
  return beside(file.sourceOf([...service, has([...service, "kind"]) ? "kind" : "host"]), "agentCard");
}

/** Gives the text with the value at a path replaced or added, or `undefined` if its parent is not written out. */
function edit(text: string, path: Path, value: unknown): string | undefined {
  const document = parseDocument(text, DOCUMENT);
  if (path.length === 0) {
    const later = text.slice(document.range[2]);
    if (isMap(document.contents) && document.contents.flow) return `${JSON.stringify(value, undefined, 2)}\n${later}`;
    merge(document, document.contents, value);
    return document.toString(STYLE) + later;
  }
  const parent = document.getIn(path.slice(0, -1), true);
  if (!isMap<Node, Node | null>(parent)) return undefined;
  const key = String(path.at(-1));
  const pair = parent.items.find((item) => isScalar(item.key) && item.key.value === key);
  const last = pair ?? parent.items.at(-1);
  if (!last) return undefined;
  const start = last.key.range?.[0] ?? 0;
  const splice = (from: number, to: number, inserted: string) => text.slice(0, from) + inserted + text.slice(to);

  if (parent.flow) {
    const end = last.value?.range?.[1] ?? start;
    const entry = `"${key}": ${JSON.stringify(value)}`;
    return pair ? splice(start, end, entry) : splice(end, end, `, ${entry}`);
  }
  const end = endOf(text, last);
  const indent = " ".repeat(start - text.lastIndexOf("\n", start) - 1);
  const map = new YAMLMap();
  map.set(key, merge(document, pair?.value, value));
  const lines = new Document(map, DOCUMENT).toString({ ...STYLE, lineWidth: STYLE.lineWidth - indent.length });
  const entry = lines.trimEnd().replace(/\n(?=.)/g, `\n${indent}`);
  return pair ? splice(start, end, entry) : splice(end, end, `\n${indent}${entry}`);
}

/** Where a pair's text ends, with the comments that belong to it and without the line break. */
function endOf(text: string, { key, value }: Pair<Node, Node | null>): number {
  return text.slice(0, (value ?? key).range?.[2]).trimEnd().length;
}

/** Changes a node to hold a value. Nodes that can stay do, with their comments and style. */
function merge(document: Document, node: unknown, value: unknown): unknown {
  if (isMap(node) && isJsonObject(value)) {
    node.items = node.items.filter(({ key }) => isScalar(key) && Object.hasOwn(value, String(key.value)));
    for (const [key, inner] of Object.entries(value)) node.set(key, merge(document, node.get(key, true), inner));
  } else if (isSeq(node) && Array.isArray(value)) {
    const nameOf = (item: unknown) => textAt(item, "id") ?? item;
    const named = value.map((item) => node.items.find((old) => isNode(old) && nameOf(old.toJSON()) === nameOf(item)));
    // An item that was renamed takes the place of one that has gone.
    const kept = named.map((old, index) => (named.indexOf(old) === index ? old : undefined));
    const spare = node.items.filter((old) => !kept.includes(old));
    node.items = value.map((item, index) => merge(document, kept[index] ?? spare.shift(), item));
  } else if (!isScalar(node) || node.value !== value) {
    const { comment, commentBefore, spaceBefore } = isNode(node) ? node : ({} as Node);
    return Object.assign(newNode(document, value), { comment, commentBefore, spaceBefore });
  }
  return node;
}

/** Line breaks are written as escapes, because a block scalar's last ones depend on what follows it. */
function newNode(document: Document, value: unknown): Node {
  const node = document.createNode(value, { aliasDuplicateObjects: false });
  visit(node, {
    Scalar(_, scalar) {
      if (String(scalar.value).includes("\n")) scalar.type = "QUOTE_DOUBLE";
    },
  });
  return node;
}

/** Whether the edit gave the wanted value, and left every other as it was. */
function changesOnly(before: string, after: string, path: Path, value: unknown): boolean {
  // JSON makes a copy of each alias.
  function read(text: string): { root: unknown } {
    const document = parseDocument(text, { merge: true, logLevel: "silent" });
    if (document.errors[0]) throw document.errors[0];
    return { root: JSON.parse(JSON.stringify(document.toJS())) };
  }
  const full = ["root", ...path];
  try {
    const expected = read(before);
    Reflect.set(valueAt(expected, full.slice(0, -1)) as object, String(full.at(-1)), value);
    return isDeepStrictEqual(read(after), expected);
  } catch {
    return false;
  }
}

/** azd needs no key for an empty list or a missing text. */
function withoutEmpty(value: unknown): unknown {
  const kept = (_: string, inner: unknown) => (Array.isArray(inner) && inner.length === 0 ? undefined : inner);
  return JSON.parse(JSON.stringify(value ?? null, kept) ?? "null");
}
