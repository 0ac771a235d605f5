import { currentScope } from "../../host/context.js";
import { finishesWithin } from "../../host/time.js";
import { EventLog } from "./events.js";
import { type StoredResponse, splitHostFields, withHostFields } from "./stores/host-fields.js";
import type { ResponseStorage } from "./stores/storage.js";
import type { ResponseStyle } from "./style.js";
import { itemIds } from "./wire/ids.js";
import { isRunning, type ResponseObject } from "./wire/objects.js";
import { OutputWriter } from "./wire/output.js";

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
  readonly #storage: ResponseStorage;
  readonly #start: StoredResponse;
  readonly #seconds: number;
  #timer: NodeJS.Timeout | undefined;
  #renewal: Promise<void> | undefined;

  constructor(storage: ResponseStorage, start: StoredResponse, seconds: number) {
    this.#storage = storage;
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
    await finishesWithin(clearLease(this.#storage, this.#start.response.id), WAIT_MILLISECONDS);
    return saved;
  }

  async #renew(onLost: () => void): Promise<void> {
    try {
      const stored = await this.#storage.get(this.#start.response.id);
      if (stored && isRunning(stored)) await this.#storage.leases.renew(this.#start, leaseEnd(this.#seconds));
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
  storage: ResponseStorage,
  style: ResponseStyle,
  found: StoredResponse,
): Promise<StoredResponse | undefined> {
  const { response } = found;
  const { until, ...hostFields } = found.hostFields;
  if (!until || until > Date.now()) return found;
  if ((await storage.leases.renewedUntil(response.id)) > Date.now()) return found;
  if (await storage.finish(withHostFields({ response: asLost(response, style), hostFields }))) {
    currentScope().log.warn("The response's lease has lapsed, so it was failed.");
    await clearLease(storage, response.id);
  }
  const stored = await storage.get(response.id);
  return stored && splitHostFields(stored);
}

function asLost(start: ResponseObject, style: ResponseStyle): ResponseObject {
  const { error, finalMessage } = style.explain("The agent's process stopped before the work was finished.", start);
  const newItemId = itemIds(start.id);
  const output = new OutputWriter(new EventLog(false), (item) => ({
    ...item,
    response_id: start.id,
    id: newItemId(item.type),
  }));
  if (finalMessage) output.addMessage(finalMessage);
  return { ...start, status: "failed", error, output: output.items };
}

/** What is left over does no harm, so a failure here does not fail the response. */
function clearLease(storage: ResponseStorage, id: string): Promise<void> {
  return storage.leases.clear(id).catch((error) => {
    currentScope().log.warn({ err: error }, "The lease of an ended response could not be removed.");
  });
}
