/** How much JSON each of a list's three parts may amount to. */
const PART_LENGTH = 80 * 1024;

interface Part<T> {
  items: { item: T; position: number; length: number }[];
  length: number;
}

/** A list that keeps its first items, its latest, and the latest of those that matter. */
export class BoundedList<T> {
  /** How many items have been dropped. */
  dropped = 0;
  readonly #matters: (item: T) => boolean;
  readonly #first: Part<T> = { items: [], length: 0 };
  readonly #latest: Part<T> = { items: [], length: 0 };
  readonly #mattering: Part<T> = { items: [], length: 0 };
  #count = 0;

  constructor(matters: (item: T) => boolean) {
    this.#matters = matters;
  }

  add(item: T): void {
    const { length } = JSON.stringify(item);
    const isEarly = this.#latest.items.length === 0 && this.#first.length + length <= PART_LENGTH;
    const part = isEarly ? this.#first : this.#matters(item) ? this.#mattering : this.#latest;
    part.items.push({ item, position: this.#count++, length });
    part.length += length;
    for (; part.length > PART_LENGTH; this.dropped++) part.length -= part.items.shift()?.length ?? 0;
  }

  /** In the order of their arrival. */
  items(): T[] {
    const all = [this.#first, this.#latest, this.#mattering].flatMap(({ items }) => items);
    return all.sort((a, b) => a.position - b.position).map(({ item }) => item);
  }
}
