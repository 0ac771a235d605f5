import { Hono } from "hono";
import { StorageError } from "../../foundry/storage-error.js";
import { CALL_ID_HEADER } from "../../host/http/headers.js";
import type { Identity } from "./identity.js";
import { intercept } from "./intercept.js";
import { errorReply, replyToError } from "./replies.js";
import type { RecordedRequest } from "./request-log.js";
import { addResponsesRoutes } from "./responses-routes.js";
import { addStateStoreRoutes } from "./state-store-routes.js";
import type { StorageApp, StorageSettings } from "./storage-types.js";

export function createStorageApp(settings: StorageSettings): StorageApp {
  const app: StorageApp = new Hono().basePath(settings.basePath) as unknown as StorageApp;
  app.onError(replyToError);

  app.use(intercept(settings, (request) => checkAccess(request, settings.identity)));
  app.use((context, next) => {
    context.set("agent", settings.identity.agentOf(context.req.header("authorization")) ?? "");
    context.set("caller", () => callerOf(context.req.header(CALL_ID_HEADER), settings));
    return next();
  });

  // Each storage API adds its routes here.
  addStateStoreRoutes(app, settings);
  addResponsesRoutes(app, settings.responses);

  app.all("*", () => errorReply(404, "There is no such route."));
  return app;
}

function checkAccess({ headers, query }: RecordedRequest, identity: Identity): Response | undefined {
  if (!identity.accepts(headers.authorization)) return errorReply(401, "The token is missing or was not issued here.");
  if (!query.split("&").includes("api-version=v1")) return errorReply(400, "api-version must be v1.", "api-version");
  return undefined;
}

function callerOf(callId: string | undefined, { identity, requireCallId }: StorageSettings): string {
  const caller = callId || requireCallId ? identity.callerOf(callId) : "the agent";
  if (!caller) throw new StorageError("denied", "The call id is missing, has expired or was not issued here.");
  return caller;
}
