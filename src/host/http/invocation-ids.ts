// The platform expects these on whatever answers under /invocations, which A2A can do too.
import { randomUUID } from "node:crypto";
import type { Exchange } from "./exchange.js";
import { SESSION_ID_HEADER } from "./headers.js";

const INVOCATION_ID_HEADER = "x-agent-invocation-id";
const ACCEPTABLE = /^[\w.:-]{1,256}$/;

export interface InvocationIds {
  invocationId: string;
  sessionId: string;
  /** Whether the caller named the session, it is the one that this sandbox serves, or it was made for this call. */
  sessionSource: "caller" | "sandbox" | "new";
}

/** Resolves the ids of `POST /invocations`, and puts them on the log and the response. */
export function identifyNew(exchange: Exchange): InvocationIds {
  const ids = identify(exchange, acceptable(exchange.headers[INVOCATION_ID_HEADER]) ?? randomUUID());
  exchange.responseHeaders[INVOCATION_ID_HEADER] = ids.invocationId;
  exchange.responseHeaders[SESSION_ID_HEADER] = ids.sessionId;
  return ids;
}

/** The same for a route with an id in its path. That id can be any text. */
export function identifyExisting(exchange: Exchange): InvocationIds {
  const id = exchange.req.param("id") as string;
  exchange.responseHeaders[INVOCATION_ID_HEADER] = acceptable(id) ?? encodeURIComponent(id);
  return identify(exchange, id);
}

/** For a request that the host refused before its route could run. Any other has its ids already. */
export function identifyRefused(exchange: Exchange): void {
  if (INVOCATION_ID_HEADER in exchange.responseHeaders) return;
  if (exchange.req.param("id") !== undefined) identifyExisting(exchange);
  else if (exchange.req.method === "POST") identifyNew(exchange);
}

function identify({ req, scope }: Exchange, invocationId: string): InvocationIds {
  const named = req.query("agent_session_id");
  // A bad name must not put the caller into the sandbox's session.
  const given = acceptable(named || scope.ids.sessionId);
  const sessionId = given ?? randomUUID();
  scope.identify({ sessionId, invocationId });
  if (!given) return { invocationId, sessionId, sessionSource: "new" };
  return { invocationId, sessionId, sessionSource: named ? "caller" : "sandbox" };
}

function acceptable(id: string | undefined): string | undefined {
  return id !== undefined && ACCEPTABLE.test(id) ? id : undefined;
}
