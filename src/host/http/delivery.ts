import type { Socket } from "node:net";
import type { Scope } from "../context.js";
import { Interruption } from "../errors.js";

/** The way of one response to its caller. It closes once: complete, left by the caller, or cut off by the host. */
export class Delivery {
  readonly scope: Scope;
  closed = false;
  /** Whether the body's source threw. */
  failed = false;
  /** Since when a streamed body has waited for a caller that is not reading. */
  stalledSince: number | undefined;
  #earlierStalls = 0;
  /** Cuts the response off when there is no socket to close, as with `host.fetch`. */
  cut: ((reason: Error) => void) | undefined;
  /** Set as the delivery closes, if the end of the response has to wait for something. */
  hold: Promise<void> | undefined;
  readonly #socket: Socket | undefined;
  readonly #listeners: (() => void)[] = [];

  constructor(scope: Scope, socket: Socket | undefined) {
    this.scope = scope;
    this.#socket = socket;
  }

  /** How long the body has waited for its caller in all. */
  get stalledMilliseconds(): number {
    return this.#earlierStalls + (this.stalledSince === undefined ? 0 : performance.now() - this.stalledSince);
  }

  /** The caller is ready for more. */
  resume(): void {
    this.#earlierStalls = this.stalledMilliseconds;
    this.stalledSince = undefined;
  }

  onClose(listener: () => void): void {
    if (this.closed) listener();
    else this.#listeners.push(listener);
  }

  complete(): void {
    if (this.closed) return;
    this.closed = true;
    for (const listener of this.#listeners.splice(0)) listener();
  }

  callerLeft(): void {
    if (!this.closed) this.#abort(new Interruption("caller_left", "The caller closed the connection."));
  }

  /** The body's source threw. What was sent still arrives, but the response does not end as a whole one would. */
  fail(error: unknown): void {
    if (this.closed) return;
    this.failed = true;
    this.scope.log.error({ err: error }, "The response failed after it had begun.");
    if (this.#socket) this.#socket.destroySoon();
    else this.cut?.(new Error("The response failed after it had begun."));
    this.complete();
  }

  drop(why: string): void {
    if (this.closed) return;
    const reason = new Interruption("caller_left", `The connection was dropped: ${why}.`);
    this.scope.log.warn(reason.message);
    if (this.#socket) this.#socket.destroy();
    else this.cut?.(reason);
    this.#abort(reason);
  }

  #abort(reason: Interruption): void {
    this.scope.run(() => this.scope.abort(reason));
    this.complete();
  }
}
