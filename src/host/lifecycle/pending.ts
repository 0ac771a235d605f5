/** A thing's place among the pending ones. */
export interface Ticket<T> {
  readonly item: T;
  index: number;
}

/** A set of things in progress that can be waited for. Each call adds some, and a `Set` would take far longer. */
export class Pending<T> {
  readonly #tickets: Ticket<T>[] = [];
  #waiting: (() => void)[] = [];

  get size(): number {
    return this.#tickets.length;
  }

  add(item: T): Ticket<T> {
    const ticket = { item, index: this.size };
    this.#tickets.push(ticket);
    return ticket;
  }

  /** Returns whether the item was still in progress. */
  delete(ticket: Ticket<T>): boolean {
    if (this.#tickets[ticket.index] !== ticket) return false;
    const last = this.#tickets.pop() as Ticket<T>;
    last.index = ticket.index;
    if (last !== ticket) this.#tickets[last.index] = last;
    if (this.size === 0 && this.#waiting.length > 0) for (const wake of this.#waiting.splice(0)) wake();
    return true;
  }

  list(): T[] {
    return this.#tickets.map(({ item }) => item);
  }

  /** Resolves once nothing is in progress. */
  async empty(): Promise<void> {
    if (this.size > 0) await new Promise<void>((resolve) => this.#waiting.push(resolve));
  }
}
