import { Interruption } from "../../host/errors.js";
import type { Exchange } from "../../host/http/exchange.js";
import { SESSION_ID_HEADER } from "../../host/http/headers.js";
import { withBaggage } from "../../telemetry/ambient.js";
import { planRun } from "./plan.js";
import { ResponseRun, type Result } from "./run.js";
import type { Service } from "./service.js";
import { endEvents, endReply, errorEvent } from "./wire/ending.js";
import { errorReply, Refusal, SERVER_ERROR, STORAGE_ERROR } from "./wire/errors.js";
import { deriveSessionId } from "./wire/ids.js";
import { type CreateRequest, readCreateRequest } from "./wire/request.js";
import { DEFAULT_AGENT } from "./wire/response.js";

/** `POST /responses`. */
export async function create(service: Service, exchange: Exchange): Promise<Response> {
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
  return withBaggage(baggage, () => answer(service, exchange, request));
}

async function answer(service: Service, exchange: Exchange, request: CreateRequest): Promise<Response> {
  const plan = await planRun(service, exchange, request);
  const run = new ResponseRun(service.host, plan);
  const frames = request.stream ? run.events.follow(exchange.feed()) : undefined;
  if (request.store) service.live.add(plan.hostFields.run, run);
  if (!request.background) {
    exchange.delivery.onClose(() => {
      if (!run.isEnding) run.interrupt(new Interruption("caller_left", "The caller closed the connection."));
    });
  }
  // The shutdown deadline can pass while the plan is being made.
  if (service.host.stopping.aborted && exchange.scope.signal.reason?.code === "shutdown") {
    run.interrupt(exchange.scope.signal.reason);
  }
  try {
    await run.started;
  } catch (error) {
    if (error instanceof Refusal) throw error;
    exchange.scope.log.error({ err: error }, "The start of the response could not be stored.");
    const result = await run.ended;
    if (!frames) return reply(exchange, result);
    if (request.background) run.events.emit(...errorEvent(STORAGE_ERROR));
    else {
      run.events.emit("response.created", { response: plan.response });
      for (const event of endEvents(result.response)) run.events.emit(...event);
    }
    run.events.close();
  }
  if (frames) return exchange.stream(frames);
  return request.background ? exchange.reply(plan.response) : reply(exchange, await run.ended);
}

function reply(exchange: Exchange, { response, fault }: Result): Response {
  if (!fault) return endReply(exchange, response);
  exchange.blame({ error: fault.error });
  if (fault.of === "handler") return errorReply(exchange, 500, { ...SERVER_ERROR, message: "internal server error" });
  exchange.blame("platform");
  return errorReply(exchange, 500, STORAGE_ERROR);
}
