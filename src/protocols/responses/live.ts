import type { EventLog } from "./events.js";
import type { ResponseRun } from "./run.js";
import type { ResponseObject } from "./wire/objects.js";

const RETENTION_MILLISECONDS = 10 * 60_000;

/** What this process knows about a response beyond what is stored. */
export interface Live {
  /** Until it has ended. */
  run?: ResponseRun;
  events: EventLog;
  /** Its end, if storage failed and so may still show it as running. */
  unsaved?: ResponseObject | undefined;
}

/**
 * The responses in memory, by the name of their run. That name is found only in the stored response, so whoever has
 * it has passed storage's check of who is calling.
 */
export class LiveResponses {
  readonly #running = new Map<string | undefined, Live>();
  /** In the order in which they ended. */
  readonly #ended = new Map<string | undefined, Live & { expiry: NodeJS.Timeout; bytes: number }>();
  readonly #limit: number;
  #bytes = 0;

  /** @param replayBytes How much the responses that have ended may hold together. */
  constructor(replayBytes: number) {
    this.#limit = replayBytes;
  }

  get(runName: string | undefined): Live | undefined {
    return this.#running.get(runName) ?? this.#ended.get(runName);
  }

  add(runName: string, run: ResponseRun): void {
    const { events } = run;
    this.#running.set(runName, { run, events });
    run.started.catch(() => this.delete(runName));
    void run.ended.then(({ response, fault }) => {
      this.#retire(runName, { events, unsaved: fault?.of === "storage" ? response : undefined });
    });
  }

  delete(runName: string | undefined): void {
    this.#running.delete(runName);
    const ended = this.#ended.get(runName);
    if (!ended) return;
    clearTimeout(ended.expiry);
    this.#bytes -= ended.bytes;
    this.#ended.delete(runName);
  }

  clear(): void {
    this.#running.clear();
    for (const runName of this.#ended.keys()) this.delete(runName);
  }

  /** Lets go of the run, which holds the whole request. */
  #retire(runName: string, rest: Live): void {
    const wasKnown = this.#running.delete(runName);
    if (!wasKnown || !(rest.events.replayable || rest.unsaved)) return;
    const bytes = rest.events.retainedBytes + (rest.unsaved ? JSON.stringify(rest.unsaved).length : 0);
    // One that could never fit must not push out the others.
    if (bytes > this.#limit) return;
    for (const oldest of this.#ended.keys()) {
      if (this.#bytes + bytes <= this.#limit) break;
      this.delete(oldest);
    }
    const expiry = setTimeout(() => this.delete(runName), RETENTION_MILLISECONDS).unref();
    this.#ended.set(runName, { ...rest, expiry, bytes });
    this.#bytes += bytes;
  }
}
