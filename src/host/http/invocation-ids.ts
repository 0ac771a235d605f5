// The platform expects these on whatever answers under /invocations, which A2A can do too.
import { HostError } from "../errors.js";
import { randomUuid } from "../random.js";
import type { Exchange } from "./exchange.js";
import { SESSION_ID_HEADER } from "./headers.js";

export const INVOCATION_ID_HEADER = "x-agent-invocation-id";
const SESSION_PARAMETER = "agent_session_id";
const ACCEPTABLE = /^[\w.:-]{1,256}$/;

export interface InvocationIds {
  invocationId: string;
  sessionId: string;
  /** Whether the caller named the session, it is the one that this sandbox serves, or it was made for this call. */
  sessionSource: "caller" | "sandbox" | "new";
}

/** Resolves the ids of `POST /invocations`, and puts them on the log and the response. A bad one throws. */
export function identifyNew(exchange: Exchange): InvocationIds {
  const ids = resolveNew(exchange);
  checkId(INVOCATION_ID_HEADER, exchange.headers[INVOCATION_ID_HEADER]);
  checkId(SESSION_PARAMETER, namedSession(exchange));
  return ids;
}

/** The same for a route with an id in its path. That id can be any text. */
export function identifyExisting(exchange: Exchange): InvocationIds {
  const ids = resolveExisting(exchange);
  checkId(SESSION_PARAMETER, namedSession(exchange));
  return ids;
}

/** For a request that the host refused before its route could run. Any other has its ids already. */
export function identifyRefused(exchange: Exchange): void {
  if (INVOCATION_ID_HEADER in exchange.responseHeaders) return;
  if (exchange.req.param("id") !== undefined) resolveExisting(exchange);
  else if (exchange.req.method === "POST") resolveNew(exchange);
}

function resolveNew(exchange: Exchange): InvocationIds {
  const ids = resolve(exchange, acceptable(exchange.headers[INVOCATION_ID_HEADER]) ?? randomUuid());
  exchange.responseHeaders[INVOCATION_ID_HEADER] = ids.invocationId;
  exchange.responseHeaders[SESSION_ID_HEADER] = asHeaderValue(ids.sessionId);
  return ids;
}

function resolveExisting(exchange: Exchange): InvocationIds {
  const id = exchange.req.param("id") as string;
  exchange.responseHeaders[INVOCATION_ID_HEADER] = asHeaderValue(id);
  return resolve(exchange, id);
}

function resolve(exchange: Exchange, invocationId: string): InvocationIds {
  const { scope } = exchange;
  const named = acceptable(namedSession(exchange));
  const given = named ?? scope.ids.sessionId;
  const sessionId = given ?? randomUuid();
  scope.identify({ sessionId, invocationId });
  if (!given) return { invocationId, sessionId, sessionSource: "new" };
  return { invocationId, sessionId, sessionSource: named ? "caller" : "sandbox" };
}

/** Two different names are joined, and so break the rule. */
function namedSession({ req }: Exchange): string | undefined {
  if (!req.url.includes("?")) return undefined;
  const names = req.queries(SESSION_PARAMETER);
  return names && [...new Set(names)].join(",");
}

/** Replacing a bad id would give its caller a new session, or a second run, on every call. */
function checkId(name: string, id: string | undefined): void {
  if (!id || acceptable(id)) return;
  throw new HostError("invalid_id", `${name} must be one value of 1 to 256 characters from A-Z a-z 0-9 _ - . and :`);
}

function asHeaderValue(id: string): string {
  return acceptable(id) ?? encodeURIComponent(id);
}

function acceptable(id: string | undefined): string | undefined {
  return id !== undefined && ACCEPTABLE.test(id) ? id : undefined;
}
