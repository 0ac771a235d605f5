import { ShortLivedMap } from "../short-lived-map.js";

/** A set of things in progress that can be waited for. */
export class Pending<T> {
  readonly #items = new ShortLivedMap<T>();
  #added = 0;
  #waiting: (() => void)[] = [];

  get size(): number {
    return this.#items.size;
  }

  /** Gives the ticket that `delete` takes. */
  add(item: T): number {
    this.#items.set(++this.#added, item);
    return this.#added;
  }

  /** Returns whether the item was still in progress. */
  delete(ticket: number): boolean {
    const found = this.#items.delete(ticket);
    if (this.#items.size === 0 && this.#waiting.length > 0) for (const wake of this.#waiting.splice(0)) wake();
    return found;
  }

  list(): T[] {
    return this.#items.values();
  }

  /** Resolves once nothing is in progress. */
  async empty(): Promise<void> {
    if (this.#items.size > 0) await new Promise<void>((resolve) => this.#waiting.push(resolve));
  }
}
