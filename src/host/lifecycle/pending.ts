/** A set of things in progress that can be waited for. */
export class Pending<T> {
  readonly #items = new Set<T>();
  #waiting: (() => void)[] = [];

  get size(): number {
    return this.#items.size;
  }

  add(item: T): void {
    this.#items.add(item);
  }

  /** Returns whether the item was still in progress. */
  delete(item: T): boolean {
    const found = this.#items.delete(item);
    if (this.#items.size === 0 && this.#waiting.length > 0) for (const wake of this.#waiting.splice(0)) wake();
    return found;
  }

  list(): T[] {
    return [...this.#items];
  }

  /** Resolves once nothing is in progress. */
  async empty(): Promise<void> {
    if (this.#items.size > 0) await new Promise<void>((resolve) => this.#waiting.push(resolve));
  }
}
