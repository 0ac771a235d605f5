import { type Part, TaskState } from "@a2a-js/sdk";
import {
  AgentEvent,
  type AgentExecutor,
  type ExecutionEventBus,
  type RequestContext,
  type TaskStore,
} from "@a2a-js/sdk/server";
import { AgentError, envelopeOf } from "../../../agent/errors.js";
import type { Result } from "../../../agent/execute.js";
import { type ServedAgent, type TurnEnd, takeTurn } from "../../../agent/turn.js";
import { currentScope } from "../../../host/context.js";
import type { TaskStyle } from "../executor/style.js";
import { hostStatus, statusUpdate } from "../task/states.js";
import { historyOf, pauseOf, sentIn } from "./input.js";

/** An agent's callers read the status of every failed task as the envelope, whoever failed it. */
export const AGENT_STYLE: TaskStyle = {
  compact: true,
  explain: (cause, correlationId) => JSON.stringify(envelopeOf(new AgentError("INTERNAL_ERROR", cause), correlationId)),
};

/** Runs an agent's turns as tasks. A paused task is the stored pause, and the task runner lets one answer through. */
export function agentExecutor(served: ServedAgent, store: TaskStore): AgentExecutor {
  return {
    async execute(request, bus) {
      const reply = new TaskReply(request, bus);
      const end = await takeTurn(served, {
        turnId: request.taskId,
        conversationId: request.contextId,
        read: () => sentIn(request.userMessage),
        pauses: { claim: async () => pauseOf(request) },
        history: () => historyOf(request, store),
        onText: (text) => reply.chunk([part({ $case: "text", value: text })], false),
        onProgress: (text) => reply.status(TaskState.TASK_STATE_WORKING, text),
      });
      reply.end(end);
    },
    // The signal has told the turn, and the task runner writes CANCELED when `execute` returns.
    async cancelTask() {},
  };
}

/** Publishes one turn's events. */
class TaskReply {
  readonly #ids: { id: string; contextId: string };
  readonly #bus: ExecutionEventBus;
  readonly #wantsData: boolean;
  #append = false;

  constructor({ taskId, contextId, request }: RequestContext, bus: ExecutionEventBus) {
    this.#ids = { id: taskId, contextId };
    this.#bus = bus;
    this.#wantsData = request.configuration?.acceptedOutputModes.includes("application/json") ?? false;
    const status = hostStatus(this.#ids, TaskState.TASK_STATE_WORKING);
    const metadata = { correlationId: currentScope().ids.correlationId };
    bus.publish(AgentEvent.task({ ...this.#ids, status, metadata, history: [], artifacts: [] }));
  }

  status(state: TaskState, text?: string): void {
    this.#bus.publish(AgentEvent.statusUpdate(statusUpdate(this.#ids, hostStatus(this.#ids, state, text))));
  }

  chunk(parts: Part[], lastChunk: boolean): void {
    const { id: taskId, contextId } = this.#ids;
    const artifact = {
      artifactId: "result",
      name: "result",
      description: "",
      parts,
      metadata: undefined,
      extensions: [],
    };
    const update = { taskId, contextId, artifact, append: this.#append, lastChunk, metadata: undefined };
    this.#bus.publish(AgentEvent.artifactUpdate(update));
    this.#append = true;
  }

  end(end: TurnEnd): void {
    if (end.outcome === "completed") {
      this.chunk([unsentText(end), ...this.#data(end)], true);
      this.status(TaskState.TASK_STATE_COMPLETED);
    } else if (end.outcome === "paused") {
      if (end.text) this.chunk([unsentText(end)], true);
      this.status(TaskState.TASK_STATE_INPUT_REQUIRED, end.question);
    } else if (end.outcome !== "canceled") {
      const state = end.outcome === "rejected" ? TaskState.TASK_STATE_REJECTED : TaskState.TASK_STATE_FAILED;
      this.status(state, JSON.stringify(end.envelope));
    }
  }

  #data({ value, text }: Result): Part[] {
    const isData = this.#wantsData && typeof value !== "string" && text !== "null";
    return isData ? [part({ $case: "data", value: JSON.parse(text) })] : [];
  }
}

function unsentText({ streamed, text }: Result): Part {
  return part({ $case: "text", value: streamed ? "" : text });
}

function part(content: NonNullable<Part["content"]>): Part {
  const mediaType = content.$case === "data" ? "application/json" : "text/plain";
  return { content, mediaType, filename: "", metadata: undefined };
}
