// A Foundry toolbox, as MCP clients reach it.
import { AsyncResource } from "node:async_hooks";
import { requireProjectEndpoint } from "../foundry/endpoint.js";
import { watchReply } from "../foundry/watch-reply.js";
import { readConfig } from "../host/config.js";
import { jsonIn, textAt } from "../host/fields.js";
import { CALL_ID_HEADER } from "../host/http/headers.js";
import { pauseForConsent } from "./toolbox-consent.js";
import { checkCalls, noteMarks } from "./toolbox-marks.js";
import { forMethod, renewingSessions, type Send } from "./toolbox-session.js";

/** What an MCP client needs for its Streamable HTTP transport. */
export interface FoundryToolbox {
  url: string;
  fetch: typeof fetch;
}

/**
 * Points an MCP client at a toolbox of the project. Each request goes as the user of the turn that makes it. If that
 * user has yet to consent to one of the toolbox's connections, the run pauses and the caller gets the link.
 *
 * @param options.version Default: the toolbox's default version.
 * @example
 * const { url, fetch } = foundryToolbox("support-tools");
 * await client.connect(new StreamableHTTPClientTransport(new URL(url), { fetch }));
 */
export function foundryToolbox(name: string, { version }: { version?: string | undefined } = {}): FoundryToolbox {
  const path = segment(name, "name") + (version === undefined ? "" : `/versions/${segment(version, "version")}`);
  const url = `${requireProjectEndpoint(readConfig())}/toolboxes/${path}/mcp?api-version=v1`;
  const toolbox = { name: name.trim(), url, send: renewingSessions() };
  return { url, fetch: (input, init) => toolboxFetch(toolbox, input, init) };
}

function segment(text: string, what: string): string {
  if (typeof text === "string" && !/^\.{0,2}$/.test(text.trim())) return encodeURIComponent(text.trim());
  throw new TypeError(`foundryToolbox() needs the toolbox's ${what} as text.`);
}

async function toolboxFetch(
  { name, url, send }: { name: string; url: string; send: Send },
  ...[input, init]: Parameters<typeof fetch>
): Promise<Response> {
  const request = input instanceof Request ? input : undefined;
  const headers = new Headers(init?.headers ?? request?.headers);
  // MCP's optional standing stream would outlive its turn, and reconnect for ever with that turn's call id.
  const isGet = (init?.method ?? request?.method ?? "GET") === "GET";
  if (isGet && headers.get("accept") === "text/event-stream" && !headers.has("last-event-id")) {
    return new Response(null, { status: 405 });
  }
  // A call id among the client's fixed headers is that of the turn that connected.
  headers.delete(CALL_ID_HEADER);
  if (!headers.has("foundry-features")) headers.set("foundry-features", "Toolboxes=V1Preview");
  // Bound to this turn and step, since a stream's callbacks run in the context of whoever reads it.
  const see = AsyncResource.bind((json: string) => {
    noteMarks(url, json);
    pauseForConsent(json, name);
  });
  /** A message of our own, in the client's session. */
  async function post(message: object): Promise<unknown[]> {
    const own = forMethod(headers, String(textAt(message, "method")));
    const sent = { method: "POST", headers: own, body: JSON.stringify(message), signal: init?.signal };
    const replies: string[] = [];
    await (await watchReply(await send(url, sent), (json) => replies.push(json))).arrayBuffer();
    for (const json of replies) see(json);
    return replies.map((json) => jsonIn(json));
  }
  await checkCalls(url, () => new Request(request?.clone() ?? input, { ...init, signal: null }).text(), post);
  return watchReply(await send(input, { ...init, headers }), see);
}
