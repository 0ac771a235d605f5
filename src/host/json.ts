import { HostError } from "./errors.js";
import { endOfString, type Loss, walkJson } from "./json-source.js";

/** The limits that apply to one piece of JSON. */
export interface JsonLimits {
  jsonDepth: number;
  jsonValues: number;
}

export function isJsonObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** A copy for user code, which may change it. Unlike `structuredClone` it shares the strings, which can be large. */
export function cloneJson<Value>(value: Value): Value {
  if (Array.isArray(value)) return value.map(cloneJson) as Value;
  if (!isJsonObject(value) || Object.getPrototypeOf(value) !== Object.prototype) return value;
  const copy: Record<string, unknown> = { ...value };
  for (const name in copy) if (typeof copy[name] === "object") copy[name] = cloneJson(copy[name]);
  return copy as Value;
}

/** Parses a caller's JSON. Its size is checked first, because values take many times the memory of their text. */
export function parseJson(text: string, limits: JsonLimits): unknown {
  countValues(text, limits);
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new HostError("invalid_json", `The text is not valid JSON${causeOf(error as Error)}.`);
  }
}

/** Like `parseJson`, but it refuses JSON that parsing would change in one of the given ways. */
export function parseExactJson(text: string, limits: JsonLimits, kinds: Loss["kind"][] = ["number", "key"]): unknown {
  const value = parseJson(text, limits);
  walkJson(text, {
    onLoss({ kind, message }) {
      if (kinds.includes(kind)) throw new HostError("json_inexact", message);
    },
  });
  return value;
}

/** The parser's message without the piece of the text that it can quote, because this one may be logged. */
function causeOf({ message }: Error): string {
  const [, fault, position] = /^([^"]+?)(?: in JSON)?( at position \d+)/.exec(message) ?? [];
  if (fault) return `${position}: ${fault}`;
  const unexpected = /^Unexpected (token '[^\p{Cc}\p{Cs}]'|end)/u.exec(message)?.[0];
  return unexpected ? `: ${unexpected}` : "";
}

/** How many values the JSON holds. It throws as soon as their number or their depth is past its limit. */
export function countValues(text: string, { jsonDepth, jsonValues }: JsonLimits): number {
  let depth = 0;
  let values = 1;
  let isAtFirstMember = false;
  for (let index = 0; index < text.length; index++) {
    const character = text[index] as string;
    if (character <= " ") continue;
    const closes = character === "]" || character === "}";
    if ((character === "," || (isAtFirstMember && !closes)) && ++values > jsonValues) throw tooManyValues(jsonValues);
    isAtFirstMember = character === "[" || character === "{";
    if (character === '"') index = endOfString(text, index) - 1;
    else if (closes) depth--;
    else if (isAtFirstMember && ++depth > jsonDepth) {
      const message = `The JSON is nested deeper than the limit of ${jsonDepth} (limits.jsonDepth).`;
      throw new HostError("json_too_deep", message);
    }
  }
  return values;
}

export function tooManyValues(limit: number): HostError {
  return new HostError("too_many_values", `The input has more values than the limit of ${limit} (limits.jsonValues).`);
}
