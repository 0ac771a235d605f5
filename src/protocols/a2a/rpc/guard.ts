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
  function admit(context: ServerCallContext): void {
    const { exchange, caller } = callOf(context);
    if (!caller.isAuthenticated) requireCaller(exchange.scope, rules);
  }

  function unary<Request, Result>(method: Method<Request, Promise<Result>>): Method<Request, Promise<Result>> {
    return async (request, context) => {
      try {
        admit(context);
        return await method(request, context);
      } catch (error) {
        throw publicError(error, callOf(context).exchange.scope);
      }
    };
  }

  return {
    getAgentCard: () => handler.getAgentCard(),
    sendMessage: unary((...call) => running.sendMessage(...call)),
    async *sendMessageStream(request, context) {
      admit(context);
      yield* running.sendMessageStream(request, context);
    },
    async *resubscribe(request, context) {
      admit(context);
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
