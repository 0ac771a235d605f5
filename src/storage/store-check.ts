import { InFlight } from "../foundry/in-flight.js";
import { StorageError } from "../foundry/storage-error.js";
import { currentScope } from "../host/context.js";
import { type Backend, type Descriptor, ignoring } from "./backend.js";
import { DEFAULT_TTL_SECONDS } from "./limits.js";

export interface StoreSettings {
  name: string;
  userIsolation: boolean;
  itemTtlSeconds: number | undefined;
}

/**
 * The check before every operation that the store is isolated as its user believes. A store can be deleted and made
 * again with other settings, so an answer serves only the operations that were waiting for it, and writes whose ETag
 * shows that the store is still the same.
 */
export class StoreCheck {
  /** The answer of the latest check, if that has passed. */
  passed: Descriptor | undefined;
  readonly #settings: StoreSettings;
  readonly #describe: () => Promise<Descriptor | undefined>;
  readonly #create: () => Promise<Descriptor>;
  #hasWarned = false;

  constructor(backend: Backend, settings: StoreSettings) {
    const { userIsolation, itemTtlSeconds = DEFAULT_TTL_SECONDS } = settings;
    this.#settings = settings;
    this.#describe = shared(() => backend.describe());
    this.#create = shared(() => backend.createStore({ userIsolation, itemTtlSeconds }));
  }

  /** `undefined` when the store does not exist. */
  async existing(): Promise<Descriptor | undefined> {
    const store = await this.#describe();
    return store && this.#verify(store);
  }

  async existingOrNew(): Promise<Descriptor> {
    return this.#verify((await this.#describe()) ?? (await this.#create()));
  }

  #verify(store: Descriptor): Descriptor {
    const { name, userIsolation, itemTtlSeconds } = this.#settings;
    this.passed = undefined;
    if (userIsolation ? store.userIsolation !== true : store.userIsolation === true) {
      const fault = userIsolation ? "does not keep users apart" : "keeps users apart, but userIsolation is false";
      const message = `The store ${JSON.stringify(name)} ${fault}. It was created so, and that cannot change: use another name, or delete it.`;
      currentScope().log.error(message);
      throw new StorageError("isolation_mismatch", message);
    }
    if (itemTtlSeconds !== undefined && itemTtlSeconds !== store.itemTtlSeconds && !this.#hasWarned) {
      this.#hasWarned = true;
      currentScope().log.warn(
        `The store ${JSON.stringify(name)} keeps the itemTtlSeconds that it was created with, ${store.itemTtlSeconds}, not ${itemTtlSeconds}.`,
      );
    }
    this.passed = store;
    return store;
  }
}

/** Lets concurrent callers share one request, as far as its answer holds for all of them. */
function shared<T>(request: () => Promise<T>): () => Promise<T> {
  const inFlight = new InFlight(request);
  // The request carries the call id of whoever started it, so a refusal may be meant for that caller alone.
  const join = async (): Promise<T> => {
    if (!inFlight.isRunning) return inFlight.join();
    const answer = await inFlight.join().then((value) => ({ value }), ignoring("denied"));
    return answer ? answer.value : request();
  };
  return async () => {
    const beganEarlier = inFlight.isRunning;
    const answer = await join();
    // "No such store" from before this operation began would hide a write that had been confirmed since.
    return answer === undefined && beganEarlier ? join() : answer;
  };
}
