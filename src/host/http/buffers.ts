import { HostError } from "../errors.js";

/** The bytes of bodies and replies that all requests hold in memory, within `limits.bufferedBytes`. */
export class BufferPool {
  readonly #limit: number;
  #total = 0;
  #inSmallClaims = 0;

  constructor(limit: number) {
    this.#limit = limit;
  }

  /** Throws unless a claim can grow so. One that is alone always can, or trying again would never help. */
  check(from: number, to: number): void {
    const others = this.#total - from;
    if (others + to <= this.#limit) return;
    // A busy host always has some small requests, so a claim beside only those counts as alone.
    const smallOthers = this.#inSmallClaims - (this.#isSmall(from) ? from : 0);
    if (others === smallOthers && others <= this.#limit / 4) return;
    // Small requests have a reserve, so that a few large ones cannot shut everybody out.
    if (this.#isSmall(to) && this.#inSmallClaims < this.#limit / 4) return;
    const message = `The agent is at its limit of ${this.#limit} bytes of requests and replies in memory (limits.bufferedBytes). Try again later.`;
    throw new HostError("too_many_bytes", message);
  }

  resize(from: number, to: number): void {
    this.#total += to - from;
    this.#inSmallClaims += (this.#isSmall(to) ? to : 0) - (this.#isSmall(from) ? from : 0);
  }

  #isSmall(bytes: number): boolean {
    return bytes <= this.#limit / 256;
  }
}

/** One request's part of the pool. It counts while the request, or a run that it began, holds it. */
export class BufferClaim {
  readonly #pool: BufferPool;
  #bytes = 0;
  #holders = 0;

  constructor(pool: BufferPool) {
    this.#pool = pool;
  }

  /** Counts the claim until the returned function is called, once. */
  hold(): () => void {
    if (this.#holders++ === 0) this.#pool.resize(0, this.#bytes);
    return () => {
      if (--this.#holders === 0) this.#pool.resize(this.#bytes, 0);
    };
  }

  /** Throws a `HostError` if there is no room for so many more bytes. */
  check(bytes: number): void {
    if (this.#holders > 0) this.#pool.check(this.#bytes, this.#bytes + bytes);
  }

  /** Counts bytes whether or not there is room. A negative number gives them back. */
  add(bytes: number): void {
    if (this.#holders > 0) this.#pool.resize(this.#bytes, this.#bytes + bytes);
    this.#bytes += bytes;
  }

  /** Counts bytes if there is room, and else throws a `HostError`. */
  take(bytes: number): void {
    this.check(bytes);
    this.add(bytes);
  }
}
