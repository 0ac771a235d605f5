import { type Message, type Task, TaskState, type TaskStatusUpdateEvent } from "@a2a-js/sdk";
import { InvalidAgentResponseError } from "@a2a-js/sdk/errors";
import type { AgentExecutionEvent, ServerCallContext } from "@a2a-js/sdk/server";
import type { Scope } from "../../../host/context.js";
import { Interruption } from "../../../host/errors.js";
import { timestampNow } from "../../../host/time.js";
import { isProtocolError } from "../rpc/errors.js";
import { awaitsAuth, canceledStatus, isPaused, isRunning, isSameStatus, statusUpdate } from "../task/states.js";
import type { LiveTasks } from "./live.js";
import { Publisher } from "./publisher.js";
import type { Sender } from "./sender.js";
import { Supervisor } from "./supervisor.js";

export interface TurnPlan {
  key: string;
  context: ServerCallContext;
  scope: Scope;
  /** The task as the turn starts, with the caller's message in its history. */
  task: Task;
  /** The paused task that the turn continues. A new task has none. */
  paused?: { task: Task; version: string } | undefined;
  sender?: Sender;
}

/** One stretch of work on a task, up to a Message, a pause or a terminal state: what each event means for it. */
export class Turn {
  readonly id: string;
  readonly contextId: string;
  readonly scope: Scope;
  readonly plan: TurnPlan;
  readonly publisher: Publisher;
  readonly supervisor: Supervisor;
  readonly #live: LiveTasks;
  /** A new task begins with the executor's Task event. A Message in its place means that there is no task. */
  #hasTask: boolean;
  #heard = false;
  #statusChanged = false;

  constructor(live: LiveTasks, plan: TurnPlan) {
    this.id = plan.task.id;
    this.contextId = plan.task.contextId;
    this.scope = plan.scope;
    this.plan = plan;
    this.#live = live;
    this.#hasTask = plan.paused !== undefined;
    this.supervisor = new Supervisor(this, live.executor, live.silenceSeconds);
    this.publisher = new Publisher(live, plan, this.supervisor);
  }

  get isOpen(): boolean {
    return this.publisher.isOpen;
  }

  accept(event: AgentExecutionEvent): void {
    if (!this.isOpen) return;
    this.supervisor.heard();
    if (event.kind === "message") this.#acceptMessage(event.data);
    else if (event.kind === "task") this.#acceptTask(event.data);
    else if (!this.#hasTask) this.invalid("published an update before its Task");
    else {
      this.#greet();
      if (event.kind === "statusUpdate") this.#acceptStatus(event.data);
      else this.publisher.addArtifact(event.data);
    }
  }

  threw(error: unknown): void {
    const canRefuse = this.isOpen && !this.#heard && this.plan.sender !== undefined;
    if (this.supervisor.canceling) this.supervisor.settled();
    else if (canRefuse && isProtocolError(error)) this.publisher.refuse(error);
    else if (this.isOpen || !this.scope.signal.aborted) {
      this.scope.log.error({ err: error, taskId: this.id }, "The executor threw.");
      this.#fail("The agent failed with an internal error.");
    }
  }

  /** The executor broke the protocol. */
  invalid(what: string, error?: unknown): void {
    if (!this.isOpen) return;
    const cause = `The agent ${what}.`;
    if (!this.supervisor.canceling) this.scope.log.error({ err: error, taskId: this.id }, cause);
    if (this.#hasTask) this.#fail(cause);
    else this.publisher.refuse(new InvalidAgentResponseError(cause));
    this.supervisor.abort(new Interruption("abandoned", cause));
  }

  interrupt(reason: Interruption): void {
    this.#fail(reason.message);
    this.supervisor.abort(reason);
  }

  endCanceled(): void {
    if (this.isOpen) this.publisher.finish(statusUpdate(this, canceledStatus(this)));
  }

  #acceptTask(task: Task): void {
    // Executors often begin a follow-up by publishing the paused task again. That is not a new pause.
    const status = isSameStatus(task.status, this.plan.paused?.task.status) ? undefined : task.status;
    if (this.#hasTask) this.publisher.addTask(task);
    else this.publisher.create(task);
    const isTaken = !this.#hasTask && isRunning(status);
    this.#hasTask = true;
    // A stream outlasts AUTH_REQUIRED, so it must have begun before that status ends the turn.
    if (awaitsAuth(status) && this.plan.sender?.subscriber) this.#greet();
    if (status && !isTaken) this.#acceptStatus(statusUpdate(this, status));
    if (this.isOpen) this.#greet();
  }

  #acceptStatus(update: TaskStatusUpdateEvent): void {
    this.#statusChanged = true;
    if (isRunning(update.status)) this.publisher.addStatus(update);
    else if (this.supervisor.canceling && isPaused(update.status)) this.endCanceled();
    else this.publisher.finish(update);
  }

  #acceptMessage(message: Message): void {
    if (!this.#hasTask) {
      this.publisher.reply(message);
      return;
    }
    if (this.supervisor.canceling) {
      this.publisher.finish(statusUpdate(this, { ...canceledStatus(this), message }));
      return;
    }
    // A reply that leaves the status alone is a remark about the paused task. After work, it is the result.
    const pause = this.#statusChanged ? undefined : this.plan.paused?.task.status;
    const status = { state: pause?.state ?? TaskState.TASK_STATE_COMPLETED, message, timestamp: timestampNow() };
    this.publisher.finish(statusUpdate(this, status), { message });
  }

  #greet(): void {
    if (!this.#heard) this.publisher.greet();
    this.#heard = true;
  }

  #fail(cause: string): void {
    if (this.supervisor.canceling) this.endCanceled();
    else if (this.isOpen) this.publisher.finish(statusUpdate(this, this.#live.failedStatus(this, cause, this.scope)));
  }
}
