import type { Exchange } from "../../host/http/exchange.js";
import { type Past, responseContext } from "./context.js";
import { Lease, leaseEnd } from "./lease.js";
import type { Plan } from "./run.js";
import { saveStart } from "./saving.js";
import type { Service } from "./service.js";
import { splitHostFields } from "./stores/host-fields.js";
import type { ResponseStorage } from "./stores/storage.js";
import { notFound, Refusal } from "./wire/errors.js";
import { entropy, itemIds } from "./wire/ids.js";
import { isReference, normaliseInput, resolveReferences, storedInput } from "./wire/input.js";
import { partTexts } from "./wire/objects.js";
import type { CreateRequest } from "./wire/request.js";
import { initialResponse } from "./wire/response.js";

/** Looks up what a request refers to, and works out what its run will do. */
export async function planRun(service: Service, exchange: Exchange, request: CreateRequest): Promise<Plan> {
  const { host, storage, style, leaseSeconds } = service;
  const { responseId, conversationId, previousResponseId, agentReference } = request;
  const given = normaliseInput(request.sent.input);
  if (request.store || previousResponseId || conversationId || given.some(isReference)) service.admit(exchange.scope);
  const [past, inputItems] = await Promise.all([findPast(storage, request), resolveReferences(given, storage)]);
  const inputText = inputItems.flatMap((item) => partTexts(item, ["input_text"])).join("\n");

  const scope = exchange.scope.fork();
  const first = past.previous?.hostFields.first ?? previousResponseId;
  const place = { responseId, conversationId, firstResponseId: first ?? responseId, query: exchange.req.query() };
  const metadata = style.metadata(request.metadata, { ...place, correlationId: scope.ids.correlationId });
  const response = initialResponse({ ...request, metadata }, scope.ids.sessionId ?? "");
  const hostFields = { run: entropy(), first };
  const start = { response, hostFields: { ...hostFields, until: leaseEnd(leaseSeconds) } };
  const newItemId = itemIds(responseId);
  return {
    response,
    hostFields,
    scope,
    style,
    storage: request.store ? { storage, lease: new Lease(storage, start, leaseSeconds) } : undefined,
    replayable: request.background && request.stream,
    userAgent: exchange.headers["user-agent"],
    stamp: (item) => ({ response_id: responseId, agent_reference: agentReference, ...item, id: newItemId(item.type) }),
    async open() {
      if (!request.store) return;
      if (await saveStart(storage, past.thread, start, storedInput(inputItems, responseId, newItemId))) return;
      const message = `The response id '${responseId}' is already in use.`;
      throw new Refusal({ code: "conflict", message, param: "response_id" }, 409);
    },
    respond(ended) {
      const context = responseContext(host, { scope, place, past, ended });
      return service.respond({ ...request.sent, inputItems, inputText }, context);
    },
  };
}

async function findPast(storage: ResponseStorage, request: CreateRequest): Promise<Past> {
  const { previousResponseId = "", conversationId } = request;
  const [thread, previous] = await Promise.all([
    storage.thread(request),
    previousResponseId ? storage.get(previousResponseId) : undefined,
  ]);
  if (conversationId && !thread && (previous || !previousResponseId)) throw notFound(conversationId, "conversation");
  if (!thread || (previousResponseId && !previous)) throw notFound(previousResponseId, "previous_response_id");
  return { thread, previous: previous && splitHostFields(previous) };
}
