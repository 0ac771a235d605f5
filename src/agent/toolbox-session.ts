// A client that lives as long as its process can outlast its MCP session. MCP then asks it to connect again, which the
// SDKs' clients do not do, and which would cut off the other users' calls on a shared one. So it is done underneath.
import { foundryFetch } from "../foundry/fetch.js";
import { jsonIn, textAt } from "../host/fields.js";

const SESSION_HEADER = "mcp-session-id";
const INITIALIZED = JSON.stringify({ jsonrpc: "2.0", method: "notifications/initialized" });

export type Send = (input: Parameters<typeof fetch>[0], init: RequestInit & { headers: Headers }) => Promise<Response>;

/** Gives a `foundryFetch` that opens a new session when the toolbox has forgotten one, and sends the request again. */
export function renewingSessions(): Send {
  let greeting: string | undefined;
  /** The session in use, by the id that the client knows. */
  const renewed = new Map<string, string>();

  return async (input, init) => {
    const { body } = init;
    const known = init.headers.get(SESSION_HEADER);
    const send = (session: string | null, sent = body, method?: string) => {
      const headers = new Headers(init.headers);
      if (session) headers.set(SESSION_HEADER, session);
      else headers.delete(SESSION_HEADER);
      return foundryFetch(input, { ...init, headers: method ? forMethod(headers, method) : headers, body: sent });
    };
    if (!known && typeof body === "string" && textAt(jsonIn(body), "method") === "initialize") greeting = body;
    const reply = await send(renewed.get(known ?? "") ?? known);
    if (reply.status !== 404 || !known || !greeting || typeof body !== "string") return reply;

    await reply.body?.cancel();
    const opened = await send(null, greeting, "initialize");
    const session = opened.headers.get(SESSION_HEADER);
    const said = await opened.text();
    // The request fails, but a consent link in the refusal is still seen.
    if (!session) return new Response(said, { status: 404, headers: opened.headers });
    renewed.set(known, session);
    await (await send(session, INITIALIZED, "notifications/initialized")).arrayBuffer();
    return send(session);
  };
}

/** Newer versions of MCP repeat a request's method and name in headers. */
export function forMethod(given: Headers, method: string): Headers {
  const headers = new Headers(given);
  if (headers.has("mcp-method")) headers.set("mcp-method", method);
  headers.delete("mcp-name");
  return headers;
}
