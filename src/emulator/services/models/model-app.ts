import { Hono } from "hono";
import { objectIn } from "../../../host/fields.js";
import { isJsonObject } from "../../../host/json.js";
import type { Identity } from "../identity.js";
import { errorReply } from "../replies.js";
import type { ModelServer } from "./upstream.js";

const NO_MODELS =
  "The emulator was given no models. Start it with --models URL (the option models), where URL is an OpenAI-style " +
  "server such as Ollama, or your Foundry project. In tests, use scriptedModel().";

// The agent's token and the caller's call id stay with the emulator.
const FORWARDED_HEADERS = /^(accept|content-type|user-agent|traceparent|tracestate|openai-beta)$/;

/** The project's `/openai/v1`. It refuses what Foundry is known or reported to refuse, and passes on the rest. */
export function createModelApp(basePath: string, identity: Identity, server: ModelServer | undefined): Hono {
  return new Hono().all(`${basePath}/*`, async ({ req }) => {
    if (!server) return Response.json({ error: { code: "model_not_emulated", message: NO_MODELS } }, { status: 400 });
    if (!identity.accepts(req.header("authorization"))) {
      return errorReply(401, "The token is missing or was not issued here. Give your client foundryOpenAI().");
    }
    const { pathname, search, searchParams } = new URL(req.url);
    const path = pathname.slice(basePath.length);
    if (searchParams.has("api-version")) return errorReply(400, "/openai/v1 takes no api-version.", "api-version");
    if (path === "/embeddings") return errorReply(404, "A project's endpoint is reported not to serve embeddings.");

    const { method, signal } = req.raw;
    const body = method === "GET" || method === "HEAD" ? undefined : Buffer.from(await req.arrayBuffer());
    const isTurn = method === "POST" && (path === "/responses" || path === "/chat/completions");
    const refusal = isTurn ? checkTurn(objectIn(String(body))) : undefined;
    const headers = [...req.raw.headers].filter(([name]) => FORWARDED_HEADERS.test(name));
    return refusal ?? server.fetch(new Request(`http://models${path}${search}`, { method, headers, body, signal }));
  });
}

function checkTurn(body: Record<string, unknown> | undefined): Response | undefined {
  if (!body) return errorReply(400, "The body must be a JSON object.");
  if (!body.model && !body.agent_reference) return errorReply(400, "model must name a deployment.", "model");
  if (String(body.previous_response_id).startsWith("caresp_")) {
    return errorReply(400, "A hosted agent's response is not one of the model's.", "previous_response_id");
  }
  const input = Array.isArray(body.input) ? body.input : [];
  const untyped = input.findIndex((item) => isJsonObject(item) && "role" in item && !item.type);
  if (untyped < 0) return undefined;
  const message = 'Foundry refuses an input message that lacks type: "message". foundryOpenAI() adds it.';
  return errorReply(400, message, `input[${untyped}].type`);
}
