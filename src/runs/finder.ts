// Finds a caller's runs: in this process's memory if they are there, and else in their logs.
import { ShortLivedMap } from "../host/short-lived-map.js";
import type { Driver } from "./driver.js";
import { addressIn, type Shapes } from "./entries.js";
import { RunDeleted, RunError } from "./errors.js";
import { hasExpired, hasLapsed, Logs, type Page, statePages } from "./log.js";
import { Run } from "./run.js";

export abstract class Finder<T extends Shapes> {
  readonly logs: Logs<T>;
  /** The runs with a worker that something stored leads to. By run id, which only the caller's own read can tell. */
  protected readonly working = new ShortLivedMap<Run<T>>();
  /** Runs that are still in memory, so that a follower and a worker share one, and a poll reads only new pages. */
  readonly #recent = new Map<string, WeakRef<Run<T>>>();
  /** Single flight, by run id: a log can be large, so those who read it at the same time share one copy. */
  readonly #loading = new Map<string, Promise<Run<T> | undefined>>();
  readonly #collected = new FinalizationRegistry<string>((runId) => {
    if (!this.#recent.get(runId)?.deref()) this.#recent.delete(runId);
  });

  constructor({ agent, protocol, pages = statePages() }: Driver<T>) {
    this.logs = new Logs(pages, [agent, protocol]);
  }

  /** Brings a run up to date. Every run that is found has been through this. */
  abstract update(run: Run<T>): Promise<void>;

  /**
   * The caller's run at this address, up to date. It throws if the run has expired or was deleted.
   *
   * @param runId From a record that the caller has read. It finds a run of this process that has no log.
   */
  async find(address: string, runId?: string): Promise<Run<T> | undefined> {
    return this.#withLog(await this.#find(address, runId));
  }

  /** As `find`, for a first page that has been read. A link is no run. */
  async open(address: string, first: Page<T>): Promise<Run<T> | undefined> {
    return this.#withLog(await this.#open(address, first));
  }

  /** A run that this process works on can be behind its log, which is what other processes show. */
  async #withLog(run: Run<T> | undefined): Promise<Run<T> | undefined> {
    const worker = run?.worker;
    if (!worker) return run;
    // Until its first page is stored, another process may take its address, and then it is no run at all.
    while (worker.phase === "starting") await run.changed();
    if (await worker.readAhead()) await this.settled(run);
    // The worker may have given up, and then what it held differs from the log.
    return worker.phase === "done" ? this.find(run.address, run.runId) : run;
  }

  /** Another process can have read a turn's end before its worker has heard that it is stored. */
  async settled(run: Run<T> | undefined): Promise<Run<T> | undefined> {
    while (run?.worker?.phase === "ending") {
      if (run.outage) throw run.outage;
      await run.changed();
    }
    return run;
  }

  /** A request that was sent twice shows its twin's question. This gives that twin, and nothing for any other run. */
  async askerFor({ question, address }: Run<T>): Promise<Run<T> | undefined> {
    const asking = question && addressIn(question.id);
    return asking && asking !== address ? this.find(asking).catch(ifGone) : undefined;
  }

  /** Whether a question was canceled, also if its run has been deleted since. `known` may be that run. */
  async wasCanceled(question: string, known: Run<T> | undefined): Promise<boolean> {
    const address = addressIn(question);
    const gone = (error: unknown) => (error instanceof RunDeleted ? error : ifGone(error));
    const run = known?.address === address ? known : await this.find(address).catch(gone);
    return run?.canceledQuestion === question;
  }

  async #find(address: string, runId: string | undefined): Promise<Run<T> | undefined> {
    const working = runId && this.working.get(runId);
    if (working) return working;
    if (!runId) return this.#load(address);
    const shared = this.#loading.get(runId);
    if (!shared) {
      const loading = this.#load(address).finally(() => this.#loading.delete(runId));
      this.#loading.set(runId, loading);
      return loading;
    }
    // That read began before this request, and can fail for a cause of its own, such as its call id.
    const run = await shared.catch(() => undefined);
    if (!run) return this.#load(address);
    await this.update(run);
    return run;
  }

  async #load(address: string): Promise<Run<T> | undefined> {
    const first = await this.logs.first(address);
    return first && this.#open(address, first);
  }

  async #open(address: string, first: Page<T>): Promise<Run<T> | undefined> {
    const [start] = first.entries;
    if (start?.type === "deleted") throw new RunDeleted(start.question);
    if (start?.type !== "start") return undefined;
    if (hasExpired(first)) throw new RunError("RUN_EXPIRED");
    let run = this.working.get(start.runId) ?? this.#recent.get(start.runId)?.deref();
    if (!run) {
      run = this.remember(new Run<T>(address, start));
      run.applyPage(0, first);
    }
    await this.update(run);
    return run;
  }

  /** While the run is running, its last known page is read again, because that page's age is the lease. */
  protected async read(run: Run<T>): Promise<void> {
    if (run.worker || run.phase === "ended" || run.pages === 0) return;
    const from = run.phase === "running" ? run.pages - 1 : run.pages;
    const pages = await this.logs.read(run, from);
    if (run.worker) return;
    for (const [offset, page] of pages.entries()) run.applyPage(from + offset, page);
    const last = pages.at(-1);
    if (last && run.pages === from + pages.length) run.hasLapsed = hasLapsed(last);
  }

  protected remember(run: Run<T>): Run<T> {
    if (this.#recent.get(run.runId)?.deref() === run) return run;
    this.#recent.set(run.runId, new WeakRef(run));
    this.#collected.register(run, run.runId);
    return run;
  }

  protected forget({ runId }: Run<T>): void {
    this.#recent.delete(runId);
  }
}

/** For `catch`: a run that has expired or was deleted counts as missing. */
export function ifGone(error: unknown): undefined {
  if (!(error instanceof RunError)) throw error;
  return undefined;
}
