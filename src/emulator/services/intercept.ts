import { setTimeout as sleep } from "node:timers/promises";
import type { HttpBindings } from "@hono/node-server";
import type { MiddlewareHandler } from "hono";
import type { HeaderMap } from "../../host/http/headers.js";
import type { Clock } from "./clock.js";
import type { Fault, Faults } from "./faults.js";
import { errorReply } from "./replies.js";
import type { RecordedRequest, RequestLog } from "./request-log.js";

/** What tests use to watch and disturb one service. */
export interface ServiceControls {
  /** The path of the service, without a trailing slash. */
  basePath: string;
  faults: Faults;
  requests: RequestLog;
  clock: Clock;
}

/** Records each request to a service, gives it its fault, and lets it through unless `checkAccess` answers it. */
export function intercept(
  { basePath, faults, requests, clock }: ServiceControls,
  checkAccess: (request: RecordedRequest) => Response | undefined,
): MiddlewareHandler<{ Bindings: HttpBindings }> {
  return async (context, next) => {
    const { incoming, outgoing } = context.env;
    const [path = "", query = ""] = (incoming.url ?? "").split("?");
    const request: RecordedRequest = {
      method: context.req.method,
      path: path.slice(basePath.length + 1),
      query,
      headers: incoming.headers as HeaderMap,
    };
    requests.add(request);
    const fault = faults.take(request) ?? {};
    const delay = faults.latencyMs + (fault.delayMs ?? 0);
    // A real service has the whole request by now, and applies it even if the client gives up.
    if (incoming.method !== "GET") await context.req.text();
    if (delay > 0) await sleep(delay, undefined, { ref: false });
    await fault.before?.();

    const refusal = injectedRefusal(fault) ?? checkAccess(request);
    if (!refusal) await next();
    request.status = (refusal ?? context.res).status;
    outgoing.setHeader("date", new Date(clock.seconds * 1000).toUTCString());

    await fault.after?.();
    if (fault.loseReply) incoming.socket.destroy();
    return refusal;
  };
}

function injectedRefusal({ status, retryAfterSeconds }: Fault): Response | undefined {
  if (status === undefined) return undefined;
  const response = errorReply(status, "This fault was injected.");
  if (retryAfterSeconds !== undefined) response.headers.set("retry-after", String(retryAfterSeconds));
  return response;
}
