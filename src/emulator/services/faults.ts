import { createHash } from "node:crypto";
import type { RecordedRequest } from "./request-log.js";

/**
 * Something that goes wrong with a request to a service.
 *
 * @example
 * services.faults.inject({ when: ({ method }) => method === "PUT", loseReply: true });
 */
export interface Fault {
  /** Which requests it hits. Default: any. */
  when?: (request: RecordedRequest) => boolean;
  /** How many requests it hits; `Infinity` is until it is removed. Default: 1. */
  times?: number;
  /** Holds the request for this long before it is handled. */
  delayMs?: number;
  /** Answers with this status instead of handling the request. */
  status?: number;
  /** The `Retry-After` header that goes with `status`. */
  retryAfterSeconds?: number;
  /** Cuts the connection instead of answering. Without `status`, the request has been applied. */
  loseReply?: boolean;
  /** Awaited before the request is handled, to stage a race. */
  before?: () => unknown;
  /** Awaited after the request is handled and before its reply is sent or lost. */
  after?: () => unknown;
}

const RANDOM_FAULTS: Fault[] = [
  { status: 429 },
  { status: 500 },
  { status: 503 },
  { loseReply: true },
  { delayMs: 50 },
];

/** The faults that a service is told to have. */
export class Faults {
  /** Added to every request. */
  latencyMs = 0;
  /** How many requests a fault has hit. */
  hits = 0;
  readonly #planned = new Set<{ fault: Fault; left: number }>();
  #draw: (() => Fault | undefined) | undefined;

  /** Plans a fault, and returns a function that removes it. A request gets the first planned fault that fits it. */
  inject(fault: Fault): () => void {
    const entry = { fault, left: fault.times ?? 1 };
    if (entry.left > 0) this.#planned.add(entry);
    return () => void this.#planned.delete(entry);
  }

  /**
   * Gives a share of the requests (`rate`, from 0 to 1) one of `faults`: by default a 429, a 500, a 503, a lost reply
   * or a delay. The same seed gives the same sequence.
   */
  random({ seed, rate, faults = RANDOM_FAULTS }: { seed: number; rate: number; faults?: Fault[] }): void {
    const next = randomNumbers(seed);
    this.#draw = () => (next() < rate ? faults[Math.floor(next() * faults.length)] : undefined);
  }

  /** Ends all faults and the latency. */
  clear(): void {
    this.latencyMs = 0;
    this.#planned.clear();
    this.#draw = undefined;
  }

  /** Uses up the fault that this request gets, if any. */
  take(request: RecordedRequest): Fault | undefined {
    const fault = this.#takePlanned(request) ?? this.#draw?.();
    if (!fault || !fits(fault, request)) return undefined;
    this.hits++;
    return fault;
  }

  #takePlanned(request: RecordedRequest): Fault | undefined {
    for (const entry of this.#planned) {
      if (!fits(entry.fault, request)) continue;
      if (--entry.left <= 0) this.#planned.delete(entry);
      return { ...entry.fault, when: undefined };
    }
    return undefined;
  }
}

function fits({ when }: Fault, request: RecordedRequest): boolean {
  return when?.(request) ?? true;
}

/** Numbers from 0 to 1. */
function randomNumbers(seed: number): () => number {
  let drawn = 0;
  return () => createHash("sha256").update(`${seed}:${drawn++}`).digest().readUInt32BE() / 2 ** 32;
}
