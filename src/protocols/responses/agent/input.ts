import type { AgentFile } from "../../../agent/context.js";
import { invalidInput } from "../../../agent/errors.js";
import { decodeBase64, fileOf, isDataUrl } from "../../../agent/input/files.js";
import type { Sent } from "../../../agent/input/input.js";
import { isJsonObject } from "../../../host/json.js";
import { isItemType } from "../wire/ids.js";
import { type Item, textOf } from "../wire/objects.js";

const TEXT_PARTS = ["input_text", "output_text"];

/** What a request's input says to an agent. */
export interface AgentInput extends Omit<SplitInput, "current"> {
  message: Sent;
  /** The id of the `mcp_approval_request` that the message answers. */
  approvalId?: string;
}

export function readInput(items: Item[]): AgentInput {
  const { current, ...rest } = splitInput(items);
  const since = items.findLastIndex(({ type, role }) => role === "assistant" || type === "mcp_approval_request") + 1;
  const latest = items.slice(since);
  const approval = latest.findLast(({ type }) => type === "mcp_approval_response");
  const saysMore = latest.some((item) => item.role === "user" && !isBlank(item));
  if (!approval) {
    const unused = latest
      .slice(latest.findIndex(({ role }) => role === "user"))
      .findLast(({ type }) => type !== "message");
    const isLast = saysMore && unused !== undefined && (unused === latest.at(-1) || !isItemType(unused.type));
    if (isLast)
      throw invalidInput(`An agent takes messages and approvals, not an item of type ${unused.type.slice(0, 100)}.`);
    return { ...rest, message: sentIn(current) };
  }
  const { approval_request_id: approvalId, approve } = approval;
  if (typeof approvalId !== "string" || typeof approve !== "boolean") {
    throw invalidInput("An mcp_approval_response needs approval_request_id as text, and approve as true or false.");
  }
  if (saysMore) throw invalidInput("Send an mcp_approval_response alone, and the next message after its reply.");
  return { ...rest, earlier: [], approvalId, message: { parts: [{ text: approve ? "yes" : "no" }], files: [] } };
}

/** A request's input, by what each message is for. */
interface SplitInput {
  /** What a client that keeps the conversation itself has sent along. */
  earlier: Item[];
  /** The messages of this turn. */
  current: Item[];
  /** The text of the system and developer messages, with a blank line between two. */
  instructions: string | undefined;
}

/**
 * This turn is the user's messages since the assistant's last one. Where a workflow hands on another agent's output,
 * the input ends in an assistant message, and that is this turn. Blank messages do not count.
 */
export function splitInput(items: Item[]): SplitInput {
  const directions = items.filter((item) => (item.role === "system" || item.role === "developer") && !isBlank(item));
  const instructions = directions.map(textOf).join("\n\n") || undefined;
  const isSaid = (item: Item) => (item.role === "user" || item.role === "assistant") && !isBlank(item);
  const last = items.findLastIndex(isSaid);
  // An empty message is still a turn, which the agent's schema may take.
  if (last < 0) return { earlier: [], current: items.filter(({ role }) => role === "user").slice(-1), instructions };
  const isHandedOn = items[last]?.role === "assistant";
  const start = isHandedOn ? last : items.findLastIndex((item) => item.role === "assistant" && isSaid(item)) + 1;
  const earlier = items.slice(0, start).filter((item) => item.type !== "message" || isSaid(item));
  return { earlier, current: items.slice(start).filter(isSaid), instructions };
}

function isBlank(message: Item): boolean {
  return partsOf(message).every(({ type, text }) => TEXT_PARTS.includes(String(type)) && !String(text).trim());
}

function partsOf({ content }: Item): Record<string, unknown>[] {
  return Array.isArray(content) ? content.filter(isJsonObject) : [];
}

function sentIn(messages: Item[]): Sent {
  // Unknown fields are allowed, so a body in the form of Chat Completions would otherwise be an empty turn.
  if (messages.length === 0) throw invalidInput("The request's input must end with a message from the user.");
  const sent: Sent = { parts: [], files: [] };
  for (const message of messages) {
    for (const part of partsOf(message)) {
      if (TEXT_PARTS.includes(String(part.type))) sent.parts.push({ text: String(part.text) });
      else if (part.type === "refusal") sent.parts.push({ text: String(part.refusal) });
      else sent.files.push(fileIn(part));
    }
  }
  return sent;
}

function fileIn(part: Record<string, unknown>): AgentFile {
  const source = part.image_url ?? part.file_data ?? part.file_url;
  const name = typeof part.filename === "string" ? part.filename : undefined;
  if (typeof source !== "string") {
    throw invalidInput("The input has a part that is neither text nor a file with image_url, file_data or file_url.");
  }
  const content = source === part.file_data && !isDataUrl(source) ? decodeBase64(source) : source;
  const [declared] = [part.mime_type, part.media_type].filter((type) => typeof type === "string");
  return fileOf(content, declared ?? (part.type === "input_image" && !isDataUrl(source) ? "image/*" : undefined), name);
}
