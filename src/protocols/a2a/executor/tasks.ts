import { randomUUID } from "node:crypto";
import {
  type ListTasksRequest,
  type ListTasksResponse,
  type Message,
  type StreamResponse,
  type Task,
  TaskState,
  type TaskStatusUpdateEvent,
} from "@a2a-js/sdk";
import {
  RequestMalformedError,
  TaskNotCancelableError,
  TaskNotFoundError,
  UnsupportedOperationError,
} from "@a2a-js/sdk/errors";
import type { ServerCallContext, TaskStore } from "@a2a-js/sdk/server";
import { KeyedQueue } from "../../../foundry/keyed-queue.js";
import { type TaskRecords, taskRecordsOf } from "../../../foundry/task-records.js";
import { Interruption } from "../../../host/errors.js";
import type { ActiveRun } from "../../../host/lifecycle/workload.js";
import type { HostServices } from "../../../host/protocol.js";
import { ShortLivedMap } from "../../../host/short-lived-map.js";
import { keepAwake } from "../keep-awake.js";
import { callOf, partitionOf } from "../rpc/call.js";
import type { SendRequest, TaskMethods } from "../rpc/handler.js";
import { inConversation } from "../rpc/tracing.js";
import { type TaskRecord, TaskTooLarge, WriteConflict } from "../stores/versioned.js";
import { isAhead } from "../task/changes.js";
import { copyMessage, copyTask } from "../task/copy.js";
import { TaskDraft } from "../task/draft.js";
import {
  awaitsAuth,
  canceledStatus,
  hostStatus,
  isPaused,
  isRunning,
  isTerminal,
  outcomeOf,
  statusUpdate,
} from "../task/states.js";
import { Execution } from "./execution.js";
import { OwnRequestContext } from "./request-context.js";
import { Sender } from "./sender.js";
import { Subscriber } from "./subscriber.js";
import { Subscribers } from "./subscribers.js";
import { ExecutorTurn, failure, messageTooLarge, type TurnEnd, type TurnPlan, type TurnSettings } from "./turn.js";

/** How often to start over when other writers keep changing a task. */
const ATTEMPTS = 10;

/** The executor, and where its tasks are kept. */
export interface ExecutorSettings extends Pick<TurnSettings, "executor" | "versioned" | "leaseSeconds"> {
  store: TaskStore;
}

/** A message on its way to the executor. */
interface Sent {
  request: SendRequest;
  context: ServerCallContext;
  sender: Sender;
  referenceTasks: Task[] | undefined;
}

interface Found {
  /** The task as the caller may see it. */
  task: Task;
  record: TaskRecord;
  /** The turn that runs it in this process. */
  turn?: ExecutorTurn;
}

/** The tasks of a native executor. It finds or opens the turn for each call, and holds nothing of a task at rest. */
export class ExecutorTasks implements TaskMethods {
  readonly #settings: TurnSettings;
  readonly #store: TaskStore;
  readonly #host: HostServices;
  readonly #records: TaskRecords | undefined;
  readonly #turns = new ShortLivedMap<ExecutorTurn>();
  /** Calls of the executor that are still running, while their task awaits auth. */
  readonly #waiting = new Map<string, Execution[]>();
  /** Orders the work on each task, so that reading it and opening its next turn are one step. */
  readonly #queue = new KeyedQueue();

  constructor({ store, ...settings }: ExecutorSettings, host: HostServices) {
    const { writeRetrySeconds: retrySeconds, silenceSeconds } = host.limits;
    this.#settings = { ...settings, retrySeconds, silenceSeconds, subscribers: new Subscribers(host.stopping) };
    this.#store = store;
    this.#host = host;
    this.#records = taskRecordsOf(host);
  }

  send(request: SendRequest, context: ServerCallContext): Promise<Task | Message> {
    return this.#deliver(request, context, new Sender(!request.configuration?.returnImmediately));
  }

  async *stream(request: SendRequest, context: ServerCallContext): AsyncIterable<StreamResponse> {
    let taskId = "";
    const rest = this.#subscriber(context, () => taskId);
    const answer = await this.#deliver(request, context, new Sender(false, rest));
    if ("messageId" in answer) yield { payload: { $case: "message", value: answer } };
    else {
      taskId = answer.id;
      yield { payload: { $case: "task", value: answer } };
      yield* rest.feed;
    }
  }

  async *subscribe(id: string, context: ServerCallContext): AsyncIterable<StreamResponse> {
    const rest = this.#subscriber(context, () => id);
    const found = await this.#require(id, context);
    if (isTerminal(found.task.status)) {
      throw new UnsupportedOperationError(`Task ${id} has ended, so there is nothing to follow. Use GetTask.`);
    }
    // The snapshot and the subscription are made in one step, so that no update falls between them.
    const key = taskKey(id, context);
    const turn = this.#turns.get(key);
    const task = turn?.view() ?? found.task;
    this.#settings.subscribers.add(key, rest);
    if (!turn) this.#settings.subscribers.release(key, task);
    yield { payload: { $case: "task", value: task } };
    yield* rest.feed;
  }

  async get(id: string, context: ServerCallContext): Promise<Task> {
    return (await this.#require(id, context)).task;
  }

  list(request: ListTasksRequest, context: ServerCallContext): Promise<ListTasksResponse> {
    return this.#store.list(request, context);
  }

  /** Cancels a task wherever it runs. It starts over when the task pauses or is claimed at the same moment. */
  async cancel(id: string, context: ServerCallContext): Promise<Task> {
    for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
      const begun = await this.#queue.run(taskKey(id, context), () => this.#beginCancel(id, context));
      const { task, error } = begun instanceof ExecutorTurn ? await begun.ended() : begun;
      if (task?.status?.state === TaskState.TASK_STATE_CANCELED) return task;
      if (isTerminal(task?.status)) throw new TaskNotCancelableError(`Task ${id} has already ended.`);
      if (error && !task) throw error;
    }
    throw new Error(`Task ${id} kept changing while it was being canceled.`);
  }

  async #beginCancel(id: string, context: ServerCallContext): Promise<ExecutorTurn | TurnEnd> {
    let { task, record, turn } = await this.#require(id, context);
    if (isTerminal(task.status)) return { task };
    if (!turn && !isPaused(task.status)) {
      // It runs in another process, whose worker will find the state and stop.
      return { task: await this.#endStored(record, statusUpdate(task, canceledStatus(task)), context) };
    }
    if (!turn) {
      // The executor may hold something for a paused task, so it gets a turn to hear of the cancel.
      turn = this.#open({ ...planFor(task, context), paused: record }, false);
      this.#rejoin(turn);
    }
    void turn.cancel();
    return turn;
  }

  #subscriber(context: ServerCallContext, taskId: () => string): Subscriber {
    return new Subscriber(callOf(context).exchange, async () => (await this.#find(taskId(), context))?.task);
  }

  // Sending.

  /** Opens the turn for a message, and gives the sender's answer. */
  async #deliver(request: SendRequest, context: ServerCallContext, sender: Sender): Promise<Task | Message> {
    const { taskId, referenceTaskIds } = request.message;
    const referenceTasks = referenceTaskIds.length > 0 ? await this.#references(referenceTaskIds, context) : undefined;
    const sent = { request, context, sender, referenceTasks };
    await (taskId ? this.#queue.run(taskKey(taskId, context), () => this.#continue(sent)) : this.#start(sent));
    return sender.answer;
  }

  /** A task that the caller cannot see is left out. */
  async #references(ids: string[], context: ServerCallContext): Promise<Task[]> {
    const found = await Promise.all([...new Set(ids)].map((id) => this.#find(id, context)));
    return found.flatMap((reference) => (reference ? [copyTask(reference.task)] : []));
  }

  async #start(sent: Sent): Promise<void> {
    const { request, context, sender } = sent;
    const { versioned } = this.#settings;
    const ids = { id: randomUUID(), contextId: request.message.contextId || randomUUID() };
    const status = hostStatus(ids, TaskState.TASK_STATE_SUBMITTED);
    const task = withMessage({ status, history: [], artifacts: [], metadata: undefined, ...ids }, request.message);
    if (versioned.admit) await versioned.admit(task, context).catch(blameMessage);
    this.#execute(sent, this.#open(planFor(task, context, sender)));
  }

  async #continue(sent: Sent): Promise<void> {
    const { request, context, sender } = sent;
    const { taskId, contextId } = request.message;
    // The caller can have seen a pause in the store before the write's reply got back to us.
    await this.#turns.get(taskKey(taskId, context))?.leave("storing");
    const { task, record, turn: running } = await this.#require(taskId, context);
    if (isTerminal(task.status)) {
      throw new UnsupportedOperationError(`Task ${taskId} has ended, and takes no more messages.`);
    }
    if (contextId && contextId !== task.contextId) {
      throw new RequestMalformedError(`message.contextId is not the context of task ${taskId}.`);
    }
    if (running || !isPaused(task.status)) {
      throw new UnsupportedOperationError(`Task ${taskId} is running. It takes a message only when it asks for one.`);
    }
    const resumed = withMessage({ ...task, status: hostStatus(task, TaskState.TASK_STATE_WORKING) }, request.message);
    await this.#settings.versioned.admit?.(resumed, context).catch(blameMessage);
    const turn = this.#open({ ...planFor(resumed, context, sender), paused: record });
    turn.claim(record.task, () => {
      this.#rejoin(turn);
      this.#execute(sent, turn);
    });
  }

  #execute({ request, context, sender, referenceTasks }: Sent, turn: ExecutorTurn): void {
    const { task, paused, scope } = turn.plan;
    const known = paused && copyTask({ ...task, status: paused.task.status });
    const requestContext = new OwnRequestContext(request, context, known, referenceTasks);
    const execution: Execution = new Execution(turn, scope, () => void this.#reopen(task.id, context, execution));
    if (sender.subscriber) sender.subscriber.waitsForMore = () => execution.isActive;
    const { executor } = this.#settings;
    void execution.call((bus) => inConversation(task.contextId, () => executor.execute(requestContext, bus)));
  }

  /** Finds a turn for what an executor publishes after AUTH_REQUIRED, unless the task has moved on without it. */
  async #reopen(taskId: string, context: ServerCallContext, execution: Execution): Promise<void> {
    const key = taskKey(taskId, context);
    const { scope } = execution;
    const open = async () => {
      await this.#turns.get(key)?.leave("claiming", "storing");
      const found = await this.#find(taskId, context);
      if (found?.turn || !found || !awaitsAuth(found.task.status)) {
        execution.moveTo(found?.turn);
        if (!found?.turn) scope.abort(reasonToStop(found?.task));
        return;
      }
      const turn = this.#open({ key, context, scope, task: found.task, paused: found.record });
      execution.moveTo(turn);
      this.#rejoin(turn);
      turn.resume();
    };
    try {
      await scope.run(() => this.#queue.run(key, open));
    } catch (error) {
      scope.log.error({ err: error, taskId }, "Events after AUTH_REQUIRED were lost. The task stays paused.");
      execution.moveTo(undefined);
    }
  }

  // The turns of this process.

  /** @param isRun Whether the turn counts as one of the host's runs. Then this throws when the host is full. */
  #open(plan: TurnPlan, isRun = true): ExecutorTurn {
    const { key, paused, scope, context } = plan;
    let run: ActiveRun | undefined;
    let release: (() => void) | undefined;
    const turn: ExecutorTurn = new ExecutorTurn(this.#settings, plan, ({ task, error }) => {
      this.#close(turn, task);
      release?.();
      run?.end(error ? "failed" : (outcomeOf(task?.status) ?? "completed"));
    });
    if (isRun) run = scope.run(() => this.#host.runs.begin("a2a", (reason) => turn.interrupt(reason)));
    if (isRun && this.#records) release = keepAwake(this.#records, callOf(context).exchange);
    this.#turns.set(key, turn);
    if (paused) for (const subscriber of this.#settings.subscribers.of(key)) subscriber.join(paused.task);
    return turn;
  }

  /** @param task What the turn left in the store. */
  #close(turn: ExecutorTurn, task: Task | undefined): void {
    const { key } = turn.plan;
    this.#turns.delete(key);
    if (task) this.#settings.subscribers.release(key, task);
    const running = awaitsAuth(task?.status) ? turn.running() : [];
    if (running.length > 0) this.#waiting.set(key, running);
    for (const execution of running) {
      execution.onSettled = () => {
        if (!this.#waiting.get(key)?.some((other) => other.running)) this.#waiting.delete(key);
      };
    }
  }

  /** Hands the calls that were waiting for auth to the turn that continues their task. */
  #rejoin(turn: ExecutorTurn): void {
    const executions = this.#waiting.get(turn.plan.key) ?? [];
    this.#waiting.delete(turn.plan.key);
    for (const execution of executions) execution.moveTo(turn);
  }

  // Stored tasks.

  /**
   * Finds a task for its caller, and fails it if its worker is gone. The store is always asked first: callers known
   * only by call id share a key, and only the store can tell whose a live turn is.
   */
  async #find(taskId: string, context: ServerCallContext): Promise<Found | undefined> {
    const key = taskKey(taskId, context);
    for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
      const turnBefore = this.#turns.get(key);
      const record = await this.#settings.versioned.read(taskId, context);
      if (!record || isTerminal(record.task.status)) return record && { task: record.task, record };
      const turn = this.#turns.get(key);
      if (turn) {
        const view = turn.view();
        return { task: isAhead(record.task, view) ? record.task : view, record, turn };
      }
      // The turn has ended during the read, so the record may be older than what callers were told.
      if (turnBefore) continue;
      if (record.lease !== "lapsed" || !isRunning(record.task.status)) return { task: record.task, record };
      const { scope } = callOf(context).exchange;
      const cause = "The process that ran this task stopped before it was finished, and its lease lapsed.";
      const task = await this.#endStored(record, failure(record.task, cause, scope), context);
      if (!task) continue;
      scope.log.warn({ taskId }, cause);
      return { task, record };
    }
    throw new Error(`Task ${taskId} kept changing while it was read.`);
  }

  async #require(taskId: string, context: ServerCallContext): Promise<Found> {
    const found = await this.#find(taskId, context);
    if (found) return found;
    throw new TaskNotFoundError(`Task not found: ${taskId.slice(0, 256)}`);
  }

  /** Gives a terminal status to a task that no turn here runs. Returns nothing if someone else wrote first. */
  async #endStored(
    record: TaskRecord,
    update: TaskStatusUpdateEvent,
    context: ServerCallContext,
  ): Promise<Task | undefined> {
    const draft = new TaskDraft(record.task);
    draft.applyStatus(update);
    const task = draft.snapshot();
    const terms = { replaces: record.version, writeId: randomUUID(), leaseSeconds: undefined };
    try {
      await this.#settings.versioned.write(task, context, terms);
      return task;
    } catch (error) {
      if (error instanceof WriteConflict) return undefined;
      throw error;
    }
  }
}

function taskKey(taskId: string, context: ServerCallContext): string {
  return partitionOf(context) + taskId;
}

/** The turn gets a scope of its own, because a caller's disconnect cancels nothing. */
function planFor(task: Task, context: ServerCallContext, sender?: Sender): TurnPlan {
  return { key: taskKey(task.id, context), context, scope: callOf(context).exchange.scope.fork(), task, sender };
}

/** Puts the task's ids on the message, and a copy of it into the history. */
function withMessage(task: Task, message: Message): Task {
  message.taskId = task.id;
  message.contextId = task.contextId;
  return { ...task, history: [...task.history, copyMessage(message)] };
}

function blameMessage(error: unknown): never {
  throw error instanceof TaskTooLarge ? messageTooLarge(error) : error;
}

function reasonToStop(task: Task | undefined): Interruption {
  return task?.status?.state === TaskState.TASK_STATE_CANCELED
    ? new Interruption("canceled", "The task was canceled.")
    : new Interruption("abandoned", "The task has moved on without this call of the executor.");
}
