import { PLATFORM_FAULT } from "../host/errors.js";

/** Each code, and whether it is the platform's fault rather than the agent's. */
const CATALOGUE = {
  /** A name, key, tag, value or query breaks a rule. */
  invalid: false,
  /** The value is over the size limit. */
  too_large: false,
  not_found: false,
  /** The key is taken. */
  conflict: false,
  /** The item is gone, or no longer has that ETag. */
  precondition_failed: false,
  /** A reply was lost and the item has changed since, so the write may or may not have been applied. */
  outcome_unknown: true,
  /** The store exists, with another isolation than the one asked for. */
  isolation_mismatch: true,
  /** The credential gave no token. */
  no_token: true,
  /** 401 or 403. */
  denied: true,
  /** The service or the disk failed, or did not answer in time. */
  unavailable: true,
  /** A reply or a file is not in the expected format. */
  unreadable: true,
} as const;

export type StorageErrorCode = keyof typeof CATALOGUE;

export interface StorageErrorDetails {
  status?: number | undefined;
  param?: string | undefined;
  transient?: boolean;
  retried?: boolean;
  body?: unknown;
  cause?: unknown;
}

/**
 * A storage operation failed. The message holds no key, value, token or call id.
 *
 * @example
 * if (error instanceof StorageError && error.code === "conflict") return "already there";
 */
export class StorageError extends Error {
  override name = "StorageError";
  readonly code: StorageErrorCode;
  /** The service's HTTP status, if it answered. */
  readonly status: number | undefined;
  /** The field that breaks a rule, if it is known. */
  readonly param: string | undefined;
  /** Whether trying again later can help. */
  readonly transient: boolean;
  /** Whether an earlier attempt may have been applied, so that a 404, 409 or 412 can be its own doing. */
  readonly retried: boolean;
  readonly #body: unknown;

  constructor(code: StorageErrorCode, message: string, details: StorageErrorDetails = {}) {
    super(message, details.cause === undefined ? undefined : { cause: details.cause });
    this.code = code;
    this.status = details.status;
    this.param = details.param;
    this.transient = details.transient ?? false;
    this.retried = details.retried ?? false;
    this.#body = details.body;
    Object.defineProperty(this, PLATFORM_FAULT, { value: CATALOGUE[code] });
  }

  /** The service's reply, if it was JSON. It can quote a key, so it is a getter that loggers pass over. */
  get body(): unknown {
    return this.#body;
  }
}
