import { isDeepStrictEqual } from "node:util";
import { HostError } from "../../host/errors.js";
import { countValues, type JsonLimits, parseExactJson, tooManyValues } from "../../host/json.js";
import { type CodeBlock, codeBlocks } from "./fences.js";

// "[Ticket 12] Please check" is prose.
const OBJECT_OR_ARRAY = /^(\{|\[\s*([[\]{"]|[\w.+-]+\s*,|[\d.e+-]+\s*\]$))/;
const WHOLE_STRING = /^".*"$/s;

/** The JSON in a text, bare or in one Markdown fence. It throws a `HostError` that names the cause. */
export function findJson(text: string, limits: JsonLimits): unknown {
  const bare = text.trim();
  // A fence that follows the start of bare JSON is inside one of its strings.
  const isBare = OBJECT_OR_ARRAY.test(bare) || (WHOLE_STRING.test(bare) && !bare.includes("\n"));
  const blocks = isBare ? [] : blocksIn(bare, limits);
  if (blocks.length === 0) return parseExactJson(bare, limits);
  const likely = blocks.filter(isMeantAsJson);
  const sources = (likely.length > 0 ? likely : blocks).map(({ code }) => code);
  const values = sources.reduce((sum, source) => sum + countValues(source, limits), 0);
  if (values > limits.jsonValues) throw tooManyValues(limits.jsonValues);
  return theOnly(sources.map((source) => parseExactJson(source, limits)));
}

/** Whether a text is or holds a JSON object or array, be it valid or not. */
export function holdsJson(text: string): boolean {
  if (OBJECT_OR_ARRAY.test(text.trim())) return true;
  for (const { code } of codeBlocks(text)) if (OBJECT_OR_ARRAY.test(code)) return true;
  return false;
}

function blocksIn(text: string, { jsonValues }: JsonLimits): CodeBlock[] {
  const blocks: CodeBlock[] = [];
  for (const block of codeBlocks(text)) if (blocks.push(block) > jsonValues) throw tooManyValues(jsonValues);
  return blocks;
}

function isMeantAsJson({ language, code }: CodeBlock): boolean {
  return language.startsWith("json") || OBJECT_OR_ARRAY.test(code);
}

/** Repeating a value is harmless. Picking one of two would be a guess. */
export function theOnly(values: unknown[]): unknown {
  const [first, ...others] = values;
  if (others.every((other) => isDeepStrictEqual(other, first))) return first;
  throw new HostError("invalid_json", "There are two different blocks of JSON. Send only one.");
}
