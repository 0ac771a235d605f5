import type { Exchange } from "../../../host/http/exchange.js";
import { mediaType } from "../../../host/http/headers.js";
import { isJsonObject } from "../../../host/json.js";
import { HOST_FIELDS_KEY } from "../stores/host-fields.js";
import { badRequest, malformedId, type Refusal } from "./errors.js";
import { isId, isResponseId, type Link, newResponseId } from "./ids.js";
import type { AgentReference } from "./objects.js";
import { type CreateBody, checkSchema, schemaViolation } from "./schema.js";

/** A valid `POST /responses`, with its defaults filled in. */
export interface CreateRequest extends Link {
  /** The body as it was sent, but for the reserved metadata key. */
  sent: Record<string, unknown>;
  responseId: string;
  sessionId: string | undefined;
  agentReference: AgentReference | undefined;
  model: string;
  metadata: Record<string, string>;
  store: boolean;
  background: boolean;
  stream: boolean;
}

/** Throws a `Refusal` for the first fault, in the order in which Microsoft's hosts look for them. */
export async function readCreateRequest(exchange: Exchange): Promise<CreateRequest> {
  const sent = await readBody(exchange);
  if (!isJsonObject(sent)) throw schemaViolation("$", "expected an object");
  const idInBody = readIdInBody(sent.response_id);
  const agentReference = readAgentReference(sent.agent_reference);
  const body = checkSchema(sent);
  const mode = readMode(body);
  const metadata = readMetadata(body.metadata ?? {});
  const link = readLink(body);
  const idInHeader = exchange.headers["x-agent-response-id"]?.trim();
  if (idInHeader && !isId(idInHeader)) throw invalid("response_id", "x-agent-response-id is not a response id.");
  return {
    ...mode,
    ...link,
    sent: body.metadata ? { ...sent, metadata: { ...metadata } } : sent,
    responseId: idInHeader || idInBody || newResponseId(link),
    isIdNew: !idInHeader && !idInBody,
    sessionId: body.agent_session_id || undefined,
    agentReference,
    model: body.model ?? "",
    metadata,
  };
}

/** Plain text is the input itself, unless it is JSON under the wrong label, as `fetch` sends a string by default. */
async function readBody(exchange: Exchange): Promise<unknown> {
  if (mediaType(exchange.headers["content-type"]) === "text/plain") {
    const input = await exchange.text();
    if (/^\s*[^\s{]/.test(input)) return { input };
  }
  return exchange.json();
}

function invalid(param: string, message: string): Refusal {
  return badRequest(param, message, "invalid_request");
}

function readIdInBody(value: unknown): string | undefined {
  if (value === undefined || value === null) return undefined;
  if (typeof value === "string" && isResponseId(value.trim())) return value.trim();
  throw invalid("response_id", "response_id must be 'caresp_' followed by 50 characters.");
}

function readAgentReference(value: unknown): AgentReference | undefined {
  if (value === undefined || value === null) return undefined;
  if (!isJsonObject(value)) throw invalid("agent_reference", "agent_reference must be an object.");
  const { type, name, version } = value;
  if (type !== "agent_reference") {
    throw invalid("agent_reference.type", "agent_reference.type must be 'agent_reference'.");
  }
  if (typeof name !== "string" || !name.trim()) {
    throw invalid("agent_reference.name", "agent_reference.name must be a string that is not blank.");
  }
  if (typeof version === "string") return { type, name: name.trim(), version };
  if (version === undefined || version === null) return { type, name: name.trim() };
  throw schemaViolation("$.agent_reference.version", "expected a string");
}

function readMode(body: CreateBody): Pick<CreateRequest, "store" | "background" | "stream"> {
  const mode = { store: body.store ?? true, background: body.background ?? false, stream: body.stream ?? false };
  if (mode.background && !mode.store) {
    throw badRequest("background", "background=true requires store=true.", "unsupported_parameter");
  }
  if (body.stream_options && !mode.stream) {
    throw badRequest("stream", "stream_options requires stream=true.", "invalid_mode");
  }
  return mode;
}

function readMetadata({ [HOST_FIELDS_KEY]: _reserved, ...metadata }: Record<string, unknown>): Record<string, string> {
  const pairs = Object.entries(metadata);
  if (pairs.length > 16) throw invalid("metadata", "metadata can have at most 16 pairs.");
  for (const [key, value] of pairs) {
    if (isLongerThan(key, 64)) throw invalid("metadata", "A metadata key can have at most 64 characters.");
    if (typeof value !== "string") throw schemaViolation(`$.metadata.${key}`, "expected a string");
    if (isLongerThan(value, 512)) throw invalid("metadata", "A metadata value can have at most 512 characters.");
  }
  return metadata as Record<string, string>;
}

/** Counts characters, of which one can take two UTF-16 units. */
function isLongerThan(text: string, limit: number): boolean {
  return text.length > limit * 2 || [...text].length > limit;
}

function readLink({ previous_response_id, conversation }: CreateBody): Link {
  if (previous_response_id && !isResponseId(previous_response_id)) throw malformedId("previous_response_id");
  return {
    previousResponseId: previous_response_id || undefined,
    conversationId: (typeof conversation === "string" ? conversation : conversation?.id) || undefined,
  };
}
