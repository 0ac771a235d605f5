import { setTimeout as sleep } from "node:timers/promises";
import type { HttpBindings } from "@hono/node-server";
import { Hono } from "hono";
import { StorageError } from "../../foundry/storage-error.js";
import { CALL_ID_HEADER, type HeaderMap } from "../../host/http/headers.js";
import type { Clock } from "./clock.js";
import type { Fault, Faults } from "./faults.js";
import type { Identity } from "./identity.js";
import { errorReply, replyToError } from "./replies.js";
import type { RecordedRequest, RequestLog } from "./request-log.js";
import { addResponsesRoutes } from "./responses-routes.js";
import { addStateStoreRoutes } from "./state-store-routes.js";

/** The routes under `/storage`. A request that reaches one has been recorded, has a good token and met no fault. */
export type StorageApp = Hono<{
  Bindings: HttpBindings;
  Variables: {
    /** An opaque name for the user behind the request's call id. It throws, for a 403, when there is none. */
    caller: () => string;
  };
}>;

export interface StorageSettings {
  /** The path of the service, without a trailing slash. */
  basePath: string;
  identity: Identity;
  faults: Faults;
  requests: RequestLog;
  clock: Clock;
  requireCallId: boolean;
  cursors: "id" | "key";
}

export function createStorageApp(settings: StorageSettings): StorageApp {
  const { basePath, faults, requests, clock } = settings;
  const app: StorageApp = new Hono().basePath(basePath) as unknown as StorageApp;
  app.onError(replyToError);

  app.use(async (context, next) => {
    const { incoming, outgoing } = context.env;
    const [path = "", query = ""] = (incoming.url ?? "").slice(basePath.length + 1).split("?");
    const request: RecordedRequest = {
      method: context.req.method,
      path,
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

    context.set("caller", () => callerOf(request, settings));
    const refusal = injectedRefusal(fault) ?? checkAccess(request, settings.identity);
    if (!refusal) await next();
    request.status = (refusal ?? context.res).status;
    outgoing.setHeader("date", new Date(clock.seconds * 1000).toUTCString());

    await fault.after?.();
    if (fault.loseReply) incoming.socket.destroy();
    return refusal;
  });

  // Each storage API adds its routes here.
  addStateStoreRoutes(app, settings);
  addResponsesRoutes(app);

  app.all("*", () => errorReply(404, "There is no such route."));
  return app;
}

function injectedRefusal({ status, retryAfterSeconds }: Fault): Response | undefined {
  if (status === undefined) return undefined;
  const response = errorReply(status, "This fault was injected.");
  if (retryAfterSeconds !== undefined) response.headers.set("retry-after", String(retryAfterSeconds));
  return response;
}

function checkAccess({ headers, query }: RecordedRequest, identity: Identity): Response | undefined {
  if (!identity.accepts(headers.authorization)) return errorReply(401, "The token is missing or was not issued here.");
  if (!query.split("&").includes("api-version=v1")) return errorReply(400, "api-version must be v1.", "api-version");
  return undefined;
}

function callerOf({ headers }: RecordedRequest, { identity, requireCallId }: StorageSettings): string {
  const callId = headers[CALL_ID_HEADER];
  const caller = callId || requireCallId ? identity.callerOf(callId) : "the agent";
  if (!caller) throw new StorageError("denied", "The call id is missing or was not issued here.");
  return caller;
}
