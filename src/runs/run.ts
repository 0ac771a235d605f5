import type { Interruption } from "../host/errors.js";
import type { End, Entry, Question, Shapes, Start, TurnEnd, TurnStart } from "./entries.js";
import type { LogName, Page } from "./log.js";

/** What others may ask of a run's worker. */
export interface RunWorker<T extends Shapes> {
  readonly turn: Turn<T>;
  readonly phase: "starting" | "working" | "ending" | "done";
  readonly isOpen: boolean;
  stop(reason: Interruption): void;
  callerLeft(): void;
  readAhead(): Promise<boolean>;
}

/** The part of a run between a caller's message and the next question or the end. */
export class Turn<T extends Shapes> {
  readonly run: Run<T>;
  readonly start: TurnStart<T>;
  readonly index: number;
  /** Where its entries begin in the run's. */
  readonly from: number;
  /** Its output so far, without what a takeover has withdrawn. The array grows while the turn runs. */
  outputs: T["output"][] = [];
  end: TurnEnd<T> | undefined;
  /** Set while the process that received the turn's request works on it. */
  local: T["local"] | undefined;
  /** The exception behind a failure that this process met. */
  cause: unknown;
  /** Its end is that storage failed, so no other reader will find that end. */
  isUnstored = false;
  /** It is unstored, though its log holds an end. A later reader will find that end, or its record's. */
  isUnsettled = false;
  /** Others may take the lease of its record as lapsed, however young the turn is. */
  mayHaveLapsed = false;

  constructor(run: Run<T>, start: TurnStart<T>) {
    this.run = run;
    this.start = start;
    this.index = run.turns.length;
    this.from = run.entries.length;
  }

  get previous(): Turn<T> | undefined {
    return this.index > 0 ? this.run.turns[this.index - 1] : undefined;
  }

  get entries(): Entry<T>[] {
    return this.run.entries.slice(this.from, this.run.turns[this.index + 1]?.from);
  }

  /** Whether it goes on when a caller who waits for it leaves. Such a turn has a log from its start. */
  get outlivesCaller(): boolean {
    return this.run.start.durable || this.start.keyDigest !== undefined || this.start.answers !== undefined;
  }

  /** Takes in one of its entries. */
  apply(entry: Entry<T>): void {
    if (entry.type === "output") this.outputs.push(entry.value);
    else if (entry.type === "takeover") this.outputs = [];
    else if (entry.type === "question" || entry.type === "end") this.end ??= entry;
  }
}

/** One input and all that follows from it: the state of a log as a function of its entries, with no I/O. */
export class Run<T extends Shapes> implements LogName {
  readonly address: string;
  readonly start: Start;
  readonly turns: Turn<T>[] = [];
  /** A worker's entries are here before they are stored. A rollback replaces the array. */
  entries: Entry<T>[] = [];
  /** How many of the entries are stored, and in how many pages. */
  storedEntries = 0;
  pages = 0;
  /** How many entries the latest rollback kept. */
  keptEntries = 0;
  /** Whether the last page was older than its lease when it was last read. */
  hasLapsed = false;
  end: End<T> | undefined;
  isDeleted = false;
  /** Why the outcome that followers are waiting for has not been stored yet. */
  outage: unknown;
  /** Set while this process works on the run. */
  worker: RunWorker<T> | undefined;
  #waiting: (() => void)[] = [];
  #isWaking = false;

  constructor(address: string, start: Start) {
    this.address = address;
    this.start = start;
  }

  get runId(): string {
    return this.start.runId;
  }

  get lastTurn(): Turn<T> {
    return this.turns.at(-1) as Turn<T>;
  }

  get phase(): "running" | "paused" | "ended" {
    if (this.end || this.isDeleted) return "ended";
    return this.lastTurn.end ? "paused" : "running";
  }

  /** The question that is open. */
  get question(): Question<T> | undefined {
    return this.phase === "paused" ? (this.lastTurn.end as Question<T>) : undefined;
  }

  get isCanceled(): boolean {
    const last = this.entries.at(-1);
    return last?.type === "deleted" ? last.isCanceled : this.end?.outcome === "canceled";
  }

  /** The id of the question that was open when the run was ended. */
  get canceledQuestion(): string | undefined {
    const last = this.entries.at(-1);
    if (last?.type === "deleted") return last.question;
    const { end } = this.lastTurn;
    return this.end && end?.type === "question" ? end.id : undefined;
  }

  get conversation(): string | undefined {
    return this.turns.find(({ start }) => start.conversation)?.start.conversation;
  }

  /** How many workers in a row have gone without a word since the run last made progress. */
  get crashes(): number {
    const progress = this.entries.findLastIndex(({ type }) => type === "step" || type === "turn");
    return this.entries.slice(progress).filter((entry) => entry.type === "takeover" && entry.afterCrash).length;
  }

  apply(entry: Entry<T>): void {
    if (this.isDeleted) return;
    if (entry.type === "turn") this.turns.push(new Turn(this, entry));
    else if (entry.type === "deleted") this.isDeleted = true;
    else this.turns.at(-1)?.apply(entry);
    if (entry.type === "end") this.end = entry;
    this.entries.push(entry);
    if (entry.type === "output") this.#wakeSoon();
    else this.wake();
  }

  /** Takes in a stored page, unless another reader of this process was first. */
  applyPage(number: number, { entries }: Page<T>): void {
    if (number !== this.pages) return;
    for (const entry of entries) this.apply(entry);
    this.pages++;
    this.storedEntries = this.entries.length;
    this.hasLapsed = false;
  }

  /** Forgets the steps and output that a worker could not store. */
  rollBack(): void {
    this.keptEntries = this.storedEntries;
    this.entries = this.entries.slice(0, this.storedEntries);
    const { lastTurn } = this;
    lastTurn.outputs = [];
    for (const entry of lastTurn.entries) lastTurn.apply(entry);
    this.wake();
  }

  /** Resolves at the next change, or after a time. */
  changed(milliseconds?: number): Promise<void> {
    return new Promise((resolve) => {
      if (milliseconds === undefined) return void this.#waiting.push(resolve);
      const wake = () => {
        clearTimeout(timer);
        this.#waiting = this.#waiting.filter((other) => other !== wake);
        resolve();
      };
      const timer = setTimeout(wake, milliseconds);
      this.#waiting.push(wake);
    });
  }

  wake(): void {
    if (this.#waiting.length > 0) for (const wake of this.#waiting.splice(0)) wake();
  }

  /** A burst of output reaches followers as one batch. */
  #wakeSoon(): void {
    if (this.#isWaking || this.#waiting.length === 0) return;
    this.#isWaking = true;
    setImmediate(() => {
      this.#isWaking = false;
      this.wake();
    });
  }
}
