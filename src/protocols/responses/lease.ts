import { currentScope } from "../../host/context.js";
import { finishesWithin } from "../../host/time.js";
import { EventLog } from "./events.js";
import { itemIds } from "./ids.js";
import { attachNotes, detachNotes, type NotedResponse } from "./notes.js";
import { OutputWriter } from "./output.js";
import type { Archive } from "./stores/archive.js";
import type { ResponseStyle } from "./style.js";
import { isRunning, type ResponseObject } from "./wire.js";

const RENEWALS_PER_LEASE = 4;
const LONGEST_PAUSE_MILLISECONDS = 3_600_000;
const WAIT_MILLISECONDS = 1000;

/** When a lease that is taken now lapses. Responses storage shows no clock, so it is this machine's. */
export function leaseEnd(seconds: number): number {
  return Date.now() + seconds * 1000;
}

/**
 * Shows other processes that a stored response is still being worked on. The first lease is stored with the start, so
 * a short run writes nothing more.
 */
export class Lease {
  readonly #archive: Archive;
  readonly #start: NotedResponse;
  readonly #seconds: number;
  #timer: NodeJS.Timeout | undefined;
  #renewal: Promise<void> | undefined;

  constructor(archive: Archive, start: NotedResponse, seconds: number) {
    this.#archive = archive;
    this.#start = start;
    this.#seconds = seconds;
  }

  /** Renews it until `end`. `onLost` is called if another process has failed or deleted the response. */
  keep(onLost: () => void): void {
    const pause = Math.min((this.#seconds * 1000) / RENEWALS_PER_LEASE, LONGEST_PAUSE_MILLISECONDS);
    let isRenewing = false;
    this.#timer = setInterval(() => {
      if (isRenewing) return;
      isRenewing = true;
      this.#renewal = this.#renew(onLost).finally(() => {
        isRenewing = false;
      });
    }, pause).unref();
  }

  /** Stops renewing, and stores the response's end with `save`. */
  async end<T>(save: () => Promise<T>): Promise<T> {
    clearInterval(this.#timer);
    if (!this.#renewal) return save();
    await finishesWithin(this.#renewal, WAIT_MILLISECONDS);
    const saved = await save();
    await finishesWithin(clearLease(this.#archive, this.#start.response.id), WAIT_MILLISECONDS);
    return saved;
  }

  async #renew(onLost: () => void): Promise<void> {
    try {
      const stored = await this.#archive.get(this.#start.response.id);
      if (stored && isRunning(stored)) await this.#archive.leases.renew(this.#start, leaseEnd(this.#seconds));
      else onLost();
    } catch (error) {
      currentScope().log.warn({ err: error }, "The response's lease could not be renewed.");
    }
  }
}

/**
 * Fails a running response whose lease has lapsed, and gives what is stored then. One without a lease, such as
 * Python's, is never judged.
 */
export async function failIfLost(
  archive: Archive,
  style: ResponseStyle,
  found: NotedResponse,
): Promise<NotedResponse | undefined> {
  const { response } = found;
  const { until, ...notes } = found.notes;
  if (!until || until > Date.now()) return found;
  if ((await archive.leases.renewedUntil(response.id)) > Date.now()) return found;
  if (await archive.finish(attachNotes({ response: asLost(response, style), notes }))) {
    currentScope().log.warn("The response's lease has lapsed, so it was failed.");
    await clearLease(archive, response.id);
  }
  const stored = await archive.get(response.id);
  return stored && detachNotes(stored);
}

function asLost(start: ResponseObject, style: ResponseStyle): ResponseObject {
  const { error, lastWords } = style.explain("The agent's process stopped before the work was finished.", start);
  const newItemId = itemIds(start.id);
  const output = new OutputWriter(new EventLog(false), (item) => ({
    ...item,
    response_id: start.id,
    id: newItemId(item.type),
  }));
  if (lastWords) output.addMessage(lastWords);
  return { ...start, status: "failed", error, output: output.items };
}

/** What is left over does no harm, so a failure here does not fail the response. */
function clearLease(archive: Archive, id: string): Promise<void> {
  return archive.leases.clear(id).catch((error) => {
    currentScope().log.warn({ err: error }, "The lease of an ended response could not be removed.");
  });
}
