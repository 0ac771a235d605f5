import type { Failure } from "../runs/entries.js";
import { failureOf as hostFailureOf } from "../runs/errors.js";

/**
 * A failure that the caller may read. The text of any other exception goes to the log only.
 *
 * @example
 * throw new AgentError("UNKNOWN_TICKET", "There is no ticket 42.", { status: 404 });
 */
export class AgentError extends Error {
  override name = "AgentError";
  readonly errorCode: string;
  readonly detail: string;
  /** The HTTP status on Invocations, from 400 to 599. Default: 500. */
  readonly status: number;

  constructor(errorCode: string, detail: string, options: { status?: number; cause?: unknown } = {}) {
    super(detail, options);
    const { status = 500 } = options;
    if (typeof errorCode !== "string" || typeof detail !== "string") {
      throw new TypeError("AgentError takes an error code and a detail, both as text.");
    }
    if (!Number.isInteger(status) || status < 400 || status > 599) {
      throw new RangeError(`AgentError's status must be from 400 to 599, but it is ${status}.`);
    }
    this.errorCode = errorCode;
    this.detail = detail;
    this.status = status;
  }
}

/** What a caller gets when a turn fails, on every protocol. */
export interface ErrorEnvelope {
  detail: string;
  correlationId: string;
  errorCode: string;
}

export function invalidInput(detail: string): AgentError {
  return new AgentError("VALIDATION_ERROR", detail, { status: 400 });
}

/** What the caller may know of an exception. */
export function failureOf(error: unknown): Failure {
  if (!(error instanceof AgentError)) return hostFailureOf(error);
  const { errorCode: code, detail: message, status } = error;
  return { code, message, status, source: status < 500 ? "user" : "upstream" };
}

export function envelopeOf({ code, message }: Failure, correlationId = ""): ErrorEnvelope {
  return { detail: message, correlationId, errorCode: code };
}
