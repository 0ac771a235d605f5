import { type ErrorSource, errorSource, refusalFor } from "../host/errors.js";
import type { Failure } from "./entries.js";

const CATALOGUE = {
  ALREADY_ANSWERED: [409, "user", "This question is closed: it has another answer already, or was canceled."],
  ALREADY_PAUSED: [409, "user", "Another question in this conversation is waiting for its answer."],
  ANSWERS_TOO_LARGE: [413, "user", "The run's answers are over the limit (limits.bufferedBytes)."],
  IDEMPOTENCY_CONFLICT: [409, "user", "This idempotency key was used for a request with other content."],
  NOT_STORED: [400, "user", "A question is waiting for its answer, and a request that stores nothing cannot give it."],
  RUN_DELETED: [410, "user", "The run was deleted."],
  RUN_EXPIRED: [410, "user", "The run cannot be found. A run is kept for 30 days from its start."],
  OUTPUT_TOO_LARGE: [500, "upstream", "The agent's output is over the limit (limits.outputBytes)."],
  WORKER_LOST: [500, "platform", "The agent's process stopped before the work was finished."],
} as const satisfies Record<string, [status: number, source: ErrorSource, message: string]>;

export type RunErrorCode = keyof typeof CATALOGUE;

/** The engine refuses a message, or ends a run. Its message is written for the caller. */
export class RunError extends Error {
  override name = "RunError";
  readonly code: RunErrorCode;

  constructor(code: RunErrorCode, message: string = CATALOGUE[code][2]) {
    super(message);
    this.code = code;
  }
}

/** What the caller may know of an exception. */
export function failureOf(error: unknown): Failure {
  if (error instanceof RunError) {
    const [status, source] = CATALOGUE[error.code];
    return { code: error.code, message: error.message, status, source };
  }
  const source = errorSource(error);
  const refusal = refusalFor(error);
  if (!refusal) {
    const message = source === "platform" ? "The agent's storage refused the request." : "The agent failed to answer.";
    return { code: "INTERNAL_ERROR", message, status: 500, source };
  }
  const { message, status } = refusal;
  if (refusal.code === "storage_unavailable") return { code: "STORAGE_UNAVAILABLE", message, status, source };
  return { code: source === "user" ? "VALIDATION_ERROR" : "INTERNAL_ERROR", message, status, source };
}

/** The run has left only its tombstones. */
export class RunDeleted extends RunError {
  readonly canceledQuestion: string | undefined;

  constructor(canceledQuestion: string | undefined) {
    super("RUN_DELETED");
    this.canceledQuestion = canceledQuestion;
  }
}
