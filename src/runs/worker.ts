// The one writer of a running turn. It holds the lease, stores entries in batches and commits the end.
import { StorageError } from "../foundry/storage-error.js";
import type { Hold } from "../foundry/task-records.js";
import { currentScope, type Scope } from "../host/context.js";
import { HostError, Interruption } from "../host/errors.js";
import type { ActiveRun } from "../host/lifecycle/workload.js";
import { flushLog } from "../host/log/logger.js";
import type { HostServices } from "../host/protocol.js";
import { finishesWithin } from "../host/time.js";
import type { StoredSpan, TurnTrace } from "../telemetry/turn-trace.js";
import type { Contests } from "./contests.js";
import type { Attempt, Driver, Ending } from "./driver.js";
import {
  type End,
  type Entry,
  endOf,
  endsAttempt,
  endsTurn,
  outcomeOf,
  type Question,
  type Shapes,
  type Step,
  type TurnEnd,
} from "./entries.js";
import { failureOf, RunError } from "./errors.js";
import { type Logs, newPage, type Page } from "./log.js";
import { asStorageFailure, isPermanent, retrying, within } from "./retrying.js";
import type { Run, RunWorker, Turn } from "./run.js";
import { endTurnSpan, openTurnSpan } from "./tracing.js";

const FIRST_BATCH_MILLISECONDS = 250;
/** The longest wait of a batch of output, and the time between looks for a remote cancel. */
const LOOK_MILLISECONDS = 2000;
/** For a write after the lease or the shutdown deadline has passed. */
const LAST_TRY_MILLISECONDS = 2000;
/** How long code that was told to stop still counts as running, so that shutdown waits for its `finally` blocks. */
const WIND_DOWN_MILLISECONDS = 1000;
/** Each piece of output takes memory of its own, so past this many it counts towards the limit. */
const FREE_OUTPUTS = 100_000;
const BYTES_PER_OUTPUT = 32;

/** Who may come back for a turn, and so when it needs its log and whether it goes on without its caller. */
export interface TurnTerms {
  /**
   * `when needed` waits for a question, or for the first lease to run out. `record only` is for a turn whose record
   * would lead nobody to its log. `never` writes nothing at all.
   */
  log: "at once" | "when needed" | "record only" | "never";
  /** Nobody is waiting for it. */
  isBackground?: boolean;
  outlivesCaller?: boolean;
  /** Whether another process can cancel it while it has no log. */
  isCancelable?: boolean;
  /** Its caller learns its id only with its end, and its record is in a store of the host's own. */
  mayDeferStart?: boolean;
}

/** What a worker needs from the engine. */
export interface WorkerServices<T extends Shapes> {
  host: HostServices;
  driver: Driver<T>;
  logs: Logs<T>;
  contests: Contests<T>;
  /** Keeps the sandbox awake, and has a durable run resumed after a crash. */
  hold(run: Run<T>): Hold | undefined;
  /** Runs before a turn's first page is written. */
  beforeLog(turn: Turn<T>): Promise<void>;
  /** Makes this the open question of the run's conversation, and gives the question for the caller. */
  claimConversation(run: Run<T>, question: Question<T>): Promise<Question<T>>;
  /** Storage no longer takes the call id of a durable run. */
  noteExpiredCall(run: Run<T>): Promise<void>;
  /** The worker has let go of the run. If `isInDoubt`, what this process holds of it may differ from its log. */
  released(run: Run<T>, isInDoubt: boolean): void;
}

/** Another process has written the page that the worker was about to write. */
class Fenced extends Error {
  readonly by: Page;

  constructor(by: Page) {
    super("Another process has ended the run, or taken it over.");
    this.by = by;
  }
}

export class Worker<T extends Shapes> implements Attempt<T>, RunWorker<T> {
  phase: RunWorker<T>["phase"] = "starting";
  turn: Turn<T>;
  readonly scope: Scope;
  trace: TurnTrace | undefined;
  readonly #services: WorkerServices<T>;
  readonly #terms: TurnTerms;
  readonly #activeRun: ActiveRun;
  /** By the wall clock, which goes on while a sandbox is suspended. */
  readonly #createdAt = Date.now();
  #hold: Hold | undefined;
  /** Whether another process has set out to end the turn's record. One look is enough: a later one finds the log. */
  #isContested: boolean | undefined;
  /** An interruption that came while the turn was starting. */
  #earlyStop: Interruption | undefined;
  #wantsLog = false;
  #outputBytes: number;
  #outputs = 0;
  /** When the last confirmed write began, by `performance.now()`. */
  #leasedAt = performance.now();
  #shutdownAt = Number.POSITIVE_INFINITY;
  /** The latest write. One that failed fails all that follow. */
  #writing: Promise<void> | undefined;
  /** A write that has not begun, and so will take along whatever is added meanwhile. */
  #queued: Promise<void> | undefined;
  #batchDelay = FIRST_BATCH_MILLISECONDS;
  #batch: NodeJS.Timeout | undefined;
  #beat: NodeJS.Timeout | undefined;
  #isLooking = false;
  /** Others can read this in the log, while the run shows an end only once its record and its audit are done. */
  #storedEnd: TurnEnd<T> | undefined;
  #executing: Promise<void> | undefined;

  /** Throws when the host is full. */
  constructor(services: WorkerServices<T>, turn: Turn<T>, scope: Scope, terms: TurnTerms) {
    this.#activeRun = services.host.runs.begin(services.driver.protocol, (reason) => this.stop(reason));
    this.#services = services;
    this.#terms = terms;
    this.turn = turn;
    this.scope = scope;
    // The shutdown deadline can pass while a request is still waiting for storage.
    const reason = services.host.stopping.aborted ? currentScope().signal.reason : undefined;
    if (reason?.code === "shutdown") this.#earlyStop = reason;
    const before = turn.previous?.end;
    this.#outputBytes = before?.type === "question" ? before.outputBytes : 0;
  }

  get isOpen(): boolean {
    return this.phase === "working";
  }

  get isStored(): boolean {
    return this.#terms.log !== "never";
  }

  get mayDeferStart(): boolean {
    return this.isStored && this.#terms.mayDeferStart === true;
  }

  get #run(): Run<T> {
    return this.turn.run;
  }

  get #isDurable(): boolean {
    return this.#run.start.durable && this.#run.pages > 0;
  }

  get #leaseMilliseconds(): number {
    return this.#services.driver.leaseSeconds * 1000;
  }

  get #hasLog(): boolean {
    return this.#run.pages > 0 || this.#writing !== undefined;
  }

  /** Whether the lease of the turn's record may have lapsed. It allows for half, to be safe. */
  get #isLate(): boolean {
    return this.turn.mayHaveLapsed || Date.now() - this.#createdAt > this.#leaseMilliseconds / 2;
  }

  /** Gives the span's ids, for the entry that begins this attempt. */
  openSpan({ isResumed }: { isResumed: boolean }): StoredSpan | undefined {
    this.trace = openTurnSpan(this.#services, this.turn, this.scope, isResumed);
    return this.trace?.stored;
  }

  /** Call this before the turn's first page is written, so that no stored run lacks the record that resumes it. */
  async prepare(): Promise<void> {
    if (this.#terms.isBackground || this.#run.start.durable) this.#hold = this.#services.hold(this.#run);
    await this.#hold?.stored;
    this.#leasedAt = performance.now();
  }

  /** A write that fails may have been applied, so a durable run keeps the record by which it is found again. */
  async awaitFirstPage(write: Promise<boolean>): Promise<boolean> {
    try {
      const isOwn = await write;
      if (isOwn && this.#isLate) this.#isContested = await this.#services.contests.has(this.turn);
      return isOwn;
    } catch (error) {
      void this.#hold?.[this.#run.start.durable ? "handBack" : "release"]();
      this.#hold = undefined;
      throw error;
    }
  }

  /** The turn was not accepted, so nothing runs. */
  dismiss(): void {
    this.phase = "done";
    void this.#hold?.release();
    this.#activeRun.end("rejected");
  }

  work(turn: Turn<T>): void {
    this.turn = turn;
    this.phase = "working";
    if (this.#isContested) this.#interrupt(lostEnd());
    else if (this.#earlyStop) this.stop(this.#earlyStop);
    if (!this.isOpen) return;
    const hasLease = this.#run.pages > 0 || (this.#services.driver.projection && this.isStored);
    this.scope.run(() => {
      const interval = Math.min(LOOK_MILLISECONDS, this.#leaseMilliseconds / 4);
      if (hasLease) this.#beat = setInterval(() => this.#onBeat(), interval).unref();
      this.#executing = this.#services.driver.execute(this).then((ending) => this.#onReturned(ending));
    });
  }

  count(bytes: number): boolean {
    this.#outputBytes += bytes;
    const { outputBytes } = this.#services.host.limits;
    if (this.#outputBytes <= outputBytes) return true;
    const message = `The agent's output is over the limit of ${outputBytes} bytes (limits.outputBytes).`;
    if (this.isOpen) this.scope.log.error(message);
    this.#interrupt(endOf("failed", failureOf(new RunError("OUTPUT_TOO_LARGE", message))));
    return false;
  }

  emit(value: T["output"], bytes: number, step?: string): void {
    if (!this.isOpen || !this.count(++this.#outputs > FREE_OUTPUTS ? bytes + BYTES_PER_OUTPUT : bytes)) return;
    this.#run.apply({ type: "output", value, step });
    if (!this.#hasLog) return;
    this.#batch ??= setTimeout(() => {
      this.#batchDelay = Math.min(this.#batchDelay * 2, LOOK_MILLISECONDS);
      this.#flush();
    }, this.#batchDelay);
  }

  async record(step: Step): Promise<void> {
    if (this.isOpen) this.#run.apply(step);
    if (this.isOpen && this.#hasLog) await this.#flush();
    this.#throwUnlessOpen();
  }

  confirmLease(): Promise<void> | undefined {
    this.#throwUnlessOpen();
    if (!this.#beat || performance.now() < this.#leasedAt + this.#leaseMilliseconds) return undefined;
    // The process was blocked or frozen. A write that succeeds shows that nobody has taken the run meanwhile.
    return Promise.all([this.#flush(), this.#check()]).then(() => this.#throwUnlessOpen());
  }

  requireLog(): void {
    this.#wantsLog = true;
  }

  /** Ends the turn from outside. At shutdown a durable run is handed back instead. */
  stop(reason: Interruption): void {
    if (reason.code === "shutdown") this.#shutdownAt = performance.now();
    if (this.phase === "starting") this.#earlyStop ??= reason;
    else if (reason.code !== "shutdown") this.#interrupt(endOf("canceled"), reason);
    else if (this.#isDurable) this.#end(() => this.#handBack(), reason);
    else this.#interrupt(endOf("failed", failureOf(new HostError("shutting_down", reason.message))), reason);
  }

  /** Tells whether the log shows that this worker's part is over. If another process wrote that, the worker stops. */
  async readAhead(): Promise<boolean> {
    if (this.#storedEnd) return true;
    if (!this.#hasLog) return false;
    const { logs } = this.#services;
    const { pages } = this.#run;
    let page = await logs.page(this.#run, pages);
    // One that only goes on is the worker's own, whose reply is still on its way. Another can already follow it.
    if (page && !page.entries.some(endsAttempt)) page = await logs.page(this.#run, pages + 1);
    if (!page?.entries.some(endsAttempt)) return false;
    await this.#flush();
    return true;
  }

  callerLeft(): void {
    const { outlivesCaller, isBackground } = this.#terms;
    if (!outlivesCaller && !isBackground)
      this.stop(new Interruption("caller_left", "The caller closed the connection."));
    else if (this.isOpen) this.#hold ??= this.#services.hold(this.#run);
  }

  #throwUnlessOpen(): void {
    if (!this.isOpen) throw this.scope.signal.reason ?? new Error("The turn has ended.");
  }

  #onReturned({ stops, ...ending }: Ending<T>): void {
    const end = { ...ending, at: Date.now() };
    const finish = () => this.#finish(end.type === "question" ? { ...end, outputBytes: this.#outputBytes } : end);
    this.#end(finish, stops ? new Interruption("abandoned", stops) : undefined);
  }

  #interrupt(end: End<T>, reason: Interruption = reasonFor(end)): void {
    // A turn with nothing to store would else be over before the code that stops it has begun to wait.
    this.#end(() => Promise.resolve(end).then((end) => this.#finish(end)), reason);
  }

  /** Whatever comes first decides how the turn ends. */
  #end(settle: () => Promise<void>, reason?: Interruption): void {
    if (!this.isOpen) return;
    this.phase = "ending";
    clearInterval(this.#beat);
    clearTimeout(this.#batch);
    this.scope.run(() => {
      if (reason) this.scope.abort(reason);
      void settle();
    });
  }

  async #finish(decided: TurnEnd<T>): Promise<void> {
    const needsLog = decided.type === "question" || this.#hasLog || this.#wantsLog;
    let end = decided;
    try {
      if (this.isStored && (needsLog || this.#services.driver.projection)) end = await this.#commit(decided, needsLog);
    } catch (error) {
      return this.#giveUp(error);
    }
    void this.#announce(end, false);
  }

  /** Stores the end, and gives the one that counts. */
  async #commit(decided: TurnEnd<T>, needsLog: boolean): Promise<TurnEnd<T>> {
    const { driver, host } = this.#services;
    driver.ending?.(this.turn, decided);
    // The log's next batch leaves before the host's own files or PostgreSQL could take a write.
    if (!this.mayDeferStart || host.config.hosted) flushLog();
    if (!needsLog) {
      try {
        return (await this.#publish(decided)) ?? decided;
      } catch (error) {
        if (this.#terms.log === "record only") throw error;
        this.scope.log.warn({ err: error }, "The outcome could not be stored in its usual place, so it goes to a log.");
      }
    }
    const end = decided.type === "question" ? await this.#claimConversation(decided) : decided;
    await this.#write(end);
    const winner = await this.#publish(end).catch((error) => this.#onUnpublished(end, error));
    // Others may have read the outcome from the log, and a record that was deleted since holds no other.
    if (winner?.lacksRecord && end.type === "end") return end;
    if (winner) this.#isContested = true;
    // The question has been overruled, so it must not take an answer.
    if (winner && end.type === "question") await this.#write(winner);
    return winner ?? end;
  }

  async #claimConversation(question: Question<T>): Promise<TurnEnd<T>> {
    if (!this.#run.conversation) return question;
    // The conversation must never name a run that cannot be read.
    if (this.#run.pages === 0) await this.#write();
    // Its next message answers a question without a look at the record, which may have been failed before this log.
    if (this.#terms.log !== "at once" && (await this.#findContest())) return lostEnd();
    try {
      return await this.#persist(() => this.#services.claimConversation(this.#run, question));
    } catch (error) {
      // Shutdown ends the wait for another run's question. A durable run is then handed back, and asks again.
      const isStopped = error instanceof HostError && error.code === "shutting_down" && !this.#isDurable;
      if (error instanceof RunError || isStopped) return endOf("failed", failureOf(error));
      throw error;
    }
  }

  async #findContest(): Promise<boolean> {
    this.#isContested ??= await this.#persist(() => this.#services.contests.has(this.turn));
    return this.#isContested;
  }

  #publish(end: TurnEnd<T>): Promise<End<T> | undefined> {
    const { driver, host } = this.#services;
    if (!driver.projection) return Promise.resolve(undefined);
    return within(driver.projection.publish(this.turn, end), host.limits.writeRetrySeconds * 1000);
  }

  /** The log has the outcome, so the caller waits for the record only if another process may be ending that. */
  async #onUnpublished(end: TurnEnd<T>, error: unknown): Promise<End<T> | undefined> {
    const { host } = this.#services;
    if (await this.#findContest()) return this.#persist(() => this.#publish(end));
    this.scope.log.warn({ err: error }, "The outcome is stored, but its copy for the protocol is not yet.");
    const deadline = performance.now() + host.limits.writeRetrySeconds * 1000;
    const until = () => (host.stopping.aborted ? 0 : deadline);
    if (!isPermanent(error)) void host.runs.waitFor(retrying(() => this.#publish(end), until).catch(() => {}));
    return undefined;
  }

  /** The turn cannot be stored, or is no longer this worker's. */
  async #giveUp(error: unknown): Promise<void> {
    const run = this.#run;
    if (error instanceof Fenced) {
      run.rollBack();
      const [first] = error.by.entries;
      // A tombstone has taken the place of the cancel that came before it. Any other end is gone with the run.
      if (first?.type === "deleted" && first.isCanceled) run.apply({ ...endOf("canceled"), isCutOff: true });
      run.applyPage(run.pages, error.by as Page<T>);
      return this.#close("release", run.end?.outcome ?? "failed", run.isDeleted);
    }
    this.scope.log.error({ err: error }, "The run could not be stored, so it stops.");
    if (!this.#isDurable || this.#storedEnd) {
      this.turn.cause = error;
      this.turn.isUnstored = true;
      this.turn.isUnsettled = this.#storedEnd !== undefined;
      return this.#announce(endOf("failed", failureOf(asStorageFailure(error))), true);
    }
    const isCallExpired = error instanceof StorageError && error.status === 403;
    if (isCallExpired) await this.#services.noteExpiredCall(run);
    // Its followers go on by reading the log.
    run.rollBack();
    this.#close(isCallExpired ? "release" : "handBack", "failed", false);
  }

  async #handBack(): Promise<void> {
    try {
      await this.#write({ type: "hand_back" });
    } catch (error) {
      return this.#giveUp(error);
    }
    this.#run.apply({ type: "hand_back" });
    this.#close("handBack", "paused", false);
  }

  async #announce(end: TurnEnd<T>, isInDoubt: boolean): Promise<void> {
    // An unsettled turn has not failed. Its end is the log's, unless another may win, and then it is unknown.
    const known = this.turn.isUnsettled ? !this.#isContested && this.#storedEnd : end;
    const telling = known && this.#services.driver.ended?.(this.turn, known);
    if (telling) await telling;
    const isOverruled = this.#run.pages > 0 && end.type === "end" && end.isCutOff === true;
    this.#run.apply(end);
    this.#close("release", outcomeOf(end), isInDoubt || isOverruled);
  }

  #close(hold: keyof Omit<Hold, "stored">, outcome: End["outcome"], isInDoubt: boolean): void {
    this.phase = "done";
    if (this.trace) endTurnSpan(this.#services, this.turn, this.trace);
    this.turn.local = this.#run.outage = undefined;
    this.#services.released(this.#run, isInDoubt);
    void this.#hold?.[hold]();
    if (!this.scope.isAborted) this.#activeRun.end(outcome);
    else void finishesWithin(this.#executing, WIND_DOWN_MILLISECONDS).then(() => this.#activeRun.end(outcome));
  }

  #onBeat(): void {
    const isRenewalDue = performance.now() - this.#leasedAt > this.#leaseMilliseconds / 4;
    if (isRenewalDue) this.#flush();
    if (this.#isLooking || !(this.#hasLog || this.#terms.isCancelable)) return;
    this.#isLooking = true;
    // A write notices other writers too, so the log is read only when none is coming.
    const looking = this.#services.driver.projection || isRenewalDue || this.#batch ? this.#check() : this.readAhead();
    void looking
      .catch((error) => {
        // A refusal will meet the next write too, which then stops the run.
        if (isPermanent(error) && this.#hasLog) this.#flush();
        else this.scope.log.warn({ err: error }, "The run could not be read, so a cancel may be noticed late.");
      })
      .finally(() => {
        this.#isLooking = false;
      });
  }

  async #check(): Promise<void> {
    const end = await this.#services.driver.projection?.check(this.turn);
    if (end) this.#interrupt(end);
  }

  /** Stores all that is new, or just renews the lease. If that fails, the turn stops. It never rejects. */
  #flush(): Promise<void> | undefined {
    if (!this.isOpen) return undefined;
    return this.#write().catch((error) => {
      const reason = error instanceof Fenced ? reasonIn(error.by) : new Interruption("abandoned", LEASE_LOST);
      this.#end(() => this.#giveUp(error), reason);
    });
  }

  /** Writes one page at a time. `last` is stored without being shown. */
  #write(last?: Entry<T>): Promise<void> {
    if (this.#queued && !last) return this.#queued;
    // Output can come from anywhere, but the write needs the call id of the turn's own request.
    const write = (this.#writing ?? Promise.resolve()).then(() => this.scope.run(() => this.#writePage(last)));
    this.#writing = this.#queued = write;
    return write;
  }

  async #writePage(last: Entry<T> | undefined): Promise<void> {
    const { logs, driver, beforeLog } = this.#services;
    const run = this.#run;
    clearTimeout(this.#batch);
    this.#queued = this.#batch = undefined;
    const entries = run.entries.slice(run.storedEntries);
    const page = newPage(last ? [...entries, last] : entries, driver.leaseSeconds);
    const startedAt = performance.now();
    if (run.pages === 0) await this.#persist(() => beforeLog(this.turn));
    const stored = await this.#persist(() => logs.create(run, run.pages, page));
    if (stored !== page) throw new Fenced(stored);
    run.pages++;
    run.storedEntries += page.entries.length;
    run.outage = undefined;
    if (last && endsTurn(last)) this.#storedEnd = last;
    this.#leasedAt = startedAt;
  }

  /** Tries until the lease is over. A caller who waits for the outcome hears of an outage sooner. */
  #persist<Result>(operation: () => Promise<Result>): Promise<Result> {
    const now = performance.now();
    const patience = now + this.#services.host.limits.writeRetrySeconds * 1000;
    const leaseEnd = this.#leasedAt + this.#leaseMilliseconds;
    const isLast = this.phase === "ending";
    let deadline = leaseEnd > now + 100 ? leaseEnd : now + LAST_TRY_MILLISECONDS;
    if (isLast && this.#run.pages === 0) deadline = patience;
    return retrying(
      operation,
      () => Math.min(deadline, this.#shutdownAt + LAST_TRY_MILLISECONDS),
      (error) => {
        if (!isLast || performance.now() < patience) return;
        this.#run.outage = error;
        this.#run.wake();
      },
    );
  }
}

const LEASE_LOST = "The run could not be stored, so another process may have taken it.";

function lostEnd(): End<never> {
  return endOf("failed", failureOf(new RunError("WORKER_LOST")));
}

function reasonFor({ outcome, error }: End): Interruption {
  if (outcome === "canceled") return new Interruption("canceled", "The run was canceled.");
  return new Interruption("abandoned", error?.message ?? "Another process has ended the run.");
}

function reasonIn({ entries }: Page): Interruption {
  const end = entries.find((entry) => entry.type === "end");
  return end ? reasonFor(end) : new Interruption("abandoned", "Another process has taken over or deleted the run.");
}
