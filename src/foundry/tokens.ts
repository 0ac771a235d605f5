import { currentScope } from "../host/context.js";
import {
  type AccessToken,
  DefaultCredential,
  FOUNDRY_SCOPE,
  isFresh,
  type TokenCredential,
} from "../host/credential.js";
import { finishesWithin } from "../host/time.js";
import { InFlight } from "./in-flight.js";

const EARLY_REFRESH_WAIT_MILLISECONDS = 2000;
// All callers share one request, so one that hangs must not last for ever.
const CREDENTIAL_MILLISECONDS = 60_000;

/** One credential's token for Foundry. */
export class TokenCache {
  readonly #credential: TokenCredential;
  readonly #refresh = new InFlight(() => this.#ask());
  /** Ends with the refresh or soon after it began, so that a slow one does not delay each call anew. */
  #patience: Promise<unknown> | undefined;
  #held: AccessToken | undefined;

  constructor(credential: TokenCredential) {
    this.#credential = credential;
  }

  /** The value of an `Authorization` header. The signal ends this caller's wait, not the refresh. */
  async authorization(signal: AbortSignal | null | undefined): Promise<string> {
    signal?.throwIfAborted();
    const held = this.#held;
    const { token } = held && isFresh(held) ? held : await untilAborted(this.#renew(), signal);
    return `Bearer ${token}`;
  }

  /** Call this when a service has refused the token, so that the next call asks for another. */
  forget(): void {
    this.#held = undefined;
  }

  /** A token that is still valid bridges a slow or failed refresh. */
  async #renew(): Promise<AccessToken> {
    const isNew = !this.#refresh.isRunning;
    const refreshing = this.#refresh.join();
    if (isNew) this.#patience = finishesWithin(refreshing, EARLY_REFRESH_WAIT_MILLISECONDS).catch(() => {});
    await this.#patience;
    return this.#held && this.#held.expiresOnTimestamp > Date.now() ? this.#held : refreshing;
  }

  async #ask(): Promise<AccessToken> {
    const asking = this.#credential.getToken(FOUNDRY_SCOPE);
    const token = (await finishesWithin(asking, CREDENTIAL_MILLISECONDS)) && (await asking);
    if (!token) throw new Error(`The credential gave no token for ${FOUNDRY_SCOPE}.`);
    this.#held = token;
    return token;
  }
}

function untilAborted<T>(work: Promise<T>, signal: AbortSignal | null | undefined): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal?.reason);
    signal?.addEventListener("abort", abort);
    work.then(resolve, reject).finally(() => signal?.removeEventListener("abort", abort));
  });
}

const caches = new WeakMap<TokenCredential, TokenCache>();
const credentialWithoutHost = new DefaultCredential();

/** The cache of the given credential, else of the current host's, else of the default one. */
export function tokensOf(given?: TokenCredential): TokenCache {
  const credential = given ?? currentScope().host.credential ?? credentialWithoutHost;
  const cache = caches.get(credential) ?? new TokenCache(credential);
  caches.set(credential, cache);
  return cache;
}
