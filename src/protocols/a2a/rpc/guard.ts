import type { SendMessageRequest } from "@a2a-js/sdk";
import type { A2ARequestHandler, ServerCallContext } from "@a2a-js/sdk/server";
import { type CallerRules, requireCaller } from "../../../host/caller.js";
import { callOf } from "./call.js";
import { publicError } from "./errors.js";

type Method<Request, Result> = (request: Request, context: ServerCallContext) => Result;

/** The methods that run the agent or wait for it. */
export type RunningMethods = Pick<A2ARequestHandler, "sendMessage" | "sendMessageStream" | "resubscribe">;

/**
 * Stands between the SDK's dispatcher and a handler. It refuses callers who cannot be told apart, and catches errors
 * before the dispatcher puts their text into a reply. A stream's errors pass the dispatcher, and are caught after it.
 */
export function guarded(handler: A2ARequestHandler, running: RunningMethods, rules: CallerRules): A2ARequestHandler {
  function requireKnownCaller(context: ServerCallContext): void {
    const { exchange, caller } = callOf(context);
    if (!caller.isAuthenticated) requireCaller(exchange.scope, rules);
  }

  function unary<Request, Result>(method: Method<Request, Promise<Result>>): Method<Request, Promise<Result>> {
    return async (request, context) => {
      try {
        requireKnownCaller(context);
        return await method(request, context);
      } catch (error) {
        const call = callOf(context);
        call.thrown = publicError(error, call.exchange.scope);
        throw call.thrown;
      }
    };
  }

  return {
    getAgentCard: () => handler.getAgentCard(),
    sendMessage: unary((request, context) => running.sendMessage(withNullData(request), context)),
    async *sendMessageStream(request, context) {
      requireKnownCaller(context);
      yield* running.sendMessageStream(withNullData(request), context);
    },
    async *resubscribe(request, context) {
      requireKnownCaller(context);
      yield* running.resubscribe(request, context);
    },
    getTask: unary((...call) => handler.getTask(...call)),
    listTasks: unary((...call) => handler.listTasks(...call)),
    cancelTask: unary((...call) => handler.cancelTask(...call)),
    getAuthenticatedExtendedAgentCard: unary((...call) => handler.getAuthenticatedExtendedAgentCard(...call)),
    createTaskPushNotificationConfig: unary((...call) => handler.createTaskPushNotificationConfig(...call)),
    getTaskPushNotificationConfig: unary((...call) => handler.getTaskPushNotificationConfig(...call)),
    listTaskPushNotificationConfigs: unary((...call) => handler.listTaskPushNotificationConfigs(...call)),
    deleteTaskPushNotificationConfig: unary((...call) => handler.deleteTaskPushNotificationConfig(...call)),
  };
}

/** The SDK's decoder drops data that is `null`. No other part gets through the checks and has no content. */
function withNullData(request: SendMessageRequest): SendMessageRequest {
  for (const part of request.message?.parts ?? []) part.content ??= { $case: "data", value: null };
  return request;
}
