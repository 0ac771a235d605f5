import { errorSource, HostError } from "../host/errors.js";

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
export function publicError(error: unknown): AgentError {
  if (error instanceof AgentError) return error;
  if (!(error instanceof HostError)) return new AgentError("INTERNAL_ERROR", "The agent failed to answer.");
  const errorCode = errorSource(error) === "user" ? "VALIDATION_ERROR" : "INTERNAL_ERROR";
  return new AgentError(errorCode, error.message, { status: error.status });
}

export function envelopeOf({ detail, errorCode }: AgentError, correlationId: string): ErrorEnvelope {
  return { detail, correlationId, errorCode };
}
