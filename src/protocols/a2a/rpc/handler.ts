import type {
  AgentCard,
  ListTasksRequest,
  ListTasksResponse,
  Message,
  SendMessageRequest,
  StreamResponse,
  Task,
} from "@a2a-js/sdk";
import {
  ExtensionSupportRequiredError,
  PushNotificationNotSupportedError,
  UnsupportedOperationError,
} from "@a2a-js/sdk/errors";
import type { A2ARequestHandler, ServerCallContext } from "@a2a-js/sdk/server";
import { DEFAULT_PAGE_SIZE } from "../stores/listing.js";
import { withoutSources } from "./exact-data.js";

/** A send whose parameters have been checked, so it has a message. */
export type SendRequest = SendMessageRequest & { message: Message };

/** What runs and keeps tasks. It gives them whole, and `requestHandler` trims them to what the caller asked for. */
export interface TaskMethods {
  send(request: SendRequest, context: ServerCallContext): Promise<Task | Message>;
  stream(request: SendRequest, context: ServerCallContext): AsyncIterable<StreamResponse>;
  subscribe(id: string, context: ServerCallContext): AsyncIterable<StreamResponse>;
  get(id: string, context: ServerCallContext): Promise<Task>;
  /** The request always has a page size. */
  list(request: ListTasksRequest, context: ServerCallContext): Promise<ListTasksResponse>;
  cancel(id: string, context: ServerCallContext): Promise<Task>;
}

/** The part of A2A that is the same whatever runs the tasks: what the card rules out, and how much of a task is shown. */
export function requestHandler(card: AgentCard, tasks: TaskMethods): A2ARequestHandler {
  const extensions = card.capabilities?.extensions ?? [];

  function checked(request: SendMessageRequest, context: ServerCallContext): SendRequest {
    if (request.configuration?.taskPushNotificationConfig) throw new PushNotificationNotSupportedError();
    const requested = context.requestedExtensions ?? [];
    const missing = extensions
      .filter(({ uri, required }) => required && !requested.includes(uri))
      .map(({ uri }) => uri);
    if (missing.length > 0) {
      throw new ExtensionSupportRequiredError(`Send the header A2A-Extensions with these: ${missing.join(", ")}`);
    }
    context.setRequestedExtensions(requested.filter((uri) => extensions.some((known) => known.uri === uri)));
    return request as SendRequest;
  }

  function requireStreaming(): void {
    if (card.capabilities?.streaming) return;
    throw new UnsupportedOperationError("The agent's card does not offer streaming.");
  }

  async function noPush(): Promise<never> {
    throw new PushNotificationNotSupportedError();
  }

  return {
    async sendMessage(request, context) {
      const historyLength = request.configuration?.historyLength;
      const answer = await tasks.send(checked(request, context), context);
      return "messageId" in answer ? answer : trimmed(answer, historyLength);
    },

    async *sendMessageStream(request, context) {
      requireStreaming();
      const historyLength = request.configuration?.historyLength;
      for await (const event of tasks.stream(checked(request, context), context)) {
        yield trimmedEvent(event, historyLength);
      }
    },

    async *resubscribe({ id }, context) {
      requireStreaming();
      for await (const event of tasks.subscribe(id, context)) yield trimmedEvent(event);
    },

    async getTask({ id, historyLength }, context) {
      return trimmed(await tasks.get(id, context), historyLength);
    },

    async listTasks(request, context) {
      const page = await tasks.list({ ...request, pageSize: request.pageSize ?? DEFAULT_PAGE_SIZE }, context);
      const shown = page.tasks.map((task) => (request.includeArtifacts ? task : { ...task, artifacts: [] }));
      return { ...page, tasks: shown.map((task) => trimmed(task, request.historyLength)) };
    },

    cancelTask: async ({ id }, context) => trimmed(await tasks.cancel(id, context)),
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

function trimmed(task: Task, historyLength = Number.POSITIVE_INFINITY): Task {
  return { ...task, history: historyLength > 0 ? task.history.slice(-historyLength).map(withoutSources) : [] };
}

function trimmedEvent(event: StreamResponse, historyLength?: number): StreamResponse {
  if (event.payload?.$case !== "task") return event;
  return { payload: { $case: "task", value: trimmed(event.payload.value, historyLength) } };
}
