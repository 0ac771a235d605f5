/** Flushes one thing in the background. Calls that come during a flush share a single one after it. */
export class Flusher {
  readonly #flush: () => unknown;
  #running: Promise<void> | undefined;
  #wanted = false;

  constructor(flush: () => unknown) {
    this.#flush = flush;
  }

  /** Resolves when all that was waiting has been sent or given up. It never rejects. */
  flush(): Promise<void> {
    this.#wanted = true;
    this.#running ??= this.#run();
    return this.#running;
  }

  async #run(): Promise<void> {
    while (this.#wanted) {
      // The response goes first, and what ends along with it gets into the same batch.
      await new Promise((resolve) => setTimeout(resolve));
      this.#wanted = false;
      try {
        await this.#flush();
      } catch {
        // Exporters report their own failures.
      }
    }
    this.#running = undefined;
  }
}

/** The host's own flushers: one for each signal and destination, so that a slow one does not hold back the rest. */
export interface OwnFlushers {
  /** Absent if the application had a tracer provider, or spans go nowhere. */
  spans: Flusher[] | undefined;
  others: Flusher[];
}
