import type { AgentCard } from "@a2a-js/sdk";
import { UnsupportedOperationError } from "@a2a-js/sdk/errors";
import type { A2ARequestHandler, ServerCallContext, TaskStore } from "@a2a-js/sdk/server";
import { callOf } from "../rpc/call.js";
import { requestHandler } from "../rpc/handler.js";
import { isTerminal } from "../task/states.js";
import { cancelTask } from "./cancel.js";
import type { LiveTasks } from "./live.js";
import { findTask, requireTask, taskKey } from "./lookup.js";
import { send } from "./send.js";
import { Sender } from "./sender.js";
import { Subscriber } from "./subscriber.js";

/** The host's own handler for an executor. Parameters have been validated before they get here. */
export function taskHandler(card: AgentCard, store: TaskStore, live: LiveTasks): A2ARequestHandler {
  function subscriber(context: ServerCallContext, taskId: () => string): Subscriber {
    return new Subscriber(callOf(context).exchange, async () => (await findTask(live, taskId(), context))?.task);
  }

  return requestHandler(card, {
    send: (request, context) =>
      send(live, { request, context, sender: new Sender(!request.configuration?.returnImmediately) }),

    async *stream(request, context) {
      let taskId = "";
      const rest = subscriber(context, () => taskId);
      const answer = await send(live, { request, context, sender: new Sender(false, rest) });
      if ("messageId" in answer) yield { payload: { $case: "message", value: answer } };
      else {
        taskId = answer.id;
        yield { payload: { $case: "task", value: answer } };
        yield* rest.feed;
      }
    },

    async *subscribe(id, context) {
      const rest = subscriber(context, () => id);
      const found = await requireTask(live, id, context);
      if (isTerminal(found.task.status)) {
        throw new UnsupportedOperationError(`Task ${id} has ended, so there is nothing to follow. Use GetTask.`);
      }
      // The snapshot and the subscription are made in one step, so that no update falls between them.
      const key = taskKey(id, context);
      const turn = live.turn(key);
      const task = turn?.publisher.view() ?? found.task;
      live.subscribers.add(key, rest);
      if (!turn) live.subscribers.release(key, task);
      yield { payload: { $case: "task", value: task } };
      yield* rest.feed;
    },

    get: async (id, context) => (await requireTask(live, id, context)).task,
    list: (request, context) => store.list(request, context),
    cancel: (id, context) => cancelTask(live, id, context),
  });
}
