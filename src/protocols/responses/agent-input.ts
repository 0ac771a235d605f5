import type { AgentFile, HistoryMessage } from "../../agent/context.js";
import { invalidInput } from "../../agent/errors.js";
import { fileOf } from "../../agent/input/files.js";
import type { Sent } from "../../agent/input/input.js";
import { isJsonObject } from "../../host/json.js";
import { type Item, partTexts, textOf } from "./wire/objects.js";

/** A client that keeps the conversation itself sends all of it. This turn is what follows the assistant's last word. */
export function splitInput(items: Item[]): { earlier: Item[]; current: Item[] } {
  const start = items.findLastIndex(({ role }) => role === "assistant") + 1;
  return { earlier: items.slice(0, start), current: items.slice(start).filter(({ role }) => role === "user") };
}

export function sentIn(messages: Item[]): Sent {
  // Unknown fields are allowed, so a body in the form of Chat Completions would otherwise be an empty turn.
  if (messages.length === 0) throw invalidInput("The request's input must end with a message from the user.");
  const parts = messages.flatMap(({ content }) => (Array.isArray(content) ? content.filter(isJsonObject) : []));
  const files = parts.filter(({ type }) => type !== "input_text" && type !== "output_text").map(fileIn);
  return { texts: messages.flatMap((item) => partTexts(item, ["input_text", "output_text"])), data: [], files };
}

const BASE64_URL = /^data:([^,]{0,200});base64,/i;

function fileIn(part: Record<string, unknown>): AgentFile {
  const source = part.image_url ?? part.file_data ?? part.file_url;
  const name = typeof part.filename === "string" ? part.filename : undefined;
  if (typeof source !== "string") {
    throw invalidInput("The input has a part that is neither text nor a file with image_url, file_data or file_url.");
  }
  const [prefix = "", type] = BASE64_URL.exec(source) ?? [];
  if (prefix || source === part.file_data) {
    const base64 = source.slice(prefix.length);
    // Node's decoder would skip what is not base64, and hand the agent a damaged file.
    if (/[^\w+/=\s-]/.test(base64)) throw invalidInput("The input has a file whose data is not base64.");
    return fileOf(Buffer.from(base64, "base64"), type, name);
  }
  return fileOf(source, part.type === "input_image" ? "image/*" : undefined, name);
}

/** The messages of the stored turns that ended with a reply, and then those that the client sent along. */
export function historyOf(stored: Item[], sentAlong: Item[]): HistoryMessage[] {
  const lastRole = new Map(stored.map(({ response_id, role }) => [response_id, role]));
  const answered = stored.filter(({ response_id }) => !response_id || lastRole.get(response_id) === "assistant");
  return [...answered, ...sentAlong].flatMap((item) =>
    item.role === "user" || item.role === "assistant" ? { role: item.role, content: textOf(item) } : [],
  );
}
