import {
  type Message,
  type Task,
  type TaskArtifactUpdateEvent,
  TaskState,
  type TaskStatusUpdateEvent,
} from "@a2a-js/sdk";
import { UnsupportedOperationError } from "@a2a-js/sdk/errors";
import { Interruption } from "../../../host/errors.js";
import type { ActiveRun } from "../../../host/lifecycle/workload.js";
import { StorageFailure } from "../rpc/errors.js";
import type { TaskTooLarge } from "../stores/versioned.js";
import { changesBetween, hasMessageBesides, type Update } from "../task/changes.js";
import { TaskDraft } from "../task/draft.js";
import { awaitsAuth, isPaused, isRunning, isSameStatus, outcomeOf, statusUpdate } from "../task/states.js";
import type { LiveTasks } from "./live.js";
import type { Supervisor } from "./supervisor.js";
import type { TurnPlan } from "./turn.js";
import { TaskWriter, type Written } from "./writer.js";

/** How a turn ended: what it left in the store, and what its sender gets in place of that. */
export interface TurnEnd {
  task?: Task | undefined;
  message?: Message | undefined;
  error?: unknown;
}

/**
 * Takes a turn's changes to the store and to callers. Chunks go out at once and are stored in batches. A new task's
 * id and the turn's last status are stored first, and only then shown.
 */
export class Publisher implements Written {
  run: ActiveRun | undefined;
  readonly #live: LiveTasks;
  readonly #plan: TurnPlan;
  readonly #supervisor: Supervisor;
  readonly #writer: TaskWriter;
  #draft: TaskDraft;
  #onClaimed: (() => void) | undefined;
  /** The last update while it is being stored, and the task as callers see it until then. */
  #final: { update: TaskStatusUpdateEvent; shown: Task; end: TurnEnd } | undefined;
  #wasTooLarge = false;
  #end: TurnEnd | undefined;
  #onEnd: ((end: TurnEnd) => void)[] | undefined;

  constructor(live: LiveTasks, plan: TurnPlan, supervisor: Supervisor) {
    this.#live = live;
    this.#plan = plan;
    this.#supervisor = supervisor;
    this.#draft = new TaskDraft(plan.task, live.style.compact);
    this.#writer = new TaskWriter(live, plan, this);
  }

  get isOpen(): boolean {
    return !this.#final && !this.#end;
  }

  get endedAwaitingAuth(): boolean {
    return awaitsAuth(this.#end ? this.#end.task?.status : this.#final?.update.status);
  }

  /** The task as a caller may see it. An answer is no part of it until its claim is stored. */
  view(): Task {
    if (this.#onClaimed && this.#plan.paused) return this.#plan.paused.task;
    return this.#final?.shown ?? this.#draft.snapshot();
  }

  async ended(): Promise<TurnEnd> {
    this.#onEnd ??= [];
    return this.#end ?? new Promise((resolve) => this.#onEnd?.push(resolve));
  }

  /** Takes a paused task for this turn. Of several claims, the store lets one through. */
  claim(onClaimed: () => void): void {
    this.#onClaimed = onClaimed;
    this.#writer.now();
  }

  /** Stores what late events did to a paused task: they set it going again, or only added to it. */
  resume(): void {
    if (!this.isOpen) return;
    if (isRunning(this.#draft.status)) this.#writer.now();
    else this.finish(statusUpdate(this.#plan.task, this.#draft.status));
  }

  /** Starts a new task from the executor's Task event. A status that ends the turn is left for `finish`. */
  create(task: Task): void {
    const { history: sent, status: submitted } = this.#plan.task;
    const hasMessage = task.history.some(({ messageId }) => messageId === sent[0]?.messageId);
    const history = hasMessage ? task.history : [...sent, ...task.history];
    const status = task.status && isRunning(task.status) ? task.status : submitted;
    this.#draft = new TaskDraft({ ...task, history, status }, this.#live.style.compact);
    this.#writer.now();
  }

  /** A stream has one Task event, so a later one goes out as the updates that it amounts to. */
  addTask(task: Task): void {
    const before = this.#draft.snapshot();
    this.#draft.applyTask(task);
    for (const update of changesBetween(before, this.#draft.snapshot())) this.#send(update);
    this.#writer.soon();
  }

  addStatus(value: TaskStatusUpdateEvent): void {
    this.#draft.applyStatus(value);
    this.#send({ $case: "statusUpdate", value });
    this.#writer.soon();
  }

  addArtifact(value: TaskArtifactUpdateEvent): void {
    this.#draft.applyArtifact(value);
    this.#send({ $case: "artifactUpdate", value });
    this.#writer.soon();
  }

  /** Gives the task as it is now to a sender that does not wait for the end. */
  greet(): void {
    const { key, sender, paused } = this.#plan;
    if (!sender || sender.blocks) return;
    sender.greet(this.#draft.snapshot());
    if (sender.subscriber) this.#live.subscribers.add(key, sender.subscriber);
    if (paused) sender.release();
  }

  finish(update: TaskStatusUpdateEvent, end: TurnEnd = {}): void {
    this.#final = { update, shown: this.#draft.snapshot(), end };
    this.#draft.applyStatus(update);
    this.#supervisor.stop();
    this.#writer.now();
  }

  /** Ends the turn with a Message and no task. */
  reply(message: Message): void {
    this.#close({ message });
  }

  /** The message was not accepted, so a paused task is put back as it was. */
  refuse(error: unknown): void {
    const before = this.#plan.paused?.task;
    if (before) {
      this.#draft = new TaskDraft({ ...before, status: this.#draft.status });
      this.finish(statusUpdate(before, before.status), { error });
    } else this.#close({ error });
  }

  snapshot(): Task {
    return this.#draft.snapshot();
  }

  onStored(task: Task): void {
    const onClaimed = this.#onClaimed;
    this.#onClaimed = undefined;
    if (onClaimed && this.isOpen && !this.#supervisor.canceling) {
      this.#send({ $case: "statusUpdate", value: statusUpdate(task, task.status) });
      onClaimed();
    }
    this.#plan.sender?.release();
    const final = this.#final;
    if (!final || task.status !== final.update.status) return;
    if (task.status !== final.shown.status) this.#send({ $case: "statusUpdate", value: final.update });
    this.#close({ ...final.end, task });
  }

  onSuperseded(task: Task): void {
    if (this.#pauseWasAnswered(task)) {
      this.onStored(this.snapshot());
      return;
    }
    const wasWorking = this.isOpen && !this.#onClaimed;
    // A task that was cut short is stored without the newest chunks, which are not taken back from callers.
    const wasCutShort = !this.#onClaimed && ["canceled", "failed"].includes(outcomeOf(task.status) ?? "");
    for (const update of changesBetween(this.view(), task)) {
      if (!wasCutShort || update.$case === "statusUpdate") this.#send(update);
    }
    // A store without write ids reports our own last write in this way, if its reply was lost.
    if (isSameStatus(task.status, this.#final?.update.status)) this.#close({ ...this.#final?.end, task });
    else if (!this.#onClaimed) this.#close({ task });
    else this.#close({ task, error: new UnsupportedOperationError(`Task ${task.id} is no longer waiting for input.`) });
    if (!wasWorking) return;
    if (task.status?.state === TaskState.TASK_STATE_CANCELED) void this.#supervisor.tellCanceled();
    else this.#supervisor.abort(new Interruption("abandoned", "Another process has ended the task."));
  }

  onTooLarge(error: TaskTooLarge): void {
    if (this.#wasTooLarge) {
      this.onUnstorable(error);
      return;
    }
    this.#wasTooLarge = true;
    const { task, scope } = this.#plan;
    scope.log.error({ taskId: task.id }, error.message);
    this.#draft = new TaskDraft(task);
    this.finish(statusUpdate(task, this.#live.failedStatus(task, error.message, scope)));
    this.#supervisor.abort(new Interruption("abandoned", error.message));
  }

  onUnstorable(error: unknown): void {
    const { key, task, scope } = this.#plan;
    scope.log.error({ err: error, taskId: task.id }, "The task could not be stored.");
    const failure = new StorageFailure(task.id, scope);
    for (const subscriber of this.#live.subscribers.of(key)) subscriber.end(failure);
    this.#close({ error: failure });
    this.#supervisor.abort(new Interruption("abandoned", "The task could not be stored."));
  }

  /** Then the pause was stored, and only the reply to that write was lost. */
  #pauseWasAnswered(stored: Task): boolean {
    if (this.#onClaimed || !isPaused(this.#final?.update.status)) return false;
    return hasMessageBesides(stored, [...this.#plan.task.history, ...this.snapshot().history]);
  }

  #send(update: Update): void {
    this.#live.subscribers.send(this.#plan.key, update);
  }

  #close(end: TurnEnd): void {
    this.#end = end;
    this.#writer.stop();
    this.#supervisor.stop();
    this.#live.remove(this.#plan.key, end.task);
    this.#plan.sender?.settle(end.message ?? end.task, end.error);
    this.run?.end(end.error ? "failed" : (outcomeOf(end.task?.status) ?? "completed"));
    for (const listener of this.#onEnd ?? []) listener(end);
  }
}
