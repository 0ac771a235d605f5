import type { AgentCard, Message, SendMessageRequest, Task } from "@a2a-js/sdk";
import {
  ExtensionSupportRequiredError,
  PushNotificationNotSupportedError,
  UnsupportedOperationError,
} from "@a2a-js/sdk/errors";
import type { A2ARequestHandler, ServerCallContext, TaskStore } from "@a2a-js/sdk/server";
import { callOf } from "../rpc/call.js";
import { DEFAULT_PAGE_SIZE } from "../stores/listing.js";
import { isTerminal } from "../task/states.js";
import { cancelTask } from "./cancel.js";
import type { LiveTasks } from "./live.js";
import { findTask, requireTask, taskKey } from "./lookup.js";
import { type Sent, send } from "./send.js";
import { Sender } from "./sender.js";
import { Subscriber } from "./subscriber.js";

/** The host's own handler for an executor. Parameters have been validated before they get here. */
export function taskHandler(card: AgentCard, store: TaskStore, live: LiveTasks): A2ARequestHandler {
  const extensions = card.capabilities?.extensions ?? [];

  function start(request: SendMessageRequest, context: ServerCallContext, sender: Sender): Promise<Task | Message> {
    if (request.configuration?.taskPushNotificationConfig) throw new PushNotificationNotSupportedError();
    const requested = context.requestedExtensions ?? [];
    const missing = extensions
      .filter(({ uri, required }) => required && !requested.includes(uri))
      .map(({ uri }) => uri);
    if (missing.length > 0) {
      throw new ExtensionSupportRequiredError(`Send the header A2A-Extensions with these: ${missing.join(", ")}`);
    }
    context.setRequestedExtensions(requested.filter((uri) => extensions.some((known) => known.uri === uri)));
    return send(live, { request: request as Sent["request"], context, sender });
  }

  function subscriber(context: ServerCallContext, taskId: () => string): Subscriber {
    if (!card.capabilities?.streaming)
      throw new UnsupportedOperationError("The agent's card does not offer streaming.");
    return new Subscriber(callOf(context).exchange, async () => (await findTask(live, taskId(), context))?.task);
  }

  async function noPush(): Promise<never> {
    throw new PushNotificationNotSupportedError();
  }

  return {
    async sendMessage(request, context) {
      const { returnImmediately, historyLength } = request.configuration ?? {};
      const answer = await start(request, context, new Sender(!returnImmediately));
      return "messageId" in answer ? answer : withHistory(answer, historyLength);
    },

    async *sendMessageStream(request, context) {
      const historyLength = request.configuration?.historyLength;
      let taskId = "";
      const rest = subscriber(context, () => taskId);
      const answer = await start(request, context, new Sender(false, rest));
      if ("messageId" in answer) yield { payload: { $case: "message", value: answer } };
      else {
        taskId = answer.id;
        yield { payload: { $case: "task", value: withHistory(answer, historyLength) } };
        yield* rest.feed;
      }
    },

    async *resubscribe({ id }, context) {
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

    async getTask({ id, historyLength }, context) {
      return withHistory((await requireTask(live, id, context)).task, historyLength);
    },

    async listTasks(request, context) {
      const page = await store.list({ ...request, pageSize: request.pageSize ?? DEFAULT_PAGE_SIZE }, context);
      const shown = page.tasks.map((task) => (request.includeArtifacts ? task : { ...task, artifacts: [] }));
      return { ...page, tasks: shown.map((task) => withHistory(task, request.historyLength)) };
    },

    cancelTask: ({ id }, context) => cancelTask(live, id, context),
    getAgentCard: async () => card,
    async getAuthenticatedExtendedAgentCard() {
      throw new UnsupportedOperationError("This agent has no extended card.");
    },
    createTaskPushNotificationConfig: noPush,
    getTaskPushNotificationConfig: noPush,
    listTaskPushNotificationConfigs: noPush,
    deleteTaskPushNotificationConfig: noPush,
  };
}

function withHistory(task: Task, length: number | undefined): Task {
  if (length === undefined) return task;
  return { ...task, history: length > 0 ? task.history.slice(-length) : [] };
}
