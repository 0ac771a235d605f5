import { A2A_ERROR_CODE, A2AError, isJsonRpcError, isRestError, toJsonRpcError } from "@a2a-js/sdk/errors";
import type { Scope } from "../../../host/context.js";
import { HostError } from "../../../host/errors.js";
import type { RpcReply } from "./envelope.js";

/** An internal error (-32603) whose message was written for the caller. */
class ShownError extends A2AError {
  constructor(text: string, scope: Scope, metadata?: Record<string, string>) {
    const correlationId = scope.ids.correlationId ?? "";
    super({ message: text + signature(scope), metadata: { correlationId, ...metadata } });
  }
}

function signature(scope: Scope): string {
  return ` Correlation id: ${scope.ids.correlationId ?? ""}`;
}

/** The SDK's dispatcher puts the text of an exception in its own codecs into the reply. This throws that again. */
export function rethrowUnshown({ error }: RpcReply, scope: Scope): void {
  if (error?.code !== A2A_ERROR_CODE.INTERNAL_ERROR || error.message.endsWith(signature(scope))) return;
  throw new Error(error.message);
}

/** The caller may never have been told the task's id, and needs it to find out later how the task ended. */
export class StorageFailure extends ShownError {
  constructor(taskId: string, scope: Scope) {
    super(`The state of task ${taskId} could not be stored.`, scope, { taskId });
  }
}

/** An A2A error that was raised on purpose. One decoded from another agent's reply is about that agent, not this one. */
export function isProtocolError(error: unknown): boolean {
  if (!(error instanceof A2AError) || isJsonRpcError(error) || isRestError(error)) return false;
  return toJsonRpcError(error).code !== A2A_ERROR_CODE.INTERNAL_ERROR;
}

/** What the caller may be told of an error. Any other exception's text goes to the log only. */
export function publicError(error: unknown, scope: Scope): unknown {
  if (error instanceof ShownError || isProtocolError(error)) return error;
  if (error instanceof HostError) return new ShownError(error.message, scope, { code: error.code });
  // In the scope, so that the line belongs to the call's span.
  scope.run(() => scope.log.error({ err: error }, "An A2A request failed."));
  return new ShownError("Internal error.", scope);
}
