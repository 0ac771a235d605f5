import { ShortLivedMap } from "../host/short-lived-map.js";

/** Runs work one piece at a time for each key. A key is forgotten once it has none. */
export class KeyedQueue {
  readonly #latest = new ShortLivedMap<Promise<unknown>>();

  /** Runs `work` once the key's earlier work has settled, or at once if there is none. */
  async run<T>(key: string, work: () => Promise<T>): Promise<T> {
    const result = this.#latest.get(key)?.then(work, work) ?? work();
    this.#latest.set(key, result);
    try {
      return await result;
    } finally {
      if (this.#latest.get(key) === result) this.#latest.delete(key);
    }
  }
}
