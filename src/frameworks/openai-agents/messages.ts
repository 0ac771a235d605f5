import { type AgentInputItem, assistant, user } from "@openai/agents";
import type { MessageFormat } from "../transcript.js";

export const MESSAGES: MessageFormat<AgentInputItem> = {
  name: "openai-agents",
  user: (parts) =>
    user(
      parts.map((part) => {
        if ("text" in part) return { type: "input_text", text: part.text };
        if (part.mediaType.startsWith("image/")) return { type: "input_image", image: part.url };
        return { type: "input_file", file: part.url, ...(part.url.startsWith("data:") && { filename: part.name }) };
      }),
    ),
  fromHistory(entry, name) {
    if ("role" in entry) return assistant(entry.content);
    const call = { callId: entry.id, name, status: "completed" as const };
    if ("input" in entry) return { type: "function_call", ...call, arguments: JSON.stringify(entry.input) };
    const output = typeof entry.output === "string" ? entry.output : JSON.stringify(entry.output);
    return { type: "function_call_result", ...call, output };
  },
};
