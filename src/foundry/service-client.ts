import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { TokenCredential } from "../host/credential.js";
import { type JsonReply, requestJson } from "../host/http/client.js";
import { serverIdentity } from "../host/version.js";
import { type RetryPolicy, retryDelay } from "./retry.js";
import { StorageError } from "./storage-error.js";
import { refusal } from "./storage-refusal.js";
import { tokensOf } from "./tokens.js";

export interface ServiceRequest {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  /** Relative to the service's base URL, with its segments already encoded. */
  path: string;
  query?: Record<string, string | number | undefined>;
  /** JSON text. */
  body?: string;
  headers?: Record<string, string>;
}

/** What one attempt came to. */
type Outcome = { reply: JsonReply; error?: undefined } | { reply?: JsonReply; error: StorageError };

const USER_AGENT = serverIdentity([]);

/** One attempt at a request, once it has ended. */
export interface Attempt {
  request: ServiceRequest;
  /** Counted from 1. */
  number: number;
  startedAt: number;
  error: StorageError | undefined;
  isLast: boolean;
}

/** What sets one of the project's services apart from another. */
export interface ServiceSettings {
  baseUrl: string;
  /** Default: the current host's. */
  credential?: TokenCredential | undefined;
  policy: RetryPolicy;
  /** Asked anew for each attempt. */
  headers(): Record<string, string>;
  onAttempt?(attempt: Attempt): void;
}

/** Calls one of the project's JSON services with the agent's token, a time limit and retries. */
export class ServiceClient {
  readonly #settings: ServiceSettings;

  constructor(settings: ServiceSettings) {
    this.#settings = settings;
  }

  /** Resolves for 2xx, else throws a `StorageError`. Every method is retried, so a write should look at `retried`. */
  async request(request: ServiceRequest): Promise<JsonReply> {
    const { policy, onAttempt } = this.#settings;
    const { attempts, attemptMilliseconds, totalMilliseconds } = policy;
    const deadline = performance.now() + totalMilliseconds;
    let retried = false;
    let hasRenewedToken = false;
    for (let attempt = 1; ; attempt++) {
      const startedAt = performance.now();
      const limit = Math.min(attemptMilliseconds, deadline - startedAt);
      const { reply, error } = await this.#attempt(request, limit, retried);
      if (!error) {
        onAttempt?.({ request, number: attempt, startedAt, error, isLast: true });
        return reply;
      }
      const delay = retryDelay(policy, attempt, reply?.headers);
      // A token can expire or be revoked on its way. The refused one is forgotten, so the next attempt asks anew.
      const renewsToken: boolean = error.status === 401 && !hasRenewedToken;
      hasRenewedToken ||= renewsToken;
      const isWorthRetrying = renewsToken || (error.transient && attempt < attempts);
      const isLast = !isWorthRetrying || performance.now() + delay >= deadline;
      onAttempt?.({ request, number: attempt, startedAt, error, isLast });
      if (isLast) throw error;
      // A throttled or refused attempt, or one that was never sent, has changed nothing.
      retried ||= error.status !== 429 && !renewsToken && error.code !== "no_token";
      await sleep(delay);
    }
  }

  async #attempt(request: ServiceRequest, milliseconds: number, retried: boolean): Promise<Outcome> {
    const url = this.#settings.baseUrl + request.path + queryString(request.query);
    const tokens = tokensOf(this.#settings.credential);
    const limit = new AbortController();
    const timer = setTimeout(() => limit.abort(new Error("The time limit has passed.")), milliseconds);
    let authorization: string | undefined;
    try {
      authorization = await tokens.authorization(limit.signal);
      const { method, body } = request;
      const headers = { ...this.#settings.headers(), ...headersOf(request, authorization) };
      const reply = await requestJson(new URL(url), { method, headers, body, signal: limit.signal });
      if (reply.status === 401) tokens.forget();
      return reply.status < 300 ? { reply } : { reply, error: refusal(reply, retried) };
    } catch (cause) {
      const details = { transient: true, retried, cause };
      if (authorization) return { error: new StorageError("unavailable", "Foundry storage did not answer.", details) };
      const message = "There is no token for Foundry storage. Check the agent's managed identity, or the credential.";
      return { error: new StorageError("no_token", message, details) };
    } finally {
      clearTimeout(timer);
    }
  }
}

function queryString(query: ServiceRequest["query"] = {}): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  return `?api-version=v1${given.map(([name, value]) => `&${name}=${encodeURIComponent(String(value))}`).join("")}`;
}

function headersOf({ body, headers }: ServiceRequest, authorization: string): Record<string, string> {
  return {
    ...(body !== undefined && { "content-type": "application/json; charset=utf-8" }),
    ...headers,
    authorization,
    "user-agent": USER_AGENT,
    "x-ms-client-request-id": randomUUID(),
  };
}
