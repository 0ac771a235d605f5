/** The services' time. It sets `updated_at`, the `Date` header and when items expire. */
export class Clock {
  #aheadMilliseconds = 0;

  /** Whole seconds since 1970. */
  get seconds(): number {
    return Math.floor((Date.now() + this.#aheadMilliseconds) / 1000);
  }

  /** Moves the clock forward, or back if `seconds` is negative. It keeps running from there. */
  advance(seconds: number): void {
    this.#aheadMilliseconds += seconds * 1000;
  }
}
