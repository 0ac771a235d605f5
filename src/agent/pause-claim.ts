import { StorageError } from "../foundry/storage-error.js";
import { currentScope } from "../host/context.js";
import { Interruption } from "../host/errors.js";
import type { Item, Tags } from "../storage/items.js";
import type { StateStore } from "../storage/state-store.js";
import { AgentError } from "./errors.js";
import type { PauseValue } from "./pause.js";

const CLAIMED: Tags = { claimed: "true" };
const LAPSE_MILLISECONDS = 30_000;
const RENEW_MILLISECONDS = 10_000;

export function answeredError(): AgentError {
  return new AgentError("ALREADY_ANSWERED", "This question has another answer already, or has expired.", {
    status: 409,
  });
}

/** One turn's sole right to answer a pause. It lapses unless it is renewed, so a crash does not lose the pause. */
export class PauseClaim {
  readonly #store: StateStore<PauseValue>;
  readonly #item: Item<PauseValue>;
  readonly #scope = currentScope();
  /** The ETag once the write in flight has ended. */
  #etag: Promise<string>;
  #renewal: NodeJS.Timeout | undefined;

  private constructor(store: StateStore<PauseValue>, item: Item<PauseValue>) {
    this.#store = store;
    this.#item = item;
    this.#etag = Promise.resolve(item.etag);
  }

  static async take(store: StateStore<PauseValue>, item: Item<PauseValue>): Promise<PauseClaim> {
    const age = (item.observedAt ?? new Date()).getTime() - item.updatedAt.getTime();
    if (item.tags.claimed && age < LAPSE_MILLISECONDS) throw answeredError();
    const claim = new PauseClaim(store, item);
    await claim.#put(item.value, CLAIMED).catch((error) => Promise.reject(isLost(error) ? answeredError() : error));
    claim.#renewal = setInterval(() => claim.#scope.run(() => claim.#renew()), RENEW_MILLISECONDS).unref();
    return claim;
  }

  async replace(value: PauseValue): Promise<void> {
    clearInterval(this.#renewal);
    await this.#put(value, {});
  }

  /** The work is done, so a failure here does not fail the turn. */
  async remove(): Promise<void> {
    clearInterval(this.#renewal);
    await this.#store.delete(this.#item.key, { ifMatch: await this.#etag }).catch((error) => {
      this.#scope.log.error({ err: error }, "An answered pause could not be removed.");
    });
  }

  async release(): Promise<void> {
    await this.replace(this.#item.value).catch((error) => {
      this.#scope.log.warn({ err: error }, "A pause could not be reopened. It reopens when its claim lapses.");
    });
  }

  #renew(): void {
    // An agent that ignores its signal must not hold the pause for ever.
    if (this.#scope.signal.aborted) clearInterval(this.#renewal);
    else {
      this.#put(this.#item.value, CLAIMED).catch((error) => {
        if (isLost(error)) this.#scope.abort(new Interruption("abandoned", "Another turn has taken over the pause."));
      });
    }
  }

  #put(value: PauseValue, tags: Tags): Promise<string> {
    const before = this.#etag;
    const write = before.then(
      async (ifMatch) => (await this.#store.put(this.#item.key, value, { tags, ifMatch })).etag,
    );
    this.#etag = write.catch(() => before);
    return write;
  }
}

function isLost(error: unknown): boolean {
  return error instanceof StorageError && error.code === "precondition_failed";
}
