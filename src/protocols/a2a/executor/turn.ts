import { type Message, type Task, TaskState, type TaskStatusUpdateEvent } from "@a2a-js/sdk";
import { InvalidAgentResponseError, RequestMalformedError, UnsupportedOperationError } from "@a2a-js/sdk/errors";
import type { AgentExecutionEvent, AgentExecutor } from "@a2a-js/sdk/server";
import type { Scope } from "../../../host/context.js";
import { Interruption } from "../../../host/errors.js";
import { timestampNow } from "../../../host/time.js";
import { isProtocolError, isStorageOutage, StorageFailure } from "../rpc/errors.js";
import { isPermanent, type TaskTooLarge } from "../stores/versioned.js";
import { changesBetween, hasMessageBesides, type Update } from "../task/changes.js";
import { TaskDraft } from "../task/draft.js";
import {
  awaitsAuth,
  canceledStatus,
  hostStatus,
  isPaused,
  isRunning,
  isSameStatus,
  outcomeOf,
  statusUpdate,
  type TaskIds,
} from "../task/states.js";
import { Execution, type Receiver, type Report } from "./execution.js";
import type { Sender } from "./sender.js";
import type { Subscribers } from "./subscribers.js";
import { TaskWriter, type WritePlan, type WriterSettings, type Written } from "./writer.js";

const CANCEL_MILLISECONDS = 2000;

/** What all turns of one executor share. */
export interface TurnSettings extends WriterSettings {
  executor: AgentExecutor;
  silenceSeconds: number;
  subscribers: Subscribers;
}

/** What one turn starts from. */
export interface TurnPlan extends WritePlan {
  /** The task's key among the live turns and the subscribers. */
  key: string;
  /** A turn that a cancel or a late event opens has none. */
  sender?: Sender | undefined;
}

/** How a turn ended: what it left in the store, and what its sender gets in place of that. */
export interface TurnEnd {
  task?: Task | undefined;
  message?: Message | undefined;
  error?: unknown;
}

/** A turn moves down this list, and may skip phases. */
type Phase =
  /** An answer to a paused task is being stored. Of several answers the store lets one through, and `next` follows. */
  | { name: "claiming"; paused: Task; next(): void }
  /** The executor has published nothing yet, so it can still refuse the message. */
  | { name: "starting" }
  | { name: "working" }
  /** The executor is being told to stop. Once it `isTold`, the turn ends as soon as no call of it is running. */
  | { name: "canceling"; isTold: boolean }
  /** The last status is being stored, and callers see `shown` until it is. */
  | { name: "storing"; update: TaskStatusUpdateEvent; shown: Task; end: TurnEnd; wasTooLarge: boolean }
  | { name: "ended"; end: TurnEnd };

/**
 * One stretch of an executor's work on a task, up to a Message, a pause or a terminal state. Its inputs come from
 * callers, the executor and the store, in that order below. Chunks go out at once and are stored in batches. A new
 * task's id and the turn's last status are stored first, and only then shown.
 */
export class ExecutorTurn implements Receiver, Written {
  readonly id: string;
  readonly contextId: string;
  readonly plan: TurnPlan;
  readonly #settings: TurnSettings;
  readonly #onEnd: (end: TurnEnd) => void;
  readonly #writer: TaskWriter;
  readonly #executions: Execution[] = [];
  #phase: Phase;
  #draft: TaskDraft;
  /** Ends a turn that the executor does not end: in silence, or after a cancel. */
  #timer: NodeJS.Timeout | undefined;
  #waiters: (() => void)[] | undefined;

  constructor(settings: TurnSettings, plan: TurnPlan, onEnd: (end: TurnEnd) => void) {
    this.id = plan.task.id;
    this.contextId = plan.task.contextId;
    this.plan = plan;
    this.#settings = settings;
    this.#onEnd = onEnd;
    this.#phase = { name: plan.sender ? "starting" : "working" };
    this.#draft = new TaskDraft(plan.task);
    this.#writer = new TaskWriter(settings, plan, this);
  }

  get phase(): Phase["name"] {
    return this.#phase.name;
  }

  get endedAwaitingAuth(): boolean {
    const phase = this.#phase;
    if (phase.name === "storing") return awaitsAuth(phase.update.status);
    return phase.name === "ended" && awaitsAuth(phase.end.task?.status);
  }

  /** Whether what the executor publishes counts. */
  get #isOpen(): boolean {
    return this.phase === "starting" || this.phase === "working" || this.phase === "canceling";
  }

  /** A new task begins with the executor's Task event. A Message in its place means that there is no task. */
  get #hasTask(): boolean {
    return this.phase !== "starting" || this.plan.paused !== undefined;
  }

  /** The task as a caller may see it. */
  view(): Task {
    const phase = this.#phase;
    if (phase.name === "claiming") return phase.paused;
    return phase.name === "storing" ? phase.shown : this.#draft.snapshot();
  }

  /** The calls of the executor that have not returned. */
  running(): Execution[] {
    return this.#executions.filter(({ running }) => running);
  }

  /** Waits for as long as the turn is in one of these phases. */
  async leave(...phases: Phase["name"][]): Promise<void> {
    while (phases.includes(this.phase)) await this.#phaseChange();
  }

  async ended(): Promise<TurnEnd> {
    while (this.#phase.name !== "ended") await this.#phaseChange();
    return this.#phase.end;
  }

  // From callers and the host.

  /** Takes the paused task for this turn, and calls `start` once the store has agreed. */
  claim(paused: Task, start: () => void): void {
    this.#enter({ name: "claiming", paused, next: start });
    this.#writer.now();
  }

  /** Stores what late events did to a paused task: they set it going again, or only added to it. */
  resume(): void {
    if (!this.#isOpen) return;
    if (isRunning(this.#draft.status)) this.#writer.now();
    else this.#finish(statusUpdate(this, this.#draft.status));
    this.#onSettled();
  }

  async cancel(): Promise<void> {
    if (this.#phase.name === "claiming") this.#phase.next = () => void this.cancel();
    if (this.phase !== "starting" && this.phase !== "working") return;
    // Work that `execute` left running in the background gives no sign of having stopped, so it gets the full time.
    const isDetached = this.#executions.length > 0 && this.running().length === 0;
    const phase: Phase = { name: "canceling", isTold: false };
    this.#enter(phase);
    this.#setTimer(() => this.#finishCanceled(), CANCEL_MILLISECONDS);
    await this.#tellCanceled();
    phase.isTold = !isDetached;
    this.#onSettled();
  }

  /** Fails the task and stops the executor. */
  interrupt(reason: Interruption): void {
    if (this.#phase.name === "claiming") this.#phase.next = () => this.interrupt(reason);
    this.#fail(reason.message);
    this.#abort(reason);
  }

  // From the executor.

  join(execution: Execution): void {
    if (!this.#executions.includes(execution)) this.#executions.push(execution);
  }

  receive(report: Report, from: Execution): void {
    if (report.kind === "published") this.#onEvent(report.event);
    else if (report.kind === "returned") this.#onSettled();
    else if (report.kind === "threw") this.#onThrow(report.error, from.scope);
    else if (report.kind === "invalid") this.#onInvalid(report.what, report.error);
    else this.#onInvalid("called finished() before the task reached a final or paused state");
  }

  #onEvent(event: AgentExecutionEvent): void {
    if (!this.#isOpen) return;
    if (this.phase !== "canceling") this.#timer?.refresh();
    if (event.kind === "message") this.#onMessage(event.data);
    else if (event.kind === "task") this.#onTask(event.data);
    else if (!this.#hasTask) this.#onInvalid("published an update before its Task");
    else {
      this.#begin();
      if (event.kind === "statusUpdate") this.#onStatus(event.data);
      else {
        this.#draft.applyArtifact(event.data);
        this.#show({ $case: "artifactUpdate", value: event.data });
        this.#writer.soon();
      }
    }
  }

  #onTask(task: Task): void {
    // Executors often begin a follow-up by publishing the paused task again. That is not a new pause.
    const status = isSameStatus(task.status, this.plan.paused?.task.status) ? undefined : task.status;
    const isNew = !this.#hasTask;
    if (isNew) this.#create(task);
    else this.#merge(task);
    // A stream outlasts AUTH_REQUIRED, so it must have begun before that status ends the turn.
    if (awaitsAuth(status) && this.plan.sender?.subscriber) this.#begin();
    if (status && !(isNew && isRunning(status))) this.#onStatus(statusUpdate(this, status));
    if (this.#isOpen) this.#begin();
  }

  /** Starts a new task from the executor's Task event, but for a status that ends the turn. */
  #create(task: Task): void {
    const { history: sent, status: submitted } = this.plan.task;
    const hasMessage = task.history.some(({ messageId }) => messageId === sent[0]?.messageId);
    const history = hasMessage ? task.history : [...sent, ...task.history];
    const status = task.status && isRunning(task.status) ? task.status : submitted;
    this.#draft = new TaskDraft({ ...task, history, status });
    this.#writer.now();
  }

  /** A stream has one Task event, so a later one goes out as the updates that it amounts to. */
  #merge(task: Task): void {
    const before = this.#draft.snapshot();
    this.#draft.applyTask(task);
    for (const update of changesBetween(before, this.#draft.snapshot())) this.#show(update);
    this.#writer.soon();
  }

  #onStatus(update: TaskStatusUpdateEvent): void {
    if (isRunning(update.status)) {
      this.#draft.applyStatus(update);
      this.#show({ $case: "statusUpdate", value: update });
      this.#writer.soon();
    } else if (this.phase === "canceling" && isPaused(update.status)) this.#finishCanceled();
    else this.#finish(update);
  }

  #onMessage(message: Message): void {
    if (!this.#hasTask) this.#end({ message });
    else if (this.phase === "canceling") this.#finish(statusUpdate(this, { ...canceledStatus(this), message }));
    else {
      // A reply that leaves the status alone keeps the task paused. After work, it is the result.
      const pause = this.#draft.status === this.plan.task.status ? this.plan.paused?.task.status : undefined;
      const status = { state: pause?.state ?? TaskState.TASK_STATE_COMPLETED, message, timestamp: timestampNow() };
      this.#finish(statusUpdate(this, status), { message });
    }
  }

  /** A call has returned. */
  #onSettled(): void {
    if (!this.#isOpen || this.running().length > 0) return;
    if (this.#phase.name === "canceling") {
      if (this.#phase.isTold) this.#finishCanceled();
    } else if (!this.#timer) {
      const { silenceSeconds } = this.#settings;
      const what = `returned, and then did not end the task within ${silenceSeconds} s (limits.silenceSeconds)`;
      this.#setTimer(() => this.#onInvalid(what), silenceSeconds * 1000);
    }
  }

  #onThrow(error: unknown, scope: Scope): void {
    if (this.phase === "canceling") this.#onSettled();
    else if (this.phase === "starting" && (isProtocolError(error) || isStorageOutage(error))) this.#refuse(error);
    else if (this.#isOpen || !scope.signal.aborted) {
      this.plan.scope.log.error({ err: error, taskId: this.id }, "The executor threw.");
      this.#fail(isStorageOutage(error) ? "Storage was unavailable." : "The agent failed with an internal error.");
    }
  }

  /** The executor broke the protocol. */
  #onInvalid(what: string, error?: unknown): void {
    if (!this.#isOpen) return;
    const cause = `The agent ${what}.`;
    if (this.phase !== "canceling") this.plan.scope.log.error({ err: error, taskId: this.id }, cause);
    if (this.#hasTask) this.#fail(cause);
    else this.#refuse(new InvalidAgentResponseError(cause));
    this.#abort(new Interruption("abandoned", cause));
  }

  // From the store.

  snapshot(): Task {
    return this.#draft.snapshot();
  }

  onStored(task: Task): void {
    const phase = this.#phase;
    if (phase.name === "claiming") {
      this.#enter({ name: "starting" });
      this.#show({ $case: "statusUpdate", value: statusUpdate(task, task.status) });
      phase.next();
    }
    this.plan.sender?.release();
    if (phase.name !== "storing" || task.status !== phase.update.status) return;
    if (task.status !== phase.shown.status) this.#show({ $case: "statusUpdate", value: phase.update });
    this.#end({ ...phase.end, task });
  }

  onSuperseded(task: Task): void {
    const phase = this.#phase;
    if (phase.name === "storing" && isPaused(phase.update.status) && this.#wasAnswered(task)) {
      // The pause was stored, and only the reply to that write was lost.
      this.onStored(this.snapshot());
      return;
    }
    // A task that was cut short is stored without the newest chunks, which are not taken back from callers.
    const wasCutShort = phase.name !== "claiming" && ["canceled", "failed"].includes(outcomeOf(task.status) ?? "");
    for (const update of changesBetween(this.view(), task)) {
      if (!wasCutShort || update.$case === "statusUpdate") this.#show(update);
    }
    if (phase.name === "claiming") {
      this.#end({ task, error: new UnsupportedOperationError(`Task ${task.id} is no longer waiting for input.`) });
    } else if (phase.name === "storing") {
      // A store without write ids reports our own last write in this way, if its reply was lost.
      this.#end(isSameStatus(task.status, phase.update.status) ? { ...phase.end, task } : { task });
    } else {
      this.#end({ task });
      if (phase.name === "canceling") return;
      if (task.status?.state === TaskState.TASK_STATE_CANCELED) void this.#tellCanceled();
      else this.#abort(new Interruption("abandoned", "Another process has ended the task."));
    }
  }

  /** Fencing: any reader may now fail the task, so the executor must stop. A last status may still be stored. */
  onLeaseLapsed(): void {
    if (!this.#isOpen) return;
    const cause = "The task's lease lapsed, because its process was blocked or could not reach storage.";
    this.plan.scope.log.error({ taskId: this.id }, cause);
    this.interrupt(new Interruption("abandoned", cause));
  }

  onTooLarge(error: TaskTooLarge): void {
    const phase = this.#phase;
    const { task, scope } = this.plan;
    if (phase.name === "claiming") this.#end({ task: phase.paused, error: messageTooLarge(error) });
    else if (phase.name === "storing" && phase.wasTooLarge) this.#giveUp(error, false);
    else {
      scope.log.error({ taskId: this.id }, error.message);
      this.#draft = new TaskDraft(task);
      this.#finish(failure(this, error.message, scope), {}, true);
      this.#abort(new Interruption("abandoned", error.message));
    }
  }

  onDeleted(): void {
    this.#giveUp(new Error("The task was deleted while it ran."), false);
  }

  onUnstorable(error: unknown): void {
    this.#giveUp(error, !isPermanent(error));
  }

  #wasAnswered(stored: Task): boolean {
    return hasMessageBesides(stored, [...this.plan.task.history, ...this.snapshot().history]);
  }

  // Moves between phases.

  /** To `working`. A sender that does not wait for the end gets the task as it is now. */
  #begin(): void {
    const { key, sender, paused } = this.plan;
    if (this.phase === "starting") this.#enter({ name: "working" });
    if (!sender?.wantsEarlyAnswer) return;
    sender.answerEarly(this.#draft.snapshot());
    if (sender.subscriber) this.#settings.subscribers.add(key, sender.subscriber);
    if (paused) sender.release();
  }

  /** To `storing`. */
  #finish(update: TaskStatusUpdateEvent, end: TurnEnd = {}, wasTooLarge = false): void {
    this.#enter({ name: "storing", update, shown: this.#draft.snapshot(), end, wasTooLarge });
    this.#draft.applyStatus(update);
    this.#writer.now();
  }

  #finishCanceled(): void {
    this.#finish(statusUpdate(this, canceledStatus(this)));
  }

  #fail(cause: string): void {
    if (this.phase === "canceling") this.#finishCanceled();
    else if (this.#isOpen) this.#finish(failure(this, cause, this.plan.scope));
  }

  /** The message was not accepted, so a paused task is put back as it was. */
  #refuse(error: unknown): void {
    const before = this.plan.paused?.task;
    if (before) {
      this.#draft = new TaskDraft({ ...before, status: this.#draft.status });
      this.#finish(statusUpdate(before, before.status), { error });
    } else this.#end({ error });
  }

  /** To `ended`, with nothing stored. The task is failed by its next reader, once its lease has lapsed. */
  #giveUp(cause: unknown, isOutage: boolean): void {
    const { key, scope } = this.plan;
    scope.log.error({ err: cause, taskId: this.id }, "The task could not be stored.");
    const error = new StorageFailure(this.id, scope, isOutage);
    for (const subscriber of this.#settings.subscribers.of(key)) subscriber.end(error);
    this.#end({ error });
    this.#abort(new Interruption("abandoned", "The task could not be stored."));
  }

  /** To `ended`. */
  #end(end: TurnEnd): void {
    this.#enter({ name: "ended", end });
    this.#writer.stop();
    this.#onEnd(end);
    this.plan.sender?.settle(end.message ?? end.task, end.error);
  }

  #enter(phase: Phase): void {
    this.#phase = phase;
    if (!this.#isOpen) clearTimeout(this.#timer);
    for (const wake of this.#waiters?.splice(0) ?? []) wake();
  }

  #phaseChange(): Promise<void> {
    this.#waiters ??= [];
    return new Promise((resolve) => this.#waiters?.push(resolve));
  }

  #setTimer(expire: () => void, milliseconds: number): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(expire, milliseconds);
  }

  // To callers and the executor.

  #show(update: Update): void {
    this.#settings.subscribers.send(this.plan.key, update);
  }

  /** Both ways of telling an executor: ours is the signal, and the SDK's is `cancelTask`. */
  async #tellCanceled(): Promise<void> {
    const { bus, scope } = this.#executions.at(-1) ?? new Execution(this, this.plan.scope);
    this.#abort(new Interruption("canceled", "The task was canceled."));
    try {
      await scope.run(() => this.#settings.executor.cancelTask(this.id, bus));
    } catch (error) {
      scope.log.warn({ err: error }, "The executor's cancelTask failed. The task is canceled all the same.");
    }
  }

  #abort(reason: Interruption): void {
    for (const { scope } of this.#executions) scope.run(() => scope.abort(reason));
  }
}

/** The update with which the host fails a task. The correlation id leads to the details, which are in the log. */
export function failure(task: TaskIds, cause: string, scope: Scope): TaskStatusUpdateEvent {
  const text = `${cause} Correlation id: ${scope.ids.correlationId ?? ""}`;
  return statusUpdate(task, hostStatus(task, TaskState.TASK_STATE_FAILED, text));
}

/** The refusal of a message with which its task would not fit the store. */
export function messageTooLarge(error: TaskTooLarge): Error {
  return new RequestMalformedError(`The message is too large. ${error.message}`);
}
