import { HostError } from "../../../host/errors.js";
import { type JsonLimits, parseJson } from "../../../host/json.js";
import { type JsonPath, type Loss, walkJson } from "../../../host/json-source.js";

/** The metadata key under which a data part keeps its JSON as written, if parsing has changed it. */
export const DATA_SOURCE = "agent-host/source";

const DATA_PATH = ["params", "message", "parts", undefined, "data"];

/**
 * Parses a request so that no data part changes without a word. For an agent, such a part keeps its source, and the
 * agent's schema decides. An executor would not look there, so its request is refused.
 */
export function parseRequest(text: string, limits: JsonLimits, keepsSources: boolean): unknown {
  const request = parseJson(text, limits);
  const sources = new Map<number, string>();
  let lossInPart: Loss | undefined;
  walkJson(text, {
    onLoss(loss, path) {
      if (isInData(path) && keepsSources) lossInPart = loss;
      else if (loss.kind === "key" || (!keepsSources && isFreeJson(path)))
        throw new HostError("json_inexact", loss.message);
    },
    onValue(path, start, end) {
      if (!lossInPart || path.length !== DATA_PATH.length) return;
      sources.set(Number(path[3]), text.slice(start, end));
      lossInPart = undefined;
    },
  });
  for (const [index, source] of sources) {
    const part = (request as WithParts).params.message.parts[index] as { metadata?: object };
    part.metadata = { ...part.metadata, [DATA_SOURCE]: source };
  }
  return request;
}

interface WithParts {
  params: { message: { parts: unknown[] } };
}

/** Data and metadata, which an executor gets whole. An agent reads no metadata. */
function isFreeJson(path: JsonPath): boolean {
  return isInData(path) || path.includes("metadata");
}

function isInData(path: JsonPath): boolean {
  return DATA_PATH.every((key, index) => (key ? path[index] === key : typeof path[index] === "number"));
}
