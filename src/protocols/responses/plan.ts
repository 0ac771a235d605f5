import type { Exchange } from "../../host/exchange.js";
import { type Past, responseContext } from "./context.js";
import { notFound, Refusal } from "./errors.js";
import { entropy, itemIds } from "./ids.js";
import { isReference, normaliseInput, resolveReferences, storedInput } from "./input.js";
import { Lease, leaseEnd } from "./lease.js";
import { detachNotes } from "./notes.js";
import type { CreateRequest } from "./request.js";
import type { Plan } from "./run.js";
import { saveStart } from "./saving.js";
import type { Service } from "./service.js";
import type { Archive } from "./stores/archive.js";
import { type AgentReference, partTexts, type ResponseObject, unixSeconds } from "./wire.js";

/** Foundry's storage fails a response that names no agent. */
export const DEFAULT_AGENT: AgentReference = { type: "agent_reference", name: "server-default-agent" };

/** Looks up what a request refers to, and works out what its run will do. */
export async function planRun(service: Service, exchange: Exchange, request: CreateRequest): Promise<Plan> {
  const { host, archive, style, leaseSeconds } = service;
  const { responseId, conversationId, previousResponseId, agentReference } = request;
  const given = normaliseInput(request.sent.input);
  if (request.store || previousResponseId || conversationId || given.some(isReference)) service.admit(exchange.scope);
  const [past, inputItems] = await Promise.all([findPast(archive, request), resolveReferences(given, archive)]);
  const inputText = inputItems.flatMap((item) => partTexts(item, ["input_text"])).join("\n");

  const scope = exchange.scope.fork();
  const first = past.previous?.notes.first ?? previousResponseId;
  const place = { responseId, conversationId, firstResponseId: first ?? responseId, query: exchange.req.query() };
  const metadata = style.metadata(request.metadata, { ...place, correlationId: scope.ids.correlationId });
  const response = initialResponse({ ...request, metadata }, scope.ids.sessionId ?? "");
  const notes = { run: entropy(), first };
  const start = { response, notes: { ...notes, until: leaseEnd(leaseSeconds) } };
  const newItemId = itemIds(responseId);
  return {
    response,
    notes,
    scope,
    style,
    storage: request.store ? { archive, lease: new Lease(archive, start, leaseSeconds) } : undefined,
    replayable: request.background && request.stream,
    stamp: (item) => ({ response_id: responseId, agent_reference: agentReference, ...item, id: newItemId(item.type) }),
    async open() {
      if (!request.store) return;
      if (await saveStart(archive, past.thread, start, storedInput(inputItems, responseId, newItemId))) return;
      const message = `The response id '${responseId}' is already in use.`;
      throw new Refusal({ code: "conflict", message, param: "response_id" }, 409);
    },
    respond(ended) {
      const context = responseContext(host, { scope, place, past, ended });
      return service.respond({ ...request.sent, inputItems, inputText }, context);
    },
  };
}

async function findPast(archive: Archive, request: CreateRequest): Promise<Past> {
  const { previousResponseId = "", conversationId } = request;
  const [thread, previous] = await Promise.all([
    archive.thread(request),
    previousResponseId ? archive.get(previousResponseId) : undefined,
  ]);
  if (conversationId && !thread && (previous || !previousResponseId)) throw notFound(conversationId, "conversation");
  if (!thread || (previousResponseId && !previous)) throw notFound(previousResponseId, "previous_response_id");
  return { thread, previous: previous && detachNotes(previous) };
}

function initialResponse(request: CreateRequest, sessionId: string): ResponseObject {
  return {
    id: request.responseId,
    response_id: request.responseId,
    object: "response",
    created_at: unixSeconds(),
    status: "in_progress",
    model: request.model,
    background: request.background,
    output: [],
    metadata: request.metadata,
    agent_session_id: sessionId,
    agent_reference: request.agentReference ?? DEFAULT_AGENT,
    previous_response_id: request.previousResponseId,
    conversation: request.conversationId ? { id: request.conversationId } : undefined,
  };
}
