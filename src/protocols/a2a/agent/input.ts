import type { Part } from "@a2a-js/sdk";
import { fileOf } from "../../../agent/input/files.js";
import type { Sent } from "../../../agent/input/input.js";
import { DATA_SOURCE } from "../rpc/exact-data.js";

export function sentIn({ parts }: { parts: Part[] }): Sent {
  const sent: Sent = { parts: [], files: [] };
  for (const { content, mediaType, filename, metadata } of parts) {
    if (content?.$case === "text") sent.parts.push({ text: content.value });
    else if (content?.$case === "data") sent.parts.push({ data: content.value, ...sourceIn(metadata) });
    else if (content) sent.files.push(fileOf(content.value, mediaType, filename));
  }
  return sent;
}

function sourceIn(metadata: Part["metadata"]): { source?: string } {
  const source: unknown = metadata?.[DATA_SOURCE];
  return typeof source === "string" ? { source } : {};
}
