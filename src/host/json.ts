import { HostError } from "./errors.js";

export function isJsonObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Parses a caller's JSON. Deep nesting is refused first, because it overflows the stack of whatever walks it. */
export function parseJson(text: string, maxDepth: number): unknown {
  if (isDeeperThan(text, maxDepth)) {
    throw new HostError("json_too_deep", `The JSON is nested deeper than the limit of ${maxDepth} (limits.jsonDepth).`);
  }
  try {
    return JSON.parse(text);
  } catch (error) {
    // The parser's own message can quote the text, and this one may be logged.
    const position = /at position \d+/.exec(String(error))?.[0];
    throw new HostError("invalid_json", `The text is not valid JSON${position ? ` ${position}` : ""}.`);
  }
}

function isDeeperThan(text: string, maxDepth: number): boolean {
  let depth = 0;
  let inString = false;
  for (let index = 0; index < text.length; index++) {
    const character = text[index];
    if (inString) {
      if (character === "\\") index++;
      else if (character === '"') inString = false;
    } else if (character === '"') inString = true;
    else if (character === "]" || character === "}") depth--;
    else if ((character === "[" || character === "{") && ++depth > maxDepth) return true;
  }
  return false;
}
