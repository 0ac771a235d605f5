import type { BufferClaim } from "./buffers.js";
import type { Delivery } from "./delivery.js";

const CATCH_UP_MILLISECONDS = 1000;

/**
 * The queue between a run and one of its subscribers. The run never waits for the subscriber: one that is over
 * `limits.subscriberBytes` and too slow to catch up is dropped. It closes when the caller leaves.
 */
export class Feed<T> implements AsyncIterableIterator<T> {
  readonly #delivery: Delivery;
  readonly #limit: number;
  readonly #buffers: BufferClaim;
  #items: { value: T; bytes: number }[] = [];
  #next = 0;
  #bytes = 0;
  #end: { error?: unknown } | undefined;
  #wake: (() => void) | undefined;
  #watch: NodeJS.Timeout | undefined;

  constructor(delivery: Delivery, limit: number, buffers: BufferClaim) {
    this.#buffers = buffers;
    this.#delivery = delivery;
    this.#limit = limit;
    delivery.onClose(() => void this.return());
  }

  /** False once nothing more will be accepted. */
  get open(): boolean {
    return this.#end === undefined;
  }

  push(value: T, bytes: number): void {
    if (this.#end) return;
    this.#items.push({ value, bytes });
    this.#bytes += bytes;
    this.#buffers.add(bytes);
    // The first look comes after this burst, which no reader could have kept up with.
    if (this.#bytes > this.#limit) this.#watch ??= setTimeout(() => this.#observe());
    this.#wake?.();
  }

  /** Takes all of a source as fast as that gives it, and then ends. */
  fill(source: AsyncIterable<T>, weigh: (value: T) => number): this {
    const pump = async () => {
      for await (const value of source) this.push(value, weigh(value));
    };
    pump().then(
      () => this.end(),
      (error) => this.end(error),
    );
    return this;
  }

  /** The reader gets what is waiting, and then the end or the error. */
  end(error?: unknown): void {
    this.#end ??= { error };
    this.#wake?.();
  }

  async next(): Promise<IteratorResult<T, undefined>> {
    while (this.#next === this.#items.length) {
      if (this.#end?.error) throw this.#end.error;
      if (this.#end) return { done: true, value: undefined };
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
      });
      this.#wake = undefined;
    }
    const { value, bytes } = this.#items[this.#next++] as { value: T; bytes: number };
    this.#bytes -= bytes;
    this.#buffers.add(-bytes);
    // Shifting one at a time would be quadratic.
    if (this.#next * 2 >= this.#items.length) {
      this.#items = this.#items.slice(this.#next);
      this.#next = 0;
    }
    return { done: false, value };
  }

  async return(): Promise<IteratorResult<T, undefined>> {
    clearTimeout(this.#watch);
    this.#buffers.add(-this.#bytes);
    this.#items = [];
    this.#next = this.#bytes = 0;
    this.end();
    return { done: true, value: undefined };
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  #observe(): void {
    this.#watch = undefined;
    const bytes = this.#bytes;
    if (bytes <= this.#limit) return;
    const stalled = this.#delivery.stalledMilliseconds;
    this.#watch = setTimeout(() => {
      // When a run makes output faster than the host can encode it, the subscriber is not to blame.
      const isSlow = this.#delivery.stalledMilliseconds - stalled > CATCH_UP_MILLISECONDS / 2;
      if (!isSlow || this.#bytes < bytes) this.#observe();
      else this.#delivery.drop(`over ${this.#limit} bytes were waiting for it (limits.subscriberBytes)`);
    }, CATCH_UP_MILLISECONDS);
  }
}
