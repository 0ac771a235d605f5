import type { Message } from "@a2a-js/sdk";
import { HostError } from "../../../host/errors.js";
import { isJsonObject, type JsonLimits, parseJson } from "../../../host/json.js";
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
  const parts = keepsSources ? (request as Unchecked)?.params?.message?.parts : undefined;
  for (const [index, part] of Array.isArray(parts) ? parts.entries() : []) {
    const source = sources.get(index);
    if (source) part.metadata = { ...part.metadata, [DATA_SOURCE]: source };
    // With a source of its own, a caller could give the agent other data than the task shows.
    else if (isJsonObject(part?.metadata)) delete part.metadata[DATA_SOURCE];
  }
  return request;
}

type Unchecked = { params?: { message?: { parts?: unknown } } } | null;

/** A message as callers see it. The stored one keeps its sources, for `history()`. */
export function withoutSources(message: Message): Message {
  const parts = message.parts.map((part) => {
    if (part.metadata?.[DATA_SOURCE] === undefined) return part;
    const { [DATA_SOURCE]: _source, ...metadata } = part.metadata;
    return { ...part, metadata: Object.keys(metadata).length > 0 ? metadata : undefined };
  });
  return { ...message, parts };
}

/** Data and metadata, which an executor gets whole. An agent reads no metadata. */
function isFreeJson(path: JsonPath): boolean {
  return isInData(path) || path.includes("metadata");
}

function isInData(path: JsonPath): boolean {
  return DATA_PATH.every((key, index) => (key ? path[index] === key : typeof path[index] === "number"));
}
