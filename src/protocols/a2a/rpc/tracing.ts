import type { AgentCard } from "@a2a-js/sdk";
import type { Config } from "../../../host/config.js";
import type { Exchange } from "../../../host/http/exchange.js";
import { isJsonObject } from "../../../host/json.js";
import { withBaggage } from "../../../telemetry/ambient.js";
import type { RequestTrace } from "../../../telemetry/request-trace.js";
import { present, shortId } from "../../../telemetry/settings.js";
import { CARD_SCOPE } from "../../../telemetry/stamping.js";
import type { Dialect } from "./dialect.js";
import type { RpcReply, RpcRequest } from "./envelope.js";
import { camelCased, type Params } from "./schema.js";
import { v1 } from "./v1.js";

const CONVERSATION_ID = "azure.ai.agentserver.conversation_id";
const SENDS = new Set(["SendMessage", "SendStreamingMessage", "message/send", "message/stream"]);
const TASK_METHODS = new Set(["GetTask", "CancelTask", "SubscribeToTask"]);
const MOST_REFERENCES = 100;

export interface TraceSettings {
  card: AgentCard;
  config: Config;
  legacy: Dialect | undefined;
  servesAgent: boolean;
}

/** The spans of one call. They end when its response does. */
export interface CallTrace {
  sawVersion(version: string): void;
  sawReply(reply: RpcReply): void;
}

/** Opens a call's spans, if anything records them. What is run in the request's scope from now on is inside them. */
export function traceCall(settings: TraceSettings, exchange: Exchange, request: RpcRequest): CallTrace | undefined {
  const { trace } = exchange.scope;
  if (!trace) return undefined;
  const ids = requestIds(request);
  trace.addBaggage({ [CONVERSATION_ID]: ids["gen_ai.conversation.id"] });
  openSpans(trace, settings, request.method, { ...present<string | string[]>(ids), ...socketEnds(exchange) });

  let lacksTaskId = !ids["a2a.task.id"];
  let failed = false;
  exchange.delivery.onClose(() => {
    // Outside JSON-RPC, a call can only fail as an internal error.
    if (!failed && (exchange.delivery.failed || exchange.responseHeaders["x-platform-error-source"])) trace.fail("500");
    trace.end();
  });
  return {
    sawVersion: (version) => trace.setAttribute("a2a.protocol.version", version),
    sawReply({ result, error }) {
      failed ||= error !== undefined;
      if (error) trace.fail(String(error.code));
      const taskId = lacksTaskId && returnedTaskId(result);
      if (taskId) trace.setAttribute("a2a.task.id", taskId);
      lacksTaskId &&= !taskId;
    },
  };
}

/** Gives an executor's spans the conversation id also when the caller sent none. */
export function inConversation<T>(contextId: string, work: () => T): T {
  return withBaggage({ [CONVERSATION_ID]: shortId(contextId) }, work);
}

/** For the span of an agent's turn. The caller chooses a message's id, so the task's is what names the turn. */
export function turnAttributes(taskId: string, messageId: string, index: number): Record<string, string | undefined> {
  return {
    "a2a.task.id": shortId(taskId),
    "a2a.message.id": shortId(messageId),
    "azure.ai.agentserver.response_id": shortId(index === 0 ? taskId : `${taskId}.${index}`),
  };
}

function openSpans(trace: RequestTrace, settings: TraceSettings, method: string, ids: object): void {
  const { card, config, legacy, servesAgent } = settings;
  // Span names must be few, so one that a caller made up is not used.
  const exists = v1.methods.has(method) || legacy?.methods.has(method);
  const shared = {
    ...ids,
    ...present({ "a2a.method.name": exists ? method : "_OTHER", "gen_ai.agent.description": card.description }),
  };
  // An agent's turn has this span of its own, which lasts as long as the turn.
  if (config.hosted && !servesAgent && exists && SENDS.has(method)) {
    const operation = { "gen_ai.operation.name": "invoke_agent", "gen_ai.system": "azure.ai.agentserver" };
    trace.open({
      scope: "azure.ai.agentserver.a2a",
      name: `invoke_agent ${config.agentName ?? ""}`.trim(),
      kind: "INTERNAL",
      attributes: { ...shared, ...operation, ...config.telemetry.identity },
    });
  }
  trace.open({
    scope: CARD_SCOPE,
    name: exists ? method : "A2A",
    kind: "SERVER",
    attributes: { ...shared, ...present({ "gen_ai.agent.name": card.name, "gen_ai.agent.version": card.version }) },
  });
}

/** The parameters have not been checked yet, and a call that fails the check gets its spans too. */
function requestIds({ method, params: rawParams }: RpcRequest) {
  const params = fieldsOf(rawParams);
  const message = fieldsOf(params.message);
  const { referenceTaskIds } = message;
  const references = (Array.isArray(referenceTaskIds) ? referenceTaskIds : []).slice(0, MOST_REFERENCES);
  const referenceIds = references.flatMap((id) => shortId(id) ?? []);
  const idIsTask = TASK_METHODS.has(method) || method.startsWith("tasks/");
  return {
    "a2a.message.id": shortId(message.messageId),
    "a2a.message.reference_task_ids": referenceIds.length > 0 ? referenceIds : undefined,
    "a2a.tenant": shortId(params.tenant),
    "a2a.task.id": shortId(message.taskId) ?? shortId(params.taskId) ?? (idIsTask ? shortId(params.id) : undefined),
    "gen_ai.conversation.id": shortId(message.contextId) ?? shortId(params.contextId),
  };
}

/** In 1.0 a result wraps its event, and in 0.3 it is the event. A list of tasks has no id here. */
function returnedTaskId(result: unknown): string | undefined {
  const reply = fieldsOf(result);
  const task = reply.kind === "task" ? reply : fieldsOf(reply.task);
  const event = fieldsOf(reply.statusUpdate ?? reply.artifactUpdate ?? reply.message ?? reply);
  return shortId(task.id) ?? shortId(event.taskId);
}

function socketEnds({ socket }: Exchange): object {
  return present<string | number>({
    "server.address": socket?.localAddress,
    "server.port": socket?.localPort,
    "client.address": socket?.remoteAddress,
    "client.port": socket?.remotePort,
  });
}

function fieldsOf(value: unknown): Params {
  return isJsonObject(value) ? camelCased(value) : {};
}
