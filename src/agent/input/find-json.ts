import { isDeepStrictEqual } from "node:util";
import { HostError } from "../../host/errors.js";
import { parseJson } from "../../host/json.js";
import { type CodeBlock, codeBlocks } from "./fences.js";

// "[Ticket 12] Please check" is prose.
const OBJECT_OR_ARRAY = /^(\{|\[\s*([[\]{"]|[\w.+-]+\s*,))/;
const WHOLE_STRING = /^".*"$/s;

/** The JSON in a text, bare or in one Markdown fence. It throws a `HostError` that names the cause. */
export function findJson(text: string, maxDepth: number): unknown {
  const bare = text.trim();
  // A fence that follows the start of bare JSON is inside one of its strings.
  const isBare = OBJECT_OR_ARRAY.test(bare) || (WHOLE_STRING.test(bare) && !bare.includes("\n"));
  const blocks = isBare ? [] : [...codeBlocks(bare)];
  if (blocks.length === 0) return parseJson(bare, maxDepth);
  const likely = blocks.filter(isMeantAsJson);
  return theOnly((likely.length > 0 ? likely : blocks).map(({ code }) => parseJson(code, maxDepth)));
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
