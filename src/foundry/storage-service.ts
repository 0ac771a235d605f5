import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Config } from "../host/config.js";
import { currentScope } from "../host/context.js";
import type { TokenCredential } from "../host/credential.js";
import { serverIdentity } from "../host/version.js";
import { recordStorageCall } from "../telemetry/ambient.js";
import { requireProjectEndpoint } from "./endpoint.js";
import { contextHeaders } from "./headers.js";
import { RETRY_POLICY, type RetryPolicy, retryDelay } from "./retry.js";
import { StorageError } from "./storage-error.js";
import { refusal } from "./storage-refusal.js";
import { tokensOf } from "./tokens.js";

export interface StorageRequest {
  method: "GET" | "POST" | "PUT" | "DELETE";
  /** Relative to the service's base URL, with its segments already encoded. */
  path: string;
  query?: Record<string, string | number | undefined>;
  /** JSON text. */
  body?: string;
  headers?: Record<string, string>;
}

export interface StorageReply {
  status: number;
  headers: Headers;
  /** `undefined` unless the reply is JSON. */
  body: unknown;
}

/** What one attempt came to. */
type Outcome = { reply: StorageReply; error?: undefined } | { reply?: StorageReply; error: StorageError };

const USER_AGENT = serverIdentity([]);

/** Foundry's storage service, as the current request's caller. */
export class StorageService {
  readonly #baseUrl: string;
  readonly #credential: TokenCredential | undefined;
  readonly #policy: RetryPolicy;

  /** Throws a `ConfigError` when there is no usable project endpoint. */
  constructor(config: Config, credential?: TokenCredential, policy: RetryPolicy = RETRY_POLICY) {
    this.#baseUrl = `${requireProjectEndpoint(config).replace(/\/storage$/, "")}/storage/`;
    this.#credential = credential;
    this.#policy = policy;
  }

  /** Resolves for 2xx, else throws a `StorageError`. Every method is retried, so a write should look at `retried`. */
  async request(request: StorageRequest): Promise<StorageReply> {
    const { attempts, attemptMilliseconds, totalMilliseconds } = this.#policy;
    const deadline = performance.now() + totalMilliseconds;
    let retried = false;
    for (let attempt = 1; ; attempt++) {
      const startedAt = performance.now();
      const limit = Math.min(attemptMilliseconds, deadline - startedAt);
      const { reply, error } = await this.#attempt(request, limit, retried);
      recordStorageCall(request.method, startedAt, error?.code);
      if (!error) return reply;
      const delay = retryDelay(this.#policy, attempt, reply?.headers);
      const isLast = !error.transient || attempt === attempts || performance.now() + delay >= deadline;
      logFailure(request, error, attempt, isLast);
      if (isLast) throw error;
      // A throttled attempt, or one that was never sent, has changed nothing.
      retried ||= error.status !== 429 && error.code !== "no_token";
      await sleep(delay);
    }
  }

  async #attempt(request: StorageRequest, milliseconds: number, retried: boolean): Promise<Outcome> {
    const url = this.#baseUrl + request.path + queryString(request.query);
    const tokens = tokensOf(this.#credential);
    const limit = new AbortController();
    const timer = setTimeout(() => limit.abort(new Error("The time limit has passed.")), milliseconds);
    let authorization: string | undefined;
    try {
      authorization = await tokens.authorization(limit.signal);
      const { method, body } = request;
      const headers = headersOf(request, authorization);
      const response = await fetch(url, { method, headers, body, redirect: "manual", signal: limit.signal });
      const reply = { status: response.status, headers: response.headers, body: parseReply(await response.text()) };
      if (response.status === 401) tokens.forget();
      return response.ok ? { reply } : { reply, error: refusal(response, reply.body, retried) };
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

function queryString(query: StorageRequest["query"] = {}): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  return `?api-version=v1${given.map(([name, value]) => `&${name}=${encodeURIComponent(String(value))}`).join("")}`;
}

function headersOf({ body, headers }: StorageRequest, authorization: string): Record<string, string> {
  return {
    ...contextHeaders(),
    ...(body !== undefined && { "content-type": "application/json; charset=utf-8" }),
    ...headers,
    authorization,
    "user-agent": USER_AGENT,
    "x-ms-client-request-id": randomUUID(),
  };
}

/** A proxy's error page is not JSON. */
function parseReply(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** A missing item or a lost race is an answer, not a failure. The path is left out, because it holds the key. */
function logFailure({ method }: StorageRequest, error: StorageError, attempt: number, isLast: boolean): void {
  if (["not_found", "conflict", "precondition_failed"].includes(error.code)) return;
  const fields = { method, status: error.status, code: error.code, attempt };
  if (isLast) currentScope().log.error({ ...fields, err: error.cause }, error.message);
  else currentScope().log.debug(fields, `${error.message} Trying again.`);
}
