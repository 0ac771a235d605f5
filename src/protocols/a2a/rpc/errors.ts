import { A2A_ERROR_CODE, A2AError, isJsonRpcError, isRestError, toJsonRpcError } from "@a2a-js/sdk/errors";
import type { Scope } from "../../../host/context.js";
import { HostError, refusalFor, storageUnavailable } from "../../../host/errors.js";

/** An internal error (-32603) whose message was written for the caller. */
class ShownError extends A2AError {
  /** The host's refusal that this error passes on, if it is one. */
  readonly refusal: HostError | undefined;

  constructor(text: string, scope: Scope, refusal?: HostError, metadata?: Record<string, string>) {
    const correlationId = scope.ids.correlationId ?? "";
    super({
      message: `${text} Correlation id: ${correlationId}`,
      metadata: { correlationId, ...(refusal && { code: refusal.code }), ...metadata },
    });
    this.refusal = refusal;
  }
}

/** The caller may never have been told the task's id, and needs it to find out later how the task ended. */
export class StorageFailure extends ShownError {
  /** @param isOutage Whether the store may work again later. */
  constructor(taskId: string, scope: Scope, isOutage = true) {
    super(`The state of task ${taskId} could not be stored.`, scope, isOutage ? storageUnavailable() : undefined, {
      taskId,
    });
  }
}

/** Whether storage has failed in a way that will pass. */
export function isStorageOutage(error: unknown): boolean {
  return refusalFor(error)?.code === "storage_unavailable";
}

/** The refusal behind a public error, if the same request can succeed later. Its status is 429 or 503. */
export function temporaryRefusal(error: unknown): HostError | undefined {
  const refusal = error instanceof ShownError ? error.refusal : undefined;
  return refusal?.status === 429 || refusal?.status === 503 ? refusal : undefined;
}

/** An A2A error that was raised on purpose. One decoded from another agent's reply is about that agent, not this one. */
export function isProtocolError(error: unknown): boolean {
  if (!(error instanceof A2AError) || isJsonRpcError(error) || isRestError(error)) return false;
  return toJsonRpcError(error).code !== A2A_ERROR_CODE.INTERNAL_ERROR;
}

/** What the caller may be told of an error. Any other exception's text goes to the log only. */
export function publicError(error: unknown, scope: Scope): unknown {
  if (error instanceof ShownError || isProtocolError(error)) return error;
  // In the scope, so that the line belongs to the call's span.
  if (!(error instanceof HostError)) scope.run(() => scope.log.error({ err: error }, "An A2A request failed."));
  const refusal = refusalFor(error);
  return new ShownError(refusal?.message ?? "Internal error.", scope, refusal);
}
