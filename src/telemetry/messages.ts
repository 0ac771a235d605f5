// Content for spans, in OpenTelemetry's GenAI form. It is recorded only when the user has asked for that.

/** A collector refuses a whole batch that is too large, and a turn's output can have megabytes. */
const MOST_TEXT = 32_000;
const MOST_TOOL_TEXT = 2000;
const MOST_MESSAGES = 64;

export type MessagePart =
  | { type: "text"; content: string }
  | { type: "tool_call"; id: string; name: string; arguments: unknown }
  | { type: "tool_call_response"; id: string; response: unknown };

export interface Message {
  role: "system" | "user" | "assistant" | "tool";
  parts: MessagePart[];
}

/** None for an empty text. */
export function textMessages(role: Message["role"], text: string | undefined): Message[] {
  return text ? [{ role, parts: [{ type: "text", content: clipped(text, MOST_TEXT) }] }] : [];
}

/** A tool's input or output as it is, or the start of its JSON if that is long. */
export function toolValue(value: unknown): unknown {
  const json = JSON.stringify(value);
  return json.length > MOST_TOOL_TEXT ? clipped(json, MOST_TOOL_TEXT) : value;
}

/** The latest messages, as an attribute's value. */
export function messagesText(messages: Message[]): string {
  return JSON.stringify(messages.slice(-MOST_MESSAGES));
}

function clipped(text: string, most: number): string {
  return text.length > most ? `${text.slice(0, most)}…` : text;
}
