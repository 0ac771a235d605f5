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
    throw new HostError("invalid_json", `The text is not valid JSON${causeOf(error as Error)}.`);
  }
}

/** The parser's message without the piece of the text that it can quote, because this one may be logged. */
function causeOf({ message }: Error): string {
  const [, fault, position] = /^([^"]+?)(?: in JSON)?( at position \d+)/.exec(message) ?? [];
  if (fault) return `${position}: ${fault}`;
  const unexpected = /^Unexpected (token '[^\p{Cc}\p{Cs}]'|end)/u.exec(message)?.[0];
  return unexpected ? `: ${unexpected}` : "";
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
