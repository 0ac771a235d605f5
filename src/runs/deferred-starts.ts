// A turn's start is stored so that others can find the turn while it runs. If nobody has its id yet, that can wait a
// moment. The turn then runs beside the write, and one that has ended by then is stored in one write instead of two.
import type { Scope } from "../host/context.js";
import { ShortLivedMap } from "../host/short-lived-map.js";
import type { Projection } from "./driver.js";
import type { End, Shapes, TurnEnd } from "./entries.js";
import type { Turn } from "./run.js";

const DEFER_MILLISECONDS = 5;

interface Deferred<T extends Shapes> {
  turn: Turn<T>;
  scope: Scope;
  timer: NodeJS.Timeout;
  writing?: Promise<void> | undefined;
}

/** A projection whose starts can be deferred. */
export class DeferredStarts<T extends Shapes> implements Projection<T> {
  readonly #projection: Projection<T>;
  /** By run id. Only the first turn of a run can be here. */
  readonly #deferred = new ShortLivedMap<Deferred<T>>();
  /** Whether the latest write worked. Unless it did, a start is stored first, so that no turn runs in vain. */
  #isWorking = false;

  constructor(projection: Projection<T>) {
    this.#projection = projection;
  }

  /** Takes the place of `begin`, unless it gives false. */
  defer(turn: Turn<T>, scope: Scope): boolean {
    if (!this.#isWorking) return false;
    this.#deferred.set(turn.run.runId, {
      turn,
      scope,
      timer: setTimeout(() => this.#tryToStore(turn), DEFER_MILLISECONDS),
    });
    return true;
  }

  contestNameOf(turn: Turn<T>): string | undefined {
    return this.#projection.contestNameOf(turn);
  }

  begin(turn: Turn<T>, end?: End<T>): Promise<void> {
    return this.#watch(this.#projection.begin(turn, end));
  }

  async publish(turn: Turn<T>, end: TurnEnd<T>): Promise<End<T> | undefined> {
    const deferred = this.#deferred.get(turn.run.runId);
    while (deferred?.writing) await deferred.writing.catch(() => {});
    // A question is in the log by now, and so its start has been stored.
    if (!this.#deferred.get(turn.run.runId) || end.type === "question")
      return this.#watch(this.#projection.publish(turn, end));
    await this.store(turn, end);
    return undefined;
  }

  async check(turn: Turn<T>): Promise<End<T> | undefined> {
    await this.store(turn);
    return this.#projection.check(turn);
  }

  /** Stores the turn's start now, if it was deferred. */
  store(turn: Turn<T>, end?: End<T>): Promise<void> | undefined {
    const deferred = this.#deferred.get(turn.run.runId);
    if (!deferred) return undefined;
    clearTimeout(deferred.timer);
    deferred.writing ??= deferred.scope.run(async () => {
      try {
        await this.begin(turn, end);
        this.#deferred.delete(turn.run.runId);
      } finally {
        deferred.writing = undefined;
      }
    });
    return deferred.writing;
  }

  /** Await this before a read, so that it finds every turn that runs in this process. */
  async storeAll(): Promise<void> {
    await Promise.all(this.#deferred.values().map(({ turn }) => this.#tryToStore(turn)));
  }

  forget(turn: Turn<T>): void {
    clearTimeout(this.#deferred.get(turn.run.runId)?.timer);
    this.#deferred.delete(turn.run.runId);
  }

  /** The turn goes on, and fails if its end or its log cannot be stored either. */
  async #tryToStore(turn: Turn<T>): Promise<void> {
    const scope = this.#deferred.get(turn.run.runId)?.scope;
    await this.store(turn)?.catch((err) => scope?.log.warn({ err }, "The start of the turn could not be stored yet."));
  }

  async #watch<Result>(write: Promise<Result>): Promise<Result> {
    try {
      const result = await write;
      this.#isWorking = true;
      return result;
    } catch (error) {
      this.#isWorking = false;
      throw error;
    }
  }
}
