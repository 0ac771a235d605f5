import type { JSONValue, ModelMessage } from "ai";
import type { MessageFormat } from "../transcript.js";

export const MESSAGES: MessageFormat<ModelMessage> = {
  name: "ai-sdk",
  user: (parts) => ({
    role: "user",
    content: parts.map((part) =>
      "text" in part
        ? { type: "text", text: part.text }
        : { type: "file", data: part.url, mediaType: part.mediaType, filename: part.name },
    ),
  }),
  fromHistory(entry, toolName) {
    if ("role" in entry) return entry;
    const call = { toolCallId: entry.id, toolName };
    if ("input" in entry) return { role: "assistant", content: [{ type: "tool-call", ...call, input: entry.input }] };
    const output = { type: "json" as const, value: entry.output as JSONValue };
    return { role: "tool", content: [{ type: "tool-result", ...call, output }] };
  },
};
