import type { HttpBindings } from "@hono/node-server";
import { Hono } from "hono";
import { endpointPath, PROJECT_PATH } from "../paths.js";
import { Refusal } from "../refusal.js";
import { Bridge } from "./a2a/bridge.js";
import { serveCard } from "./a2a/card.js";
import { serveRpc } from "./a2a/rpc.js";
import { type Area, admit, protocolOf } from "./access.js";
import { Call, type NodeContext } from "./call.js";
import { createAgent, createVersion, deleteAgent, deleteVersion, updateAgent } from "./deployments.js";
import { serveInvocations } from "./invocations.js";
import type { Platform, Project } from "./platform.js";
import { getAgent, getVersion, listAgents, listVersions, patchAgent, switchAgent } from "./records.js";
import { ALREADY_SENT, type Reply, refusalReply } from "./reply.js";
import { ResponsesGateway } from "./responses.js";
import { deleteFile, downloadFile, listFiles, uploadFile } from "./session-files.js";
import {
  createSession,
  deleteSession,
  getSession,
  listSessions,
  stopSession,
  streamSessionLog,
} from "./session-routes.js";

export type NodeApp = Hono<{ Bindings: HttpBindings }>;
type Handler = (call: Call) => Reply | Promise<Reply>;

const NOT_EMULATED =
  "Of a project's services the emulator has storage, tasks and the models at /openai/v1. " +
  "To use the others, run the agent without the emulator.";

const CONVERSATION_ROUTES = [
  ["POST", "", "create"],
  ["GET", "/:id", "get"],
  ["POST", "/:id", "update"],
  ["DELETE", "/:id", "delete"],
  ["POST", "/:id/items", "addItems"],
  ["GET", "/:id/items", "listItems"],
  ["GET", "/:id/items/:item", "getItem"],
  ["DELETE", "/:id/items/:item", "deleteItem"],
] as const;

/** Foundry's public routes. Any other path, `/readiness` and an agent's own routes included, stays out of reach. */
export function gatewayRoutes(project: Project): NodeApp {
  const app: NodeApp = new Hono();
  const route = (method: string, path: string, area: Area, handler: Handler) =>
    app.on(method, path, (context) => serve(project, context, area, handler));
  const endpoint = endpointPath(":agent");

  const agents = `${PROJECT_PATH}/agents`;
  route("GET", agents, "records", listAgents);
  route("GET", `${agents}/:agent`, "records", getAgent);
  route("PATCH", `${agents}/:agent`, "records", patchAgent);
  route("POST", `${agents}/:agentAction{[^/]+:(?:enable|disable)}`, "records", switchAgent);
  route("GET", `${agents}/:agent/versions`, "records", listVersions);
  route("GET", `${agents}/:agent/versions/:version`, "records", getVersion);
  route("GET", `${agents}/:agent/versions/:version/sessions/:id`, "records", streamSessionLog);
  route("GET", `${agents}/:agent/sessions/:id`, "records", streamSessionLog);
  route("POST", agents, "records", createAgent);
  route("POST", `${agents}/:agent`, "records", updateAgent);
  route("DELETE", `${agents}/:agent`, "records", deleteAgent);
  route("POST", `${agents}/:agent/versions`, "new records", createVersion);
  route("DELETE", `${agents}/:agent/versions/:version`, "records", deleteVersion);

  route("POST", `${endpoint}/sessions`, "sessions", createSession);
  route("GET", `${endpoint}/sessions`, "sessions", listSessions);
  route("GET", `${endpoint}/sessions/:id`, "sessions", getSession);
  route("DELETE", `${endpoint}/sessions/:id`, "sessions", deleteSession);
  route("POST", `${endpoint}/sessions/:id`, "sessions", stopSession);
  route("PUT", `${endpoint}/sessions/:id/files/content`, "sessions", uploadFile);
  route("GET", `${endpoint}/sessions/:id/files/content`, "sessions", downloadFile);
  route("GET", `${endpoint}/sessions/:id/files`, "sessions", listFiles);
  route("DELETE", `${endpoint}/sessions/:id/files`, "sessions", deleteFile);

  const responses = forEachAgent(() => new ResponsesGateway());
  const followUp: Handler = (call) => responses(call).followUp(call);
  for (const openai of [`${endpoint}/protocols/openai`, `${endpoint}/protocols/openai/v1`]) {
    for (const [method, path, action] of CONVERSATION_ROUTES) {
      route(method, `${openai}/conversations${path}`, "responses", (call) =>
        responses(call).conversations[action](call),
      );
    }
    route("POST", `${openai}/responses`, "responses", (call) => responses(call).create(call));
    route("GET", `${openai}/responses/:id`, "responses", followUp);
    route("DELETE", `${openai}/responses/:id`, "responses", followUp);
    route("POST", `${openai}/responses/:id/cancel`, "responses", followUp);
    route("GET", `${openai}/responses/:id/input_items`, "responses", followUp);
  }

  const invocations = `${endpoint}/protocols/invocations`;
  route("POST", invocations, "invocations", serveInvocations);
  route("GET", `${invocations}/docs/openapi.json`, "invocations", serveInvocations);
  route("GET", `${invocations}/:id`, "invocations", serveInvocations);
  route("POST", `${invocations}/:id/cancel`, "invocations", serveInvocations);

  const bridge = forEachAgent(() => new Bridge());
  route("POST", `${endpoint}/protocols/a2a`, "a2a", (call) => serveRpc(call, bridge(call)));
  route("GET", `${endpoint}/protocols/a2a/agentCard/:version{v1\\.0|v0\\.3}`, "a2a", serveCard);

  route("ALL", `${agents}/*`, "unknown", refuseWith("not_found", "Foundry has no such route, or it is not emulated."));
  route("ALL", `${PROJECT_PATH}/*`, "unknown", refuseWith("model_not_emulated", NOT_EMULATED));
  route("ALL", "/api/*", "unknown", refuseWith("not_found", `The emulator's project is at ${PROJECT_PATH}.`));
  return app;
}

/** Gives each agent state of its own, and finds that of a call's agent. */
function forEachAgent<T>(make: () => T): (call: Call) => T {
  const states = new Map<Platform, T>();
  return ({ platform }) => {
    if (!states.has(platform)) states.set(platform, make());
    return states.get(platform) as T;
  };
}

function refuseWith(code: Refusal["code"], message: string): Handler {
  return () => {
    throw new Refusal(code, message);
  };
}

async function serve(project: Project, context: NodeContext, area: Area, handler: Handler): Promise<Response> {
  const call = new Call(project, context, protocolOf(area));
  let reply: Reply;
  try {
    admit(call, area);
    reply = await handler(call);
  } catch (error) {
    const refusal = error instanceof Refusal ? error : new Refusal("emulator_error", String(error));
    call.record.problem ??= `${refusal.code}: ${refusal.message}`;
    // The record should show what was refused.
    await call.body().catch(() => {});
    reply = refusalReply(refusal, area === "a2a");
  }
  await call.send(reply);
  return ALREADY_SENT;
}
