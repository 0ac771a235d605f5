import type { ServerCallContext } from "@a2a-js/sdk/server";
import { currentScope } from "../../../host/context.js";
import type { Exchange } from "../../../host/http/exchange.js";

/** A caller's identity as it arrived, before it was combined into one user name. */
export interface Caller {
  /** The `x-agent-user-id` header. Python's stored format tells an empty one from none. */
  platformUserId: string | undefined;
  /** The user that the application's `contextBuilder` named, or "". */
  userName: string;
  isAuthenticated: boolean;
}

/** What the host attaches to each `ServerCallContext` that it makes. */
export interface Call {
  exchange: Exchange;
  caller: Caller;
  /** What the handler threw, in its public form. The SDK's dispatcher keeps only its code and text. */
  thrown?: unknown;
}

const CALL = Symbol("call");
const CALLER = Symbol("caller");

type HostContext = ServerCallContext & { [CALL]?: Call; [CALLER]?: Caller };

export function attachCall(context: HostContext, call: Call): void {
  context[CALL] = call;
}

/** For a context that serves no request: that of a run which another process began. */
export function attachCaller(context: HostContext, caller: Caller): void {
  context[CALLER] = caller;
}

export function callOf(context: HostContext): Call {
  return context[CALL] as Call;
}

/** Works for a context that the host did not make, too, as when a store is used on its own. */
export function callerOf(context: HostContext): Caller {
  return (
    context[CALL]?.caller ??
    context[CALLER] ?? {
      platformUserId: currentScope().ids.userId,
      userName: context.user?.userName ?? "",
      isAuthenticated: context.user?.isAuthenticated ?? false,
    }
  );
}

/** Names one caller's tasks in one tenant. Text appended to it cannot make it equal another's. */
export function partitionOf({ tenant = "", user }: ServerCallContext): string {
  const name = user?.userName ?? "";
  return `${tenant.length}:${tenant}${name.length}:${name}`;
}
