import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Task } from "@a2a-js/sdk";
import type { ServerCallContext } from "@a2a-js/sdk/server";
import type { Scope } from "../../../host/context.js";
import {
  isPermanent,
  type TaskRecord,
  TaskTooLarge,
  type VersionedTaskStore,
  WriteConflict,
} from "../stores/versioned.js";
import { isRunning } from "../task/states.js";

export interface WriterSettings {
  versioned: VersionedTaskStore;
  leaseSeconds: number;
  retrySeconds: number;
}

/** The task that a writer starts from, and whose it is. */
export interface WritePlan {
  context: ServerCallContext;
  scope: Scope;
  /** The task as the turn starts, with the caller's message in its history. */
  task: Task;
  /** The paused task that the turn continues. A new task has none. */
  paused?: { task: Task; version: string } | undefined;
}

/** The turn that a writer stores. */
export interface Written {
  snapshot(): Task;
  onStored(task: Task): void;
  /** Someone else has written the task. */
  onSuperseded(task: Task): void;
  /** No write has got through for a whole lease. */
  onLeaseLapsed(): void;
  onTooLarge(error: TaskTooLarge): void;
  onDeleted(): void;
  /** A write that a caller is waiting for has failed for good. */
  onUnstorable(error: unknown): void;
}

type Job = "write" | "awaited write";

const FIRST_BATCH_MILLISECONDS = 250;
/** The longest wait of a batch, and the time between looks for a remote cancel. */
const BEAT_MILLISECONDS = 2000;
/** Node fires a longer timer at once. */
const LONGEST_TIMER = 2 ** 31 - 1;

/** Stores one turn, with one write in flight at a time. It also keeps the lease and notices other writers. */
export class TaskWriter {
  readonly #settings: WriterSettings;
  readonly #plan: WritePlan;
  readonly #turn: Written;
  /** Starts the id of each write, so that one whose reply was lost is recognised later. */
  readonly #writerId = randomUUID();
  #writes = 0;
  #version: string | undefined;
  #leasedAt: number | undefined;
  #due: Job | "nothing" = "nothing";
  #busy = false;
  #looking = false;
  #stopped = false;
  #batchDelay = FIRST_BATCH_MILLISECONDS;
  #batch: NodeJS.Timeout | undefined;
  #beat: NodeJS.Timeout | undefined;
  #deadline: NodeJS.Timeout | undefined;
  #leaseEnd: NodeJS.Timeout | undefined;
  #lastError: unknown;

  constructor(settings: WriterSettings, plan: WritePlan, turn: Written) {
    this.#settings = settings;
    this.#turn = turn;
    this.#plan = plan;
    this.#version = plan.paused?.version;
  }

  /** Stores the task at once, and gives up after the retry time. Events published in the same tick share the write. */
  now(): void {
    this.#deadline ??= setTimeout(() => {
      this.#turn.onUnstorable(this.#lastError ?? new Error("The task store did not answer."));
    }, this.#settings.retrySeconds * 1000);
    this.#want("awaited write");
  }

  /** Stores the task with the next batch. The batches of a long stream grow further apart. */
  soon(): void {
    if (this.#due === "awaited write" || this.#stopped) return;
    this.#batch ??= setTimeout(() => {
      this.#batchDelay = Math.min(this.#batchDelay * 2, BEAT_MILLISECONDS);
      this.#want("write");
    }, this.#batchDelay);
  }

  stop(): void {
    this.#stopped = true;
    clearTimeout(this.#batch);
    clearTimeout(this.#beat);
    clearTimeout(this.#deadline);
    clearTimeout(this.#leaseEnd);
  }

  #want(due: Job): void {
    if (this.#due !== "awaited write") this.#due = due;
    if (this.#busy) return;
    this.#busy = true;
    // An event can be published from anywhere, but the write needs the call id of the turn's own request.
    void this.#plan.scope.run(() => this.#work());
  }

  async #work(): Promise<void> {
    // Lets the executor publish the rest of this tick's events.
    await undefined;
    for (let failures = 0; this.#due !== "nothing" && !this.#stopped; ) {
      const due = this.#due;
      this.#due = "nothing";
      try {
        await this.#write(due);
      } catch (error) {
        if (this.#recover(error, due)) await sleep(Math.min(25 * 2 ** failures++, 1000));
      }
    }
    this.#busy = false;
    this.#keepBeat();
  }

  async #write(due: Job): Promise<void> {
    clearTimeout(this.#batch);
    this.#batch = undefined;
    const task = this.#turn.snapshot();
    const leaseSeconds = isRunning(task.status) ? this.#settings.leaseSeconds : undefined;
    const terms = { replaces: this.#version, writeId: `${this.#writerId}.${++this.#writes}`, leaseSeconds };
    const startedAt = performance.now();
    // The first write may be stored, and its lease begin, though its reply never comes.
    if (leaseSeconds !== undefined && !this.#leaseEnd) this.#watchLease(startedAt);
    try {
      this.#version = await this.#settings.versioned.write(task, this.#plan.context, terms);
    } catch (error) {
      if (!(error instanceof WriteConflict)) throw error;
      const record = await this.#read();
      if (!this.#adopt(record)) return;
      if (record.writeId !== terms.writeId) return this.#want(due);
    }
    if (this.#stopped) return;
    this.#leasedAt = leaseSeconds === undefined ? undefined : startedAt;
    if (leaseSeconds !== undefined) this.#watchLease(startedAt);
    if (this.#due !== "awaited write") {
      clearTimeout(this.#deadline);
      this.#deadline = undefined;
    }
    this.#turn.onStored(task);
  }

  /** Looks for a remote cancel. No write waits for this, and only a write's conflict can end the turn. */
  async #look(): Promise<void> {
    this.#keepBeat();
    if (this.#looking || this.#busy) return;
    this.#looking = true;
    const version = this.#version;
    try {
      const record = await this.#plan.scope.run(() => this.#read());
      if (version === this.#version && record?.version !== version) this.#want("write");
    } catch (error) {
      this.#plan.scope.log.warn({ err: error }, "The task could not be read, so a cancel may be noticed late.");
    }
    this.#looking = false;
  }

  #read(): Promise<TaskRecord | undefined> {
    return this.#settings.versioned.read(this.#plan.task.id, this.#plan.context);
  }

  /** Goes on from a version that we did not expect, if it is ours. Otherwise the turn is over. */
  #adopt(record: TaskRecord | undefined): record is TaskRecord {
    if (this.#stopped) return false;
    // A save by a host that knows no leases drops ours, and nobody else would ever end it.
    const isOrphan = this.#leasedAt !== undefined && record?.lease === "none" && isRunning(record.task.status);
    if (record && (isOrphan || record.writeId?.startsWith(this.#writerId))) {
      this.#version = record.version;
      return true;
    }
    if (record) this.#turn.onSuperseded(record.task);
    else this.#turn.onDeleted();
    return false;
  }

  /** Returns whether to pause before going on. */
  #recover(error: unknown, due: Job): boolean {
    if (this.#stopped) return false;
    this.#lastError = error;
    if (error instanceof TaskTooLarge) this.#turn.onTooLarge(error);
    else if (due === "awaited write" && isPermanent(error)) this.#turn.onUnstorable(error);
    else {
      this.#plan.scope.log.warn({ err: error }, "The task store failed. Trying again.");
      if (due === "write") this.soon();
      if (due === "awaited write") this.#want(due);
      return due === "awaited write";
    }
    return false;
  }

  /** The store counts a lease from a later moment than the write's start, so no reader finds it lapsed before we do. */
  #watchLease(startedAt: number): void {
    if (!this.#settings.versioned.shared) return;
    clearTimeout(this.#leaseEnd);
    const left = startedAt + this.#settings.leaseSeconds * 1000 - performance.now();
    this.#leaseEnd = setTimeout(() => this.#turn.onLeaseLapsed(), Math.min(Math.max(left, 0), LONGEST_TIMER));
  }

  #keepBeat(): void {
    if (this.#stopped || !this.#settings.versioned.shared || this.#leasedAt === undefined) return;
    const renewalAt = this.#leasedAt + (this.#settings.leaseSeconds * 1000) / 3;
    const wait = Math.min(BEAT_MILLISECONDS, Math.max(renewalAt - performance.now(), FIRST_BATCH_MILLISECONDS));
    clearTimeout(this.#beat);
    // A write notices other writers as a look does, so a waiting batch goes in its place.
    this.#beat = setTimeout(() => {
      if (this.#batch || performance.now() >= renewalAt) this.#want("write");
      else void this.#look();
    }, wait);
  }
}
