// The SDK's compatibility layer gives 1.0 behaviour in 0.3 shapes. This file makes it behave as a 0.3 server does.
import { setImmediate } from "node:timers/promises";
import { LegacyJsonRpcTransportHandler } from "@a2a-js/sdk/compat/v0_3/server";
import { A2A_ERROR_CODE, toJsonRpcError } from "@a2a-js/sdk/errors";
import type { A2ARequestHandler, ServerCallContext } from "@a2a-js/sdk/server";
import type { Dialect } from "./dialect.js";
import { errorReply, type RpcError, type RpcId, type RpcReply } from "./envelope.js";
import { isProtocolError } from "./errors.js";

const TERMINAL_STATES = ["completed", "failed", "canceled", "rejected"];

/** A 0.3 task, message or update, as far as it is read here. */
interface Result {
  kind: string;
  status?: { state: string };
}

/** 0.3 errors have no `data`, but the host's own keep theirs, which holds their code and the task's id. */
export function encodeLegacyError(error: unknown): RpcError {
  return isProtocolError(error) ? LegacyJsonRpcTransportHandler.mapToLegacyJSONRPCError(error) : toJsonRpcError(error);
}

/** The SDK's 0.3 dispatcher, with 0.3's answers about a task that has ended, and its way of ending a stream. */
export function legacyDispatcher(handler: A2ARequestHandler): ReturnType<Dialect["dispatcher"]> {
  const dispatcher = new LegacyJsonRpcTransportHandler(handler);

  async function handle(request: Record<string, unknown>, context: ServerCallContext): Promise<object> {
    const { id, method, params } = request as { id: RpcId; method: string; params?: object };
    const taskId: string | undefined = Object(params).message?.taskId ?? Object(params).id;

    /** The reply to `tasks/get`, if the request names a task that has ended. */
    async function endedTask(): Promise<RpcReply | undefined> {
      if (!taskId) return undefined;
      const get = { jsonrpc: "2.0", id, method: "tasks/get", params: { id: taskId } };
      const reply = (await dispatcher.handle(get, context)) as RpcReply;
      return TERMINAL_STATES.includes(stateOf(reply)) ? reply : undefined;
    }

    /** Where 1.0 has "unsupported operation" for a task that has ended, 0.3 has the task or "invalid request". */
    async function translated(reply: RpcReply): Promise<RpcReply> {
      if (reply.error?.code !== A2A_ERROR_CODE.UNSUPPORTED_OPERATION) return reply;
      const ended = await endedTask();
      if (!ended) return reply;
      if (method === "tasks/resubscribe") return ended;
      return errorReply(id, { ...reply.error, code: A2A_ERROR_CODE.INVALID_REQUEST });
    }

    async function* stream(replies: AsyncGenerator<RpcReply>): AsyncGenerator<RpcReply> {
      try {
        yield* withFinal(replies, method === "tasks/resubscribe");
      } catch (error) {
        if (!isProtocolError(error)) throw error;
        yield await translated(errorReply(id, encodeLegacyError(error)));
      }
    }

    // Only in 1.0 can a task be canceled twice.
    if (method === "tasks/cancel" && (await endedTask())) {
      return errorReply(id, { code: A2A_ERROR_CODE.TASK_NOT_CANCELABLE, message: `Task ${taskId} has already ended.` });
    }
    const result = await dispatcher.handle(request, context);
    if (Symbol.asyncIterator in result) return stream(result as AsyncGenerator<RpcReply>);
    return method === "message/send" ? translated(result as RpcReply) : result;
  }

  return { handle };
}

/** In 0.3, `final` marks a stream's last status. The SDK sets it for terminal states only, and not for a pause. */
async function* withFinal(replies: AsyncGenerator<RpcReply>, isSubscription: boolean): AsyncGenerator<RpcReply> {
  try {
    for (let next = await replies.next(); !next.done; ) {
      const reply = next.value;
      const isUpdate = (reply.result as Result).kind === "status-update";
      if (stateOf(reply) === "input-required" && (isUpdate || isSubscription)) {
        yield isUpdate ? asFinal(reply) : reply;
        return;
      }
      if (stateOf(reply) !== "auth-required" || !isUpdate) {
        yield reply;
        next = await replies.next();
        continue;
      }
      // A stream outlasts this state while the agent waits for the credential, so only what follows tells.
      const following = replies.next();
      const isLast = (await Promise.race([following.catch(() => {}), setImmediate()]))?.done;
      if (!isLast) yield reply;
      next = await following;
      if (next.done) yield asFinal(reply);
    }
  } finally {
    replies.return(undefined).catch(() => {});
  }
}

function asFinal(reply: RpcReply): RpcReply {
  return { ...reply, result: { ...(reply.result as Result), final: true } };
}

function stateOf({ result }: RpcReply): string {
  return (result as Result | undefined)?.status?.state ?? "";
}
