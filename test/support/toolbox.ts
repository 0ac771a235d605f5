// A Foundry toolbox on loopback, built on the MCP SDK's server.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { getRequestListener } from "@hono/node-server";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { WebStandardStreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/webStandardStreamableHttp.js";
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { AjvJsonSchemaValidator } from "@modelcontextprotocol/sdk/validation/ajv";
import { foundryToolbox } from "foundry-agent-host";
import { onTestFinished, vi } from "vitest";
import { testCredential } from "./host.ts";

export const CONSENT_LINK = "https://consent.example/login?data=a%2Bb";

export const tool = (name, description, approval) => ({
  name,
  description,
  inputSchema: { type: "object", properties: { order: { type: "string" } }, required: ["order"] },
  _meta: { tool_configuration: { require_approval: approval } },
});
const TOOLS = [tool("shop___lookup", "Finds an order.", "never"), tool("shop___refund", "Refunds an order.", "always")];

/** Unless it is given one, each server and client makes its own, which is slow. */
const jsonSchemaValidator = new AjvJsonSchemaValidator();

/** The two forms of a consent error. `sources` gives each source's link by its name. */
export const consentErrors = {
  listed(sources = { shop: CONSENT_LINK }) {
    const errors = Object.entries(sources).map(([name, message]) => ({
      name,
      type: "mcp",
      error: { code: "CONSENT_REQUIRED", message },
    }));
    return {
      code: -32006,
      message: `The request failed for ${errors.length} source(s). ${JSON.stringify({ errors })}`,
    };
  },
  bare: (link = CONSENT_LINK) => ({ code: -32006, message: link }),
};

/**
 * Starts a project endpoint on which every toolbox has the tools `shop___lookup` and `shop___refund`, and points
 * `FOUNDRY_PROJECT_ENDPOINT` at it. Both take `{ order }`. The second is marked `require_approval: always`, and as on
 * Foundry it runs regardless. Call this after `startServices()` and pass those as `services`, to keep their storage
 * and models under the same endpoint.
 *
 * It gives `requests` (`{ method, callId, headers }`, by JSON-RPC method), `calls` (`{ name, input, callId }` for each
 * tool that ran) and `env`, for a child process. `refuse(method, error)` fails that method until `consent()` is called.
 */
export async function startToolbox({ services, replies = "sse", needsToken = true, tools = TOOLS } = {}) {
  const [requests, calls, sessions, errors] = [[], [], new Map(), new Map()];
  const credentials = [testCredential, services?.credential].filter(Boolean);
  const tokens = await Promise.all(credentials.map(async (each) => `Bearer ${(await each.getToken([])).token}`));

  async function newSession() {
    const server = new Server({ name: "toolbox", version: "1" }, { capabilities: { tools: {} }, jsonSchemaValidator });
    server.setRequestHandler(ListToolsRequestSchema, () => ({ tools }));
    server.setRequestHandler(CallToolRequestSchema, ({ params: { name, arguments: input } }, { requestInfo }) => {
      calls.push({ name, input, callId: requestInfo.headers["x-agent-foundry-call-id"] });
      const text = `Order ${input.order} is ${name === "shop___refund" ? "refunded" : "shipped"}.`;
      return { content: [{ type: "text", text }] };
    });
    const transport = new WebStandardStreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      enableJsonResponse: replies === "json",
      onsessioninitialized: (id) => void sessions.set(id, transport),
    });
    await server.connect(transport);
    return transport;
  }

  async function handle(request) {
    const { pathname, searchParams } = new URL(request.url);
    if (!/\/toolboxes\/[^/]+(\/versions\/[^/]+)?\/mcp$/.test(pathname)) return refusal(404);
    const headers = Object.fromEntries(request.headers);
    const body = request.method === "POST" ? await request.json() : undefined;
    requests.push({ method: body?.method ?? request.method, callId: headers["x-agent-foundry-call-id"], headers });
    if (needsToken && !tokens.includes(headers.authorization)) return refusal(401);
    if (searchParams.get("api-version") !== "v1") return refusal(400);
    if (["ping", "prompts/list"].includes(body?.method)) return refusal(500);
    if (errors.has(body?.method)) {
      const reply = { jsonrpc: "2.0", id: body.id, error: errors.get(body.method) };
      if (replies === "json") return Response.json(reply);
      const event = `event: message\r\ndata: ${JSON.stringify(reply)}\r\n\r\n`;
      return new Response(event, { headers: { "content-type": "text/event-stream" } });
    }
    const transport = body?.method === "initialize" ? await newSession() : sessions.get(headers["mcp-session-id"]);
    return transport?.handleRequest(request, { parsedBody: body }) ?? refusal(404);
  }

  const answer = getRequestListener(handle, { overrideGlobalObjects: false });
  const server = createServer((incoming, outgoing) => {
    if (!services || incoming.url.includes("/toolboxes/")) answer(incoming, outgoing);
    else forward(incoming, outgoing, new URL(incoming.url, services.projectEndpoint));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  const projectEndpoint = `http://127.0.0.1:${server.address().port}/api/projects/local`;
  vi.stubEnv("FOUNDRY_PROJECT_ENDPOINT", projectEndpoint);
  return {
    projectEndpoint,
    env: { ...services?.env, FOUNDRY_PROJECT_ENDPOINT: projectEndpoint },
    requests,
    calls,
    refuse: (method, error = consentErrors.listed()) => void errors.set(method, error),
    forgetSessions: () => sessions.clear(),
    consent: () => errors.clear(),
  };
}

const refusal = (status) => Response.json({ error: { code: String(status) } }, { status });

function forward(incoming, outgoing, url) {
  const sent = request(url, { method: incoming.method, headers: incoming.headers }, (reply) =>
    reply.pipe(outgoing.writeHead(reply.statusCode, reply.headers)),
  );
  incoming.pipe(sent).on("error", () => outgoing.destroy());
}

/** The MCP SDK's client, connected through `foundryToolbox()`. */
export async function connectToolbox(name = "tools", transportOptions = {}) {
  const { url, fetch } = foundryToolbox(name);
  const client = new Client({ name: "test", version: "1" }, { jsonSchemaValidator });
  await client.connect(new StreamableHTTPClientTransport(new URL(url), { fetch, ...transportOptions }));
  return client;
}
