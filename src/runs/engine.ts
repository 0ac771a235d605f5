// The runs of one driver: starts their turns, cancels them, and ends or resumes those whose worker has gone.

import { currentScope, Scope } from "../host/context.js";
import { HostError, Interruption } from "../host/errors.js";
import { flushLog } from "../host/log/logger.js";
import type { HostServices } from "../host/protocol.js";
import { randomHex } from "../host/random.js";
import { Contests } from "./contests.js";
import { DeferredStarts } from "./deferred-starts.js";
import type { Driver } from "./driver.js";
import { type End, type Entry, endOf, type Question, type Shapes, type Start, type TurnStart } from "./entries.js";
import { failureOf, RunError } from "./errors.js";
import { Finder, ifGone } from "./finder.js";
import { newPage } from "./log.js";
import { Resumer } from "./resuming.js";
import { asStorageFailure } from "./retrying.js";
import { Run, Turn } from "./run.js";
import { endTurnSpan, openTurnSpan } from "./tracing.js";
import { type TurnTerms, Worker, type WorkerServices } from "./worker.js";

const MOST_CRASHES = 3;
const CONCURRENT_ERASURES = 32;

/** A turn that is about to start. */
export interface NewTurn<T extends Shapes> {
  start: TurnStart<T>;
  local: T["local"];
  terms: TurnTerms;
}

/** What a worker asks of the part that knows conversations and other names of runs. */
export type Naming<T extends Shapes> = Pick<WorkerServices<T>, "beforeLog" | "claimConversation">;

export function newAddress(): string {
  return randomHex();
}

export class Engine<T extends Shapes> extends Finder<T> {
  readonly host: HostServices;
  readonly starts: DeferredStarts<T> | undefined;
  readonly contests: Contests<T>;
  readonly #driver: Driver<T>;
  readonly #services: WorkerServices<T>;
  readonly #resumer: Resumer;

  constructor(host: HostServices, driver: Driver<T>, naming: Naming<T>) {
    super(driver);
    this.host = host;
    this.contests = new Contests(this.logs, driver.projection);
    // Hosted, the first write is also what refuses a caller, so it comes before the turn's code.
    this.starts = driver.projection && !host.config.hosted ? new DeferredStarts(driver.projection) : undefined;
    this.#driver = { ...driver, projection: this.starts ?? driver.projection };
    this.#resumer = new Resumer(host, driver, async (address) => {
      const run = await this.find(address).catch(ifGone);
      if (!run || run.phase === "paused") return "waiting";
      return run.phase === "ended" || run.worker ? "settled" : "elsewhere";
    });
    this.#services = {
      host,
      driver: this.#driver,
      logs: this.logs,
      contests: this.contests,
      ...naming,
      beforeLog: async (turn) => {
        // The log will lead readers to the run, and they must get the worker's own.
        if (turn.run.worker) this.working.set(turn.run.runId, turn.run);
        // Only the protocol's record leads a reader to the log.
        await this.starts?.store(turn);
        await naming.beforeLog(turn);
      },
      hold: (run) => (run.start.durable ? this.#resumer.hold(run) : this.#resumer.keepAwake()),
      noteExpiredCall: (run) => this.#resumer.noteExpiredCall(run, run.pages),
      released: (run, isInDoubt) => {
        run.worker = undefined;
        this.working.delete(run.runId);
        this.starts?.forget(run.lastTurn);
        if (isInDoubt) this.forget(run);
        else if (run.pages > 0) this.remember(run);
      },
    };
  }

  /** Call this once the host listens. */
  start(): void {
    if (this.#driver.durable) this.#resumer.start();
  }

  /** Reads what other processes have added. A run whose worker has gone is resumed here if it is durable, else failed. */
  override async update(run: Run<T>): Promise<void> {
    await this.read(run);
    while (run.phase === "running" && !run.worker) {
      const { pages } = run;
      const isDurable = run.start.durable && this.#driver.durable;
      const wasHandedBack =
        run.entries.at(-1)?.type === "hand_back" || (isDurable && (await this.#resumer.hasExpiredCall(run, pages)));
      if (run.pages !== pages) continue;
      if (!wasHandedBack && !run.hasLapsed) return;
      // Its worker may have gone before it could learn that the turn's record has been ended.
      const canResume = isDurable && !(run.entries.at(-1)?.type === "turn" && (await this.contests.has(run.lastTurn)));
      if (run.pages !== pages || run.worker) continue;
      const resumes = canResume && (wasHandedBack || run.crashes + 1 < MOST_CRASHES);
      if (resumes && this.host.stopping.aborted) return;
      if (await (resumes ? this.#takeOver(run, !wasHandedBack) : this.#failLost(run, canResume))) return;
      await this.read(run);
    }
  }

  /** Starts a run. It gives nothing if the address is taken. */
  async begin(address: string, { start, local, terms }: NewTurn<T>): Promise<Turn<T> | undefined> {
    const run = new Run<T>(address, this.newStart(terms.log === "at once"));
    run.apply(run.start);
    run.apply(start);
    const turn = run.lastTurn;
    turn.local = local;
    const worker = new Worker(this.#services, turn, currentScope().fork(), terms);
    run.worker = worker;
    if (worker.isStored && this.#driver.projection) this.working.set(run.runId, run);
    const store = async () => {
      const page = newPage(run.entries, this.#driver.leaseSeconds);
      const write = this.logs.create(run, 0, page).then((stored) => stored === page);
      if (!(await worker.awaitFirstPage(write))) return false;
      [run.pages, run.storedEntries] = [1, page.entries.length];
      return true;
    };
    try {
      if (!(await this.#enter(worker, terms.log === "at once" ? store : undefined))) return undefined;
    } finally {
      if (worker.phase === "done") this.#services.released(run, true);
      run.wake();
    }
    worker.work(turn);
    return turn;
  }

  /** Gives a paused run its answer. It gives nothing if the log has gone on meanwhile. */
  async resume(run: Run<T>, { start, local, terms }: NewTurn<T>): Promise<Turn<T> | undefined> {
    const { pages } = run;
    const planned = new Turn(run, start);
    planned.local = local;
    const worker = new Worker(this.#services, planned, currentScope().fork(), terms);
    if (!(await this.#enter(worker, () => worker.awaitFirstPage(this.#append(run, pages, start))))) return undefined;
    const turn = run.turns[planned.index] as Turn<T>;
    turn.local = local;
    this.#attach(worker, turn, pages + 1);
    return turn;
  }

  /** Stores a run that is already paused: one that an earlier release or another store holds the question of. */
  async adopt(address: string, start: TurnStart<T>, question: Question<T>): Promise<Run<T>> {
    const page = newPage([this.newStart(true), start, question]);
    return (await this.open(address, await this.logs.create({ address, runId: "" }, 0, page))) as Run<T>;
  }

  /** Ends a running or paused run as canceled, in whichever process it runs. One that has ended stays as it is. */
  async cancel(run: Run<T>): Promise<void> {
    const asker = await this.askerFor(run);
    if (asker?.question && asker.question.id === run.question?.id) await this.cancel(asker);
    while (run.phase !== "ended") {
      const { worker } = run;
      worker?.stop(new Interruption("canceled", "The run was canceled."));
      if (worker) await run.changed();
      else if (!(await this.#end(run, endOf("canceled")))) await this.read(run);
    }
    if (run.lastTurn.isUnstored) throw asStorageFailure(run.lastTurn.cause);
  }

  /** Cancels a run and removes its content. A tombstone stays in each page's place, to fence workers and retries. */
  async erase(run: Run<T>): Promise<void> {
    await this.cancel(run);
    const tombstone = { type: "deleted", question: run.canceledQuestion, isCanceled: run.isCanceled } as const;
    const erasePage = (number: number) => this.logs.overwrite(run, number, tombstone);
    // The first page goes last, because it leads to the others.
    for (let from = 1; from < run.pages; from += CONCURRENT_ERASURES) {
      const length = Math.min(CONCURRENT_ERASURES, run.pages - from);
      await Promise.all(Array.from({ length }, (_, offset) => erasePage(from + offset)));
    }
    if (run.pages > 0) await erasePage(0);
    this.forget(run);
  }

  newStart(canBeDurable: boolean): Start {
    const { version, durable } = this.#driver;
    return { type: "start", runId: newAddress(), version, durable: durable && canBeDurable };
  }

  /** Stores a turn's start: first the protocol's record, then the log. If either refuses it, nothing runs. */
  async #enter(worker: Worker<T>, store: (() => Promise<boolean>) | undefined): Promise<boolean> {
    const { turn } = worker;
    let isAccepted = false;
    try {
      turn.start.span = worker.openSpan({ isResumed: false });
      const isDeferred = !store && worker.mayDeferStart && this.starts?.defer(turn, worker.scope);
      if (worker.isStored && !isDeferred) await this.#driver.projection?.begin(turn);
      if (store) await Promise.all([worker.prepare(), this.#services.beforeLog(turn)]);
      isAccepted = !store || (await store());
      return isAccepted;
    } finally {
      if (!isAccepted) worker.dismiss();
    }
  }

  /** @param pages The log's length with the worker's first page. */
  #attach(worker: Worker<T>, turn: Turn<T>, pages: number): void {
    // A cancel or a takeover can have followed that page before its reply came.
    if (turn.run.pages !== pages) worker.dismiss();
    else {
      const { runId, version: startedBy } = turn.run.start;
      const { version } = this.#driver;
      if (startedBy !== version)
        worker.scope.log.info({ runId, startedBy, version }, "Another version goes on with a run.");
      turn.run.worker = worker;
      this.working.set(runId, turn.run);
      worker.work(turn);
    }
  }

  async #takeOver(run: Run<T>, afterCrash: boolean): Promise<boolean> {
    const { pages, lastTurn: turn } = run;
    await this.host.telemetryReady();
    if (this.host.stopping.aborted) return true;
    const scope = scopeOf(turn);
    let worker: Worker<T>;
    try {
      worker = new Worker(this.#services, turn, scope, { log: "at once", isBackground: true });
    } catch (error) {
      // A full host leaves the run to another, or for later.
      if (error instanceof HostError) return true;
      throw error;
    }
    let isTaken = false;
    try {
      await worker.prepare();
      const span = worker.openSpan({ isResumed: true });
      isTaken = await this.#append(run, pages, { type: "takeover", afterCrash, span });
    } finally {
      if (!isTaken) worker.dismiss();
    }
    if (isTaken) scope.log.info({ runId: run.runId, afterCrash }, "A durable run is being resumed.");
    if (isTaken) this.#attach(worker, turn, pages + 1);
    return isTaken;
  }

  async #failLost(run: Run<T>, keepsCrashing: boolean): Promise<boolean> {
    const repeatedly = `The agent's process stopped ${MOST_CRASHES} times in a row at the same point of this run.`;
    const error = new RunError("WORKER_LOST", keepsCrashing ? repeatedly : undefined);
    const end = await this.#end(run, endOf("failed", failureOf(error)));
    if (!end) return false;
    currentScope().log.warn({ runId: run.runId }, error.message);
    // The lost worker never ended its span, so this one shows the turn and its outcome.
    const trace = openTurnSpan(this.#services, run.lastTurn, scopeOf(run.lastTurn), true);
    if (trace) endTurnSpan(this.#services, run.lastTurn, trace, end);
    return true;
  }

  /**
   * Ends a run that has no worker in this process. A worker elsewhere is fenced by the page. It gives the end that stands,
   * or nothing if the log has gone on meanwhile.
   */
  async #end(run: Run<T>, decided: End<T>): Promise<End<T> | undefined> {
    const turn = run.lastTurn;
    const wasRunning = run.phase === "running";
    const end = { ...decided, isCutOff: wasRunning };
    const scope = scopeOf(turn);
    if (wasRunning) scope.run(() => this.#driver.ending?.(turn, end));
    flushLog();
    if (!(await this.#append(run, run.pages, end))) return undefined;
    return scope.run(async () => {
      const winner = await this.#driver.projection?.publish(turn, end).catch(async (error) => {
        // Another end may stand, so this one is not audited.
        if (await this.contests.has(turn).catch(() => false)) throw error;
        currentScope().log.warn({ err: error }, "The outcome is stored, but its copy for the protocol is not yet.");
      });
      const standing = winner && !winner.lacksRecord ? winner : end;
      if (wasRunning) await this.#driver.ended?.(turn, standing);
      return standing;
    });
  }

  /** Compare-and-swap: adds the entry if the log still has this many pages. */
  async #append(run: Run<T>, pages: number, entry: Entry<T>): Promise<boolean> {
    const page = newPage([entry], this.#driver.leaseSeconds);
    const stored = await this.logs.create(run, pages, page);
    if (!run.worker) run.applyPage(pages, stored);
    return stored === page;
  }
}

/** The current caller, who owns the turn, with the turn's own ids in place of this request's. */
function scopeOf({ start: { correlationId, sessionId } }: { start: TurnStart }): Scope {
  const { host, ids } = currentScope();
  return new Scope(host, { userId: ids.userId, callId: ids.callId, correlationId, sessionId, headers: {} });
}
