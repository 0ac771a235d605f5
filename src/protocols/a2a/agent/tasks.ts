// A2A's methods for an agent. A task is a run, and its context is the conversation.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import {
  type ListTasksRequest,
  type ListTasksResponse,
  Message,
  Role,
  type StreamResponse,
  type Task,
  TaskState,
} from "@a2a-js/sdk";
import { RequestMalformedError, TaskNotCancelableError, UnsupportedOperationError } from "@a2a-js/sdk/errors";
import type { ServerCallContext, TaskStore } from "@a2a-js/sdk/server";
import { AgentRuns, isRefusal, leaseSecondsOf, NO_MESSAGE, returnedPause } from "../../../agent/agent-runs.js";
import type { Agent } from "../../../agent/define.js";
import { failureOf } from "../../../agent/errors.js";
import { checkFiles } from "../../../agent/input/files.js";
import { textOf } from "../../../agent/input/input.js";
import { type StoredMessage, storedMessage } from "../../../agent/message.js";
import type { AgentOptions } from "../../../agent/options.js";
import { KeyedQueue } from "../../../foundry/keyed-queue.js";
import { shuttingDown } from "../../../host/errors.js";
import type { HostServices } from "../../../host/protocol.js";
import { isSameMessage } from "../../../runs/entries.js";
import { RunError } from "../../../runs/errors.js";
import { digestOf } from "../../../runs/log.js";
import type { Run } from "../../../runs/run.js";
import type { TurnTerms } from "../../../runs/worker.js";
import { callerOf, callOf, partitionOf } from "../rpc/call.js";
import type { SendRequest, TaskMethods } from "../rpc/handler.js";
import { inConversation, turnAttributes } from "../rpc/tracing.js";
import { TaskTooLarge, type VersionedTaskStore } from "../stores/versioned.js";
import { changesBetween, weigh } from "../task/changes.js";
import { canceledStatus, isPaused, isRunning, isTerminal, type TaskIds } from "../task/states.js";
import { type Found, TaskFinder } from "./finder.js";
import { pastOf } from "./history.js";
import { sentIn } from "./input.js";
import { taskPages } from "./pages.js";
import { hostFieldsOf, StoredTasks, TaskHasEnded } from "./stored-tasks.js";
import {
  currentTask,
  type Shapes,
  type TaskData,
  TaskEvents,
  type TaskLocal,
  type TaskTurn,
  taskOf,
  throwIfUnstored,
} from "./view.js";

const POLL_MILLISECONDS = 500;

/** What a message has led to: a turn that is new or was joined, or a task that is over. */
type Started = { turn: TaskTurn; isNew: boolean; local: TaskLocal } | { task: Task };

export class AgentTasks implements TaskMethods {
  readonly runs: AgentRuns<Shapes>;
  readonly #host: HostServices;
  readonly #agent: Agent;
  readonly #versioned: VersionedTaskStore;
  readonly #stored: StoredTasks;
  readonly #tasks: TaskFinder;
  readonly #answers = new KeyedQueue();

  constructor(host: HostServices, options: AgentOptions, store: TaskStore, versioned: VersionedTaskStore) {
    this.#host = host;
    this.#agent = options.agent;
    this.#versioned = versioned;
    this.#stored = new StoredTasks(versioned, leaseSecondsOf(options));
    this.runs = new AgentRuns<Shapes>({
      host,
      agent: options.agent,
      audit: options.audit,
      leaseSeconds: options.leaseSeconds,
      protocol: "a2a",
      pages: taskPages(host.config, !versioned.shared),
      projection: this.#stored,
      pastOf: (turn) => pastOf(turn, this.#tasks),
      turnIdOf: ({ start }) => start.request.data.id,
      spanAttributesOf: ({ start, index }) => turnAttributes(start.request.data.id, start.id, index),
    });
    this.#tasks = new TaskFinder(this.runs.engine, store, versioned, this.#stored);
  }

  async send(request: SendRequest, context: ServerCallContext): Promise<Task> {
    const isBackground = request.configuration?.returnImmediately ?? false;
    const started = await this.#start(request, context, {
      log: isBackground ? "at once" : "when needed",
      isBackground,
      mayDeferStart: this.#versioned.shared && !request.message.contextId,
    });
    if ("task" in started) return started.task;
    const { turn, isNew, local } = started;
    if (isBackground) return isNew ? taskOf(turn, undefined, []) : currentTask(turn);
    await this.runs.ending(turn, callOf(context).exchange.delivery);
    return local.overruledBy ?? (isNew ? taskOf(turn, turn.end) : currentTask(turn));
  }

  async *stream(request: SendRequest, context: ServerCallContext): AsyncGenerator<StreamResponse> {
    const started = await this.#start(request, context, { log: "at once" });
    if ("task" in started) yield taskEvent(started.task);
    else if (started.isNew) yield* this.#events(started.turn, context, true);
    else if (started.turn.end) yield taskEvent(currentTask(started.turn));
    else yield* this.#events(started.turn, context, false);
  }

  async *subscribe(id: string, context: ServerCallContext): AsyncGenerator<StreamResponse> {
    const { task, run } = await this.#tasks.requireToFollow(id, context);
    if (isTerminal(task.status)) {
      throw new UnsupportedOperationError(`Task ${id} has ended, so there is nothing to follow. Use GetTask.`);
    }
    if (run?.phase === "ended") yield taskEvent(currentTask({ run }));
    else yield* run ? this.#events(run.lastTurn, context, false) : this.#snapshots(task, context);
  }

  async get(id: string, context: ServerCallContext): Promise<Task> {
    return (await this.#tasks.require(id, context)).task;
  }

  list(request: ListTasksRequest, context: ServerCallContext): Promise<ListTasksResponse> {
    return this.#tasks.list(request, context);
  }

  async cancel(id: string, context: ServerCallContext): Promise<Task> {
    for (;;) {
      const { task, record, run } = await this.#tasks.require(id, context);
      if (task.status?.state === TaskState.TASK_STATE_CANCELED) return task;
      if (isTerminal(task.status)) throw new TaskNotCancelableError(`Task ${id} has already ended.`);
      // The worker of a task that has no log finds the state, and stops.
      await (run ? this.runs.engine.cancel(run) : this.#tasks.endWithoutLog(record, canceledStatus(task), context));
    }
  }

  async #start(request: SendRequest, context: ServerCallContext, terms: TurnTerms): Promise<Started> {
    const { taskId } = request.message;
    const local: TaskLocal = { context };
    const fullTerms = { ...terms, outlivesCaller: true, isCancelable: true };
    const starting = taskId
      ? this.#answers.run(partitionOf(context) + taskId, () => this.#answer(request, local, fullTerms))
      : this.#begin(request, local, fullTerms);
    const started = await starting.catch((error) => Promise.reject(asProtocolError(error)));
    if ("turn" in started && started.isNew)
      callOf(context).exchange.delivery.onClose(() => this.runs.callerLeft(started.turn));
    return started;
  }

  /** A message with no task id starts a task. */
  async #begin(request: SendRequest, local: TaskLocal, terms: TurnTerms): Promise<Started> {
    const { context } = local;
    const { messageId, contextId: named } = request.message;
    let message = NO_MESSAGE;
    let refusal: unknown;
    try {
      message = this.#read(request);
    } catch (error) {
      if (!isRefusal(error)) throw error;
      refusal = error;
    }
    // Some clients reuse a message id, so with other content it is another key.
    const key =
      this.#agent.durable && !refusal ? digestOf([partitionOf(context), messageId, named, message]) : undefined;
    const newId = (name: string) => (key ? uuidOf(digestOf([this.#agent.name, key, name])) : randomUUID());
    const ids = { id: newId("task"), contextId: named || newId("context") };
    const submission = { id: messageId, request: requestOf(request, ids, message, context), local, terms };
    try {
      const { turn, as } = await inConversation(ids.contextId, async () =>
        refusal
          ? { turn: await this.runs.refuse(submission, refusal), as: "new" }
          : this.runs.submit({ ...submission, key: key ? { value: key } : undefined }),
      );
      if (as === "new") return { turn, isNew: true, local };
    } catch (error) {
      if (!(error instanceof TaskHasEnded)) throw error;
    }
    return joined(await this.#tasks.requireToFollow(ids.id, context), local);
  }

  async #answer(request: SendRequest, local: TaskLocal, terms: TurnTerms): Promise<Started> {
    const { taskId, contextId, messageId, metadata } = request.message;
    const found = await this.#tasks.require(taskId, local.context);
    const { task, record } = found;
    if (contextId && contextId !== task.contextId) {
      throw new RequestMalformedError(`message.contextId is not the context of task ${taskId}.`);
    }
    const message = this.#read(request);
    const run = await this.runs.engine.settled(found.run ?? (await this.#runOf(found, local.context)));
    if (run?.turns.some(({ start }) => start.id === messageId && isSameMessage(start, { request: { message } })))
      return joined({ ...found, run }, local);

    const named = metadata?.questionId;
    const answers = typeof named === "string" ? named : (run?.question?.id ?? run?.lastTurn.start.answers);
    const wasAsked = run?.turns.some(
      ({ end }) => end?.type === "question" && (named === undefined || end.id === named),
    );
    if (!run || answers === undefined || !wasAsked || (isTerminal(task.status) && run.phase !== "ended")) {
      if (wasAsked || (run && named !== undefined)) throw new RunError("ALREADY_ANSWERED");
      const state = isTerminal(task.status)
        ? "has ended, and takes no more messages"
        : "is running. It takes a message only when it asks for one";
      throw new UnsupportedOperationError(`Task ${taskId} ${state}.`);
    }
    local.version = record.version;
    const answer = { ...requestOf(request, task, message, local.context), takesAgain: true };
    const { turn, as } = await inConversation(task.contextId, () =>
      this.runs.submit({ id: messageId, request: answer, local, terms, answers, run }),
    );
    return as === "new" ? { turn, isNew: true, local } : joined({ ...found, run }, local);
  }

  #read({ message }: SendRequest): StoredMessage {
    const sent = sentIn(message);
    checkFiles(this.#agent, sent.files);
    return storedMessage(sent);
  }

  /** The run of a task that was found without one: the log of an ended task, or a new log for a pause that has none. */
  async #runOf({ task, record }: Found, context: ServerCallContext): Promise<Run<Shapes> | undefined> {
    const fields = hostFieldsOf(record.task);
    const question = task.status?.message;
    if (isTerminal(task.status)) {
      const run = fields?.hasLog ? await this.runs.engine.find(fields.log) : undefined;
      if (!run && fields?.hasLog && this.#versioned.shared) throw new RunError("RUN_EXPIRED");
      return run;
    }
    if (!isPaused(task.status)) return undefined;
    const [first, ...rest] = task.history;
    if (!first || !question || (fields && !fields.canAdopt)) throw new RunError("RUN_EXPIRED");
    const files = [first, ...rest.filter(({ role }) => role === Role.ROLE_USER)].flatMap(
      (message) => sentIn(message).files,
    );
    const messages = [...task.history.filter(({ messageId }) => messageId !== question.messageId), question].map(
      (each) => Message.toJSON(each),
    );
    const data = { ...dataOf(task, context), messages, isAdopted: true };
    const request = { message: storedMessage({ ...sentIn(first), files }), conversationId: task.contextId, data };
    return this.runs.adopt(
      [partitionOf(context), task.id, question.messageId],
      returnedPause(request, textOf(sentIn(question))),
    );
  }

  /** The task, and then its updates up to the next question or the end. */
  async *#events(turn: TaskTurn, context: ServerCallContext, fromStart: boolean): AsyncGenerator<StreamResponse> {
    const { exchange } = callOf(context);
    const { run } = turn;
    // The snapshot and the cursor are taken in one step, so that no update falls between them.
    const seen = fromStart ? [] : turn.outputs;
    const first = taskOf(turn, fromStart ? undefined : turn.end, seen);
    const batches = this.runs.follow(run, fromStart ? turn.from : run.entries.length, exchange.delivery);
    const events = new TaskEvents(turn, seen);
    async function* updates(): AsyncGenerator<StreamResponse> {
      for await (const batch of batches) {
        throwIfUnstored(run.lastTurn);
        for (const entry of batch) yield* events.of(entry);
      }
    }
    const feed = exchange.feed<StreamResponse>().fill(updates(), weigh);
    yield taskEvent(first);
    yield* feed;
  }

  /** Follows a task that has no log to read, by comparing what the store shows of it. */
  async *#snapshots(first: Task, context: ServerCallContext): AsyncGenerator<StreamResponse> {
    const { delivery, scope } = callOf(context).exchange;
    yield taskEvent(first);
    for (let seen = first; !delivery.closed; ) {
      await sleep(POLL_MILLISECONDS);
      if (this.#host.stopping.aborted) throw shuttingDown();
      const { task } = await scope.run(() => this.#tasks.require(first.id, context));
      const updates = changesBetween(seen, task);
      for (const payload of updates) yield { payload };
      if (!isRunning(task.status) && updates.at(-1)?.$case === "statusUpdate") return;
      seen = task;
    }
  }
}

/** A repeated message gets the task as it is now, since an answer names no more than the task. */
function joined({ task, run }: Found, local: TaskLocal): Started {
  return run && !isTerminal(task.status) ? { turn: run.lastTurn, isNew: false, local } : { task };
}

function dataOf({ id, contextId }: TaskIds, context: ServerCallContext): TaskData {
  const owner = { caller: callerOf(context), userName: context.user?.userName ?? "", tenant: context.tenant };
  return { id, contextId, messages: [], wantsData: false, owner };
}

function requestOf(
  request: SendRequest,
  ids: TaskIds,
  message: StoredMessage,
  context: ServerCallContext,
): Shapes["request"] {
  const messages = [Message.toJSON({ ...request.message, taskId: ids.id, contextId: ids.contextId })];
  const wantsData = request.configuration?.acceptedOutputModes.includes("application/json") ?? false;
  return { message, conversationId: ids.contextId, data: { ...dataOf(ids, context), messages, wantsData } };
}

function taskEvent(value: Task): StreamResponse {
  return { payload: { $case: "task", value } };
}

/** Task stores keep ids in columns that fit a UUID. */
function uuidOf(digest: string): string {
  return digest.replace(/^(.{8})(.{4}).(.{3}).(.{3})(.{12}).*/, "$1-$2-4$3-8$4-$5");
}

function asProtocolError(error: unknown): unknown {
  if (error instanceof TaskTooLarge) return new RequestMalformedError(`The message is too large. ${error.message}`);
  if (!isRefusal(error)) return error;
  const { code, message } = failureOf(error);
  const details = { message: `${code}: ${message}`, metadata: { errorCode: code } };
  return error instanceof RunError ? new UnsupportedOperationError(details) : new RequestMalformedError(details);
}
