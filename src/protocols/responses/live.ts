import type { EventLog } from "./events.js";
import type { ResponseRun } from "./run.js";
import type { ResponseObject } from "./wire.js";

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
  readonly #entries = new Map<string | undefined, Live & { expiry?: NodeJS.Timeout }>();

  get(runName: string | undefined): Live | undefined {
    return this.#entries.get(runName);
  }

  add(runName: string, run: ResponseRun): void {
    const { events } = run;
    this.#entries.set(runName, { run, events });
    run.started.catch(() => this.delete(runName));
    void run.ended.then(({ response, fault }) => {
      this.#retire(runName, { events, unsaved: fault?.of === "storage" ? response : undefined });
    });
  }

  delete(runName: string | undefined): void {
    clearTimeout(this.#entries.get(runName)?.expiry);
    this.#entries.delete(runName);
  }

  clear(): void {
    for (const runName of this.#entries.keys()) this.delete(runName);
  }

  /** Lets go of the run, which holds the whole request. */
  #retire(runName: string, rest: Live): void {
    const wasKnown = this.#entries.delete(runName);
    if (!wasKnown || !(rest.events.replayable || rest.unsaved)) return;
    const expiry = setTimeout(() => this.delete(runName), RETENTION_MILLISECONDS).unref();
    this.#entries.set(runName, { ...rest, expiry });
  }
}
