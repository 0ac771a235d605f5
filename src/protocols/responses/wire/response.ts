import { isJsonObject } from "../../../host/json.js";
import {
  type AgentReference,
  type Item,
  type ResponseObject,
  type Settings,
  type Usage,
  unixSeconds,
} from "./objects.js";
import type { CreateRequest } from "./request.js";

/** Foundry's storage fails a response that names no agent. */
export const DEFAULT_AGENT: AgentReference = { type: "agent_reference", name: "server-default-agent" };

/** A response as it starts. */
export function initialResponse(request: CreateRequest, sessionId: string): ResponseObject {
  return {
    id: request.responseId,
    response_id: request.responseId,
    object: "response",
    created_at: unixSeconds(),
    completed_at: null,
    status: "in_progress",
    error: null,
    incomplete_details: null,
    model: request.model,
    background: request.background,
    output: [],
    usage: null,
    metadata: request.metadata,
    agent_session_id: sessionId,
    agent_reference: request.agentReference ?? DEFAULT_AGENT,
    previous_response_id: request.previousResponseId ?? null,
    conversation: request.conversationId ? { id: request.conversationId } : undefined,
    // The request's schema has checked these fields.
    ...settingsOf(request.sent as Partial<Settings>),
  };
}

/**
 * A response with every field that OpenAI's types and the Open Responses schema require. It takes one that is complete
 * already, one whose end was just added, or one that another host or release stored.
 */
export function completeResponse(response: Omit<ResponseObject, keyof Settings> & Partial<Settings>): ResponseObject {
  return completeOutcome({ ...response, ...settingsOf(response) });
}

/** The same for a response whose settings are complete. Its output, metadata, usage and end come from `outcome`. */
export function completeOutcome(response: ResponseObject, outcome: Partial<ResponseObject> = response): ResponseObject {
  const {
    status = response.status,
    output,
    metadata,
    completed_at,
    error,
    usage,
    incomplete_details: details,
  } = outcome;
  return {
    ...response,
    status,
    output: (output ?? []).map(completeItem),
    metadata: metadata ?? {},
    completed_at: completed_at ?? null,
    previous_response_id: response.previous_response_id ?? null,
    incomplete_details: details?.reason ? details : null,
    error: error ? { type: errorType(error.code), param: null, ...error } : null,
    usage: usage ? completeUsage(usage) : null,
  };
}

/** An item with the fields that a caller or a handler may leave out, but that a reader requires. */
export function completeItem(item: Item): Item {
  const { type, role, content, output } = item;
  if (type === "message" && Array.isArray(content)) {
    return { ...item, content: content.map((part) => completePart(part, role)) };
  }
  if (Array.isArray(output)) return { ...item, output: output.map((part) => completePart(part)) };
  return type === "reasoning" ? { ...item, summary: item.summary ?? [] } : item;
}

function completePart(part: unknown, role?: string): unknown {
  if (!isJsonObject(part)) return part;
  const { type, annotations, logprobs } = part;
  if (type === "input_text" || type === "output_text") {
    // Callers give either type to any role, but readers take only the role's own.
    if (role !== "assistant") return { ...part, type: "input_text" };
    return { ...part, type: "output_text", annotations: annotations ?? [], logprobs: logprobs ?? [] };
  }
  if (type === "input_image") return { ...part, image_url: part.image_url ?? null, detail: part.detail ?? "auto" };
  return type === "input_file" ? Object.fromEntries(Object.entries(part).filter(([, value]) => value !== null)) : part;
}

/** The settings among these fields, with OpenAI's defaults for the rest. */
function settingsOf(given: Partial<Settings>): Settings {
  const { tools, tool_choice: choice, text, reasoning } = given;
  return {
    instructions: given.instructions ?? null,
    tools: (tools ?? []).map((tool) =>
      withDefaults(tool, "function", { description: null, parameters: null, strict: null }),
    ),
    tool_choice: isJsonObject(choice) ? withDefaults(choice, "allowed_tools", { mode: "auto" }) : (choice ?? "auto"),
    parallel_tool_calls: given.parallel_tool_calls ?? true,
    max_tool_calls: given.max_tool_calls ?? null,
    text: {
      format: withDefaults(text?.format ?? { type: "text" }, "json_schema", { description: null, strict: false }),
      ...(text?.verbosity && { verbosity: text.verbosity }),
    },
    reasoning: reasoning ? { effort: null, summary: null, ...reasoning } : null,
    temperature: given.temperature ?? 1,
    top_p: given.top_p ?? 1,
    top_logprobs: given.top_logprobs ?? 0,
    presence_penalty: given.presence_penalty ?? 0,
    frequency_penalty: given.frequency_penalty ?? 0,
    max_output_tokens: given.max_output_tokens ?? null,
    truncation: given.truncation ?? "disabled",
    store: given.store ?? true,
    service_tier: given.service_tier ?? "default",
    safety_identifier: given.safety_identifier ?? null,
    prompt_cache_key: given.prompt_cache_key ?? null,
    access_programs: null,
  };
}

function withDefaults(value: Record<string, unknown>, ifType: string, defaults: object): Record<string, unknown> {
  return value.type === ifType ? { ...defaults, ...value } : value;
}

function completeUsage(usage: Usage): Usage {
  const { input_tokens_details: input, output_tokens_details: output } = usage as Partial<Usage>;
  return {
    ...usage,
    input_tokens_details: { cached_tokens: 0, cache_write_tokens: 0, ...input },
    output_tokens_details: { reasoning_tokens: 0, ...output },
  };
}

/** The AI SDK cannot read a response whose error has no type. */
function errorType(code: string): string {
  return code === "VALIDATION_ERROR" ? "invalid_request_error" : "server_error";
}
