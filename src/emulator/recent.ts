/** A map that forgets the entries that were set longest ago, once it is over its size. */
export class Recent<K, V> extends Map<K, V> {
  readonly #limit: number;

  constructor(limit: number) {
    super();
    this.#limit = limit;
  }

  override set(key: K, value: V): this {
    this.delete(key);
    super.set(key, value);
    if (this.size > this.#limit) this.delete(this.keys().next().value as K);
    return this;
  }
}

/** Adds to a list that keeps only its latest items. */
export function keepLatest<T>(list: T[], item: T, limit: number): void {
  if (list.push(item) > limit) list.shift();
}

/** At most `length` characters, in a string of its own: a slice would keep the whole text in memory. */
export function shorten(text: string, length: number): string {
  return text.length > length ? `${Buffer.from(text.slice(0, length)).toString()}…` : text;
}
