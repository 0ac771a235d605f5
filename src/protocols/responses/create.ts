// `POST /responses`.
import { HostError, refusalFor } from "../../host/errors.js";
import type { Exchange } from "../../host/http/exchange.js";
import { retryKeyIn, SESSION_ID_HEADER } from "../../host/http/headers.js";
import { sseFrame } from "../../host/http/sse.js";
import { failureOf } from "../../runs/errors.js";
import { asStorageFailure } from "../../runs/retrying.js";
import type { Turn } from "../../runs/run.js";
import type { Submitted } from "../../runs/runs.js";
import { withBaggage } from "../../telemetry/ambient.js";
import type { Prepared, Responder, Service } from "./responder.js";
import type { Frames, ResponseShapes, ViewOptions } from "./view.js";
import { endEvents, endReply, errorEvent, type ResponseEvent } from "./wire/ending.js";
import { errorReply, notFound, Refusal, SERVER_ERROR, STORAGE_ERROR } from "./wire/errors.js";
import { deriveSessionId } from "./wire/ids.js";
import { isReference, normaliseInput, resolveReferences } from "./wire/input.js";
import { type CreateRequest, readCreateRequest } from "./wire/request.js";
import { DEFAULT_AGENT, initialResponse } from "./wire/response.js";

export async function create<T extends ResponseShapes>(service: Service<T>, exchange: Exchange): Promise<Response> {
  const request = await readCreateRequest(exchange);
  const { responseId, conversationId, agentReference = DEFAULT_AGENT } = request;
  const sessionId = request.sessionId ?? service.host.config.sessionId ?? deriveSessionId(agentReference, request);
  exchange.responseHeaders[SESSION_ID_HEADER] = sessionId;
  exchange.scope.identify({ sessionId, responseId, conversationId });
  const baggage = {
    "azure.ai.agentserver.response_id": responseId,
    "azure.ai.agentserver.conversation_id": conversationId ?? "",
    "azure.ai.agentserver.session_id": sessionId,
    "azure.ai.agentserver.streaming": request.stream ? "True" : "False",
    "azure.ai.agentserver.x-request-id": exchange.headers["x-request-id"]?.slice(0, 256),
  };
  return withBaggage(baggage, async () => answer(service.responder, await prepare(service, exchange, request)));
}

/** Looks up what a request refers to. */
async function prepare<T extends ResponseShapes>(
  service: Service<T>,
  exchange: Exchange,
  request: CreateRequest,
): Promise<Prepared<T>> {
  const { stored, runs } = service.responder;
  const { storage } = stored;
  const { previousResponseId = "", conversationId, agentReference, store, background } = request;
  const given = normaliseInput(request.sent.input);
  if (store || previousResponseId || conversationId || given.some(isReference)) service.requireCaller(exchange.scope);
  const [firstRead, previous, input] = await Promise.all([
    storage.thread(request),
    previousResponseId ? stored.find(runs.engine, previousResponseId) : undefined,
    resolveReferences(given, storage),
  ]);
  const thread = previous?.wasRepaired ? await storage.thread(request) : firstRead;
  if (conversationId && !thread && (previous || !previousResponseId)) throw notFound(conversationId, "conversation");
  if (!thread || (previousResponseId && !previous)) throw notFound(previousResponseId, "previous_response_id");
  const response = initialResponse(request, exchange.scope.ids.sessionId ?? "");
  const first = previous?.hostFields.first ?? request.previousResponseId;
  const mayDeferStart = service.ownsStore && request.isIdNew && !request.stream && !conversationId;
  return {
    exchange,
    request,
    previous,
    key: retryKeyIn(exchange.headers),
    data: { response, agentReference, first, isStreamed: request.stream },
    local: { thread, input, previous },
    terms: { log: store ? (background ? "at once" : "when needed") : "never", isBackground: background, mayDeferStart },
  };
}

async function answer<T extends ResponseShapes>(responder: Responder<T>, prepared: Prepared<T>): Promise<Response> {
  const { exchange, request, local } = prepared;
  const { runs, stored } = responder;
  let submitted: Submitted<T>;
  try {
    submitted = await responder.submit(prepared);
  } catch (error) {
    await stored.discard(runs.engine, request.responseId, local);
    if (error instanceof Refusal || refusalFor(error)) throw error;
    exchange.scope.log.error({ err: error }, "The start of the response could not be stored.");
    return request.stream ? failedStart(prepared) : storageReply(exchange, error);
  }
  const { turn, as } = submitted;
  if (as !== "new" && turn.start.id !== request.responseId)
    await stored.discard(runs.engine, request.responseId, local);
  if (as === "new") exchange.delivery.onClose(() => runs.callerLeft(turn));
  else exchange.responseHeaders[SESSION_ID_HEADER] = turn.start.sessionId ?? (exchange.scope.ids.sessionId as string);
  const options = { isCopy: as === "copy", stored: () => (turn.isUnstored ? undefined : local.stored) };
  if (request.stream) return stream(responder, exchange, turn, { ...options, after: -1 });
  if (request.background && !turn.isUnstored) {
    return exchange.reply(
      as === "new" ? turn.start.request.data.response : stored.view(turn, turn.end, options).response,
    );
  }

  // Proxies use this status for a caller that has left.
  if (!(await runs.ending(turn, exchange.delivery))) return new Response(null, { status: 499 });
  if (turn.isUnstored) return storageReply(exchange, turn.cause);
  const response = local.stored ?? stored.view(turn, turn.end, options).response;
  const hasSaidNothing =
    response.error?.code === SERVER_ERROR.code && turn.cause !== undefined && response.output.length === 0;
  if (!hasSaidNothing) return endReply(exchange, response);
  const refusal = refusalFor(turn.cause);
  if (refusal?.code === "storage_unavailable") throw refusal;
  exchange.blame({ error: turn.cause });
  return errorReply(exchange, 500, { ...SERVER_ERROR, message: "internal server error" });
}

/** A turn's events from the start, and then as they come. */
export function stream<T extends ResponseShapes>(
  { runs, stored }: Responder<T>,
  exchange: Exchange,
  turn: Turn<T>,
  options: ViewOptions,
): Response {
  const view = stored.newView(turn, { ...options, userAgent: exchange.headers["user-agent"] });
  const batches = runs.follow(turn.run, turn.from, exchange.delivery);
  async function* frames(): AsyncGenerator<Frames> {
    try {
      for await (const batch of batches) {
        if (turn.isUnsettled) throw asStorageFailure(turn.cause);
        yield* view.read(batch);
      }
    } catch (error) {
      // The run may well go on, so this is no end of the response.
      if (!(error instanceof HostError))
        exchange.scope.log.warn({ err: error }, "The run could not be followed to its end.");
      yield view.interruption(errorEvent(failureOf(error)));
    }
  }
  const feed = exchange.feed<Frames>().fill(frames(), (each) => (typeof each === "string" ? each.length : 0));
  async function* texts(): AsyncGenerator<string> {
    for await (const each of feed) yield typeof each === "string" ? each : each();
  }
  return exchange.stream(texts());
}

function storageReply(exchange: Exchange, error: unknown): Response {
  const refusal = refusalFor(error);
  if (refusal) throw refusal;
  exchange.blame({ error });
  exchange.blame("platform");
  return errorReply(exchange, 500, STORAGE_ERROR);
}

/** Foundry's contract for a stream whose response could not be created. */
function failedStart<T extends ResponseShapes>({ exchange, request, data: { response } }: Prepared<T>): Response {
  const events: ResponseEvent[] = request.background
    ? [errorEvent(STORAGE_ERROR)]
    : [["response.created", { response }], ...endEvents({ ...response, status: "failed", error: STORAGE_ERROR })];
  async function* frames(): AsyncGenerator<string> {
    yield* events.map(([type, fields], sequence_number) => sseFrame({ type, sequence_number, ...fields }, type));
  }
  return exchange.stream(frames());
}
