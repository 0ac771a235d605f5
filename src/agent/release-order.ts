/** How long stored outcomes wait for an earlier one that the code has not asked for. After that it counts as changed. */
const PATIENCE_MILLISECONDS = 3000;

interface Outcome {
  release?: (() => void) | undefined;
}

/**
 * Hands outcomes to the code in the log's order, one in each turn of the event loop. Parallel branches then reach their
 * next steps in the same order in every replay, which is what tells two steps of one name apart.
 */
export class ReleaseOrder {
  readonly #outcomes: Outcome[] = [];
  readonly #places = new Map<string, number>();
  /** Set once an outcome was waited for in vain. From then on, one that nobody waits for is passed over. */
  #hasCodeChanged = false;
  #next = 0;
  #waiting = 0;
  #isScheduled = false;
  #timer: NodeJS.Timeout | undefined;

  add(id: string): void {
    this.#places.set(id, this.#outcomes.push({}) - 1);
  }

  /** Resolves when it is the turn of an outcome that was added. */
  wait(id: string): Promise<void> {
    const place = this.#places.get(id) as number;
    if (place < this.#next) return Promise.resolve();
    return new Promise((resolve) => {
      (this.#outcomes[place] as Outcome).release = resolve;
      this.#waiting++;
      this.#schedule();
    });
  }

  #schedule(): void {
    if (this.#isScheduled || this.#waiting === 0) return;
    this.#isScheduled = true;
    setImmediate(() => {
      this.#isScheduled = false;
      this.#releaseNext();
    });
  }

  #releaseNext(): void {
    let outcome = this.#outcomes[this.#next] as Outcome;
    while (!outcome.release && this.#hasCodeChanged) outcome = this.#outcomes[++this.#next] as Outcome;
    const { release } = outcome;
    if (!release) {
      this.#timer ??= setTimeout(() => {
        this.#timer = undefined;
        this.#hasCodeChanged = true;
        this.#schedule();
      }, PATIENCE_MILLISECONDS);
      return;
    }
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#next++;
    this.#waiting--;
    release();
    this.#schedule();
  }
}
