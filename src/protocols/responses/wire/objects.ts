import { isJsonObject } from "../../../host/json.js";

/**
 * One entry of a turn's input or output in OpenAI's format: a message, a function call, its result and so on.
 *
 * @example
 * const item: Item = { type: "message", role: "user", content: [{ type: "input_text", text: "Hello" }] };
 */
export interface Item {
  type: string;
  id?: string;
  /** On a message: `user`, `assistant`, `system` or `developer`. */
  role?: string;
  /** On a stored item: the response whose input or output it is. */
  response_id?: string;
  [field: string]: unknown;
}

export interface AgentReference {
  type: "agent_reference";
  name: string;
  version?: string | undefined;
}

export interface Usage {
  input_tokens: number;
  output_tokens: number;
  total_tokens: number;
  input_tokens_details: { cached_tokens: number; cache_write_tokens?: number };
  output_tokens_details: { reasoning_tokens: number };
}

/** The request's settings as a response repeats them. The host acts on `store` alone; the rest is for the handler. */
export interface Settings {
  instructions: string | null;
  tools: Record<string, unknown>[];
  tool_choice: string | Record<string, unknown>;
  parallel_tool_calls: boolean;
  max_tool_calls: number | null;
  text: { format: Record<string, unknown>; verbosity?: string };
  reasoning: Record<string, unknown> | null;
  temperature: number;
  top_p: number;
  top_logprobs: number;
  presence_penalty: number;
  frequency_penalty: number;
  max_output_tokens: number | null;
  truncation: "auto" | "disabled";
  store: boolean;
  service_tier: string;
  safety_identifier: string | null;
  prompt_cache_key: string | null;
  access_programs: null;
}

/**
 * A response as callers see it.
 *
 * @example
 * const reply = response.output.map(textOf).join("");
 */
export interface ResponseObject extends Settings {
  id: string;
  response_id: string;
  object: "response";
  /** Seconds since 1970, as is `completed_at`. */
  created_at: number;
  completed_at?: number | null;
  status: "queued" | "in_progress" | "completed" | "failed" | "incomplete" | "cancelled";
  model: string;
  background: boolean;
  output: Item[];
  metadata: Record<string, string>;
  agent_session_id: string;
  agent_reference: AgentReference;
  previous_response_id?: string | null | undefined;
  conversation?: { id: string } | undefined;
  error?: { code: string; message: string; type?: string; param?: null } | null;
  incomplete_details?: { reason: string } | null;
  usage?: Usage | null | undefined;
}

export function isRunning({ status }: ResponseObject): boolean {
  return status === "queued" || status === "in_progress";
}

export function unixSeconds(): number {
  return Math.floor(Date.now() / 1000);
}

/** The texts of a message's parts of the given types. Any other item has none. */
export function partTexts(item: Item, types: string[]): string[] {
  const parts: unknown[] = item.type === "message" && Array.isArray(item.content) ? item.content : [];
  return parts.filter(isJsonObject).flatMap(({ type, text }) => (types.includes(String(type)) ? String(text) : []));
}

/**
 * The text of a message, its parts joined by newlines. It is empty for any other item.
 *
 * @example
 * const transcript = (await context.history()).map(textOf).join("\n");
 */
export function textOf(item: Item): string {
  return partTexts(item, ["input_text", "output_text"]).join("\n");
}
