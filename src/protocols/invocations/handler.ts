import type { RequestContext } from "../../host/context.js";
import { HostError, type Interruption } from "../../host/errors.js";
import type { Exchange } from "../../host/http/exchange.js";
import type { InvocationIds } from "../../host/http/invocation-ids.js";

/** The request context, with the ids that Invocations resolves. */
export interface InvocationContext extends RequestContext {
  /** For `get` and `cancel` this is the caller's text from the path, unchecked. */
  readonly invocationId: string;
  readonly sessionId: string;
  readonly correlationId: string;
}

/**
 * Answers one request. The status, headers and body are the handler's own.
 *
 * @example
 * const invoke: InvocationHandler = async (request, { invocationId }) =>
 *   Response.json({ invocationId, received: await request.text() });
 */
export type InvocationHandler = (request: Request, context: InvocationContext) => Response | Promise<Response>;

/** Calls a handler with a request whose body has been read within the limit. */
export async function callHandler(
  handler: InvocationHandler,
  exchange: Exchange,
  ids: InvocationIds,
): Promise<Response> {
  const { scope, req } = exchange;
  const body = req.method === "POST" ? await exchange.bytes() : null;
  const request = new Request(req.url, { method: req.method, headers: req.raw.headers, body, signal: scope.signal });
  // A request follows its signal only until it is collected, and a stream may keep no more than `request.signal`.
  exchange.delivery.onClose(() => request);
  try {
    const response = await handler(request, { ...scope.context, invocationId: ids.invocationId } as InvocationContext);
    // The server replaces the Response class with a faster one, so `instanceof` would miss what fetch() returns.
    if (typeof response?.arrayBuffer === "function" && response.status >= 200) return response;
    throw new TypeError("An Invocations handler must return a Response, such as Response.json(value).");
  } catch (error) {
    if (!scope.signal.aborted || (error as Error)?.name !== "AbortError") throw error;
    return stopped(scope.signal.reason);
  }
}

/** A handler that stops when it is told to has not failed. */
function stopped(reason: Interruption): Response {
  if (reason.code === "shutdown") throw new HostError("shutting_down", reason.message);
  return new Response(null, { status: 499 });
}
