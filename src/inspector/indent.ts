import { jsonIn } from "../host/fields.js";

const LONGEST = 256 * 1024;
const DEEPEST_INDENT = 16;
const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[{[]\s*[}\]]|[{}[\],:]|[^\s{}[\],:"]+/g;

export interface JsonLine {
  depth: number;
  text: string;
}

/**
 * The lines of a JSON object or array, or `undefined` for other text. Only white space changes: parsing and writing it
 * again would round a 64-bit number, and drop a repeated key.
 */
export function jsonLines(text: string): JsonLine[] | undefined {
  if (text.length > LONGEST || !/^\s*[{[]/.test(text) || jsonIn(text) === undefined) return undefined;
  const lines: JsonLine[] = [];
  let depth = 0;
  let open: JsonLine | undefined;
  for (const [token] of text.matchAll(TOKEN)) {
    const opens = token === "{" || token === "[";
    const closes = token === "}" || token === "]";
    if (closes) depth--;
    if (!open || closes) {
      open = { depth: Math.min(depth, DEEPEST_INDENT), text: "" };
      lines.push(open);
    }
    open.text += token === ":" ? ": " : token;
    if (opens) depth++;
    if (opens || token === ",") open = undefined;
  }
  return lines;
}

export function indented(text: string): string {
  const lines = jsonLines(text)?.map((line) => "  ".repeat(line.depth) + line.text);
  return lines?.join("\n") ?? text;
}
