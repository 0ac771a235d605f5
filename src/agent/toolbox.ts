// A Foundry toolbox, as MCP clients reach it.
import { AsyncLocalStorage, AsyncResource } from "node:async_hooks";
import { requireProjectEndpoint } from "../foundry/endpoint.js";
import { foundryFetch } from "../foundry/fetch.js";
import { watchReply } from "../foundry/watch-reply.js";
import { readConfig } from "../host/config.js";
import { currentScope } from "../host/context.js";
import { jsonIn, listAt, textAt, valueAt } from "../host/fields.js";
import { CALL_ID_HEADER } from "../host/http/headers.js";
import { requestConsent } from "./execute.js";
import { CONSENT_REQUIRED, type Consent } from "./questions.js";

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
  return {
    url: `${requireProjectEndpoint(readConfig())}/toolboxes/${path}/mcp?api-version=v1`,
    fetch: (input, init) => toolboxFetch(name.trim(), input, init),
  };
}

/** For each tool's name, the toolboxes that mark it. */
const markedTools = new Map<string, Set<string>>();
const unapproved = new AsyncLocalStorage<true>();

/**
 * Whether a toolbox has listed a tool of this name to this process with `require_approval: always`. It serves MCP
 * clients that drop a tool's `_meta`, as LangChain's does.
 */
export function toolboxRequiresApproval(toolName: string): boolean {
  return markedTools.has(toolName);
}

/**
 * Runs code that cannot ask, such as an agent that is used as a tool. Its calls of a toolbox's tools that are marked
 * `require_approval: always` throw, and are not sent.
 */
export function withoutToolboxApproval<Result>(work: () => Result): Result {
  return unapproved.run(true, work);
}

function refuseMarkedCall(toolbox: string, body: unknown): void {
  const call = typeof body === "string" ? jsonIn(body) : undefined;
  const tool = textAt(call, "params", "name") ?? "";
  if (textAt(call, "method") !== "tools/call" || !markedTools.get(tool)?.has(toolbox)) return;
  const message = `${tool} needs approval, which a call from inside another tool cannot get.`;
  currentScope().log.warn(`${message} Give it to the agent itself, or make the outer tool need approval.`);
  throw new Error(message);
}

function noteMarkedTools(toolbox: string, json: string): void {
  if (!json.includes("require_approval")) return;
  for (const tool of listAt(jsonIn(json), "result", "tools")) {
    const isMarked = textAt(tool, "_meta", "tool_configuration", "require_approval") === "always";
    const name = textAt(tool, "name") ?? "";
    if (isMarked) markedTools.set(name, new Set(markedTools.get(name)).add(toolbox));
  }
}

function segment(text: string, what: string): string {
  if (typeof text === "string" && !/^\.{0,2}$/.test(text.trim())) return encodeURIComponent(text.trim());
  throw new TypeError(`foundryToolbox() needs the toolbox's ${what} as text.`);
}

async function toolboxFetch(name: string, ...[input, init]: Parameters<typeof fetch>): Promise<Response> {
  const request = input instanceof Request ? input : undefined;
  const headers = new Headers(init?.headers ?? request?.headers);
  // MCP's optional standing stream would outlive its turn, and reconnect for ever with that turn's call id.
  const isGet = (init?.method ?? request?.method ?? "GET") === "GET";
  if (isGet && headers.get("accept") === "text/event-stream" && !headers.has("last-event-id")) {
    return new Response(null, { status: 405 });
  }
  if (unapproved.getStore()) refuseMarkedCall(name, init?.body);
  // A call id among the client's fixed headers is that of the turn that connected.
  headers.delete(CALL_ID_HEADER);
  if (!headers.has("foundry-features")) headers.set("foundry-features", "Toolboxes=V1Preview");
  const response = await foundryFetch(input, { ...init, headers });

  // Bound to this turn and step, since a stream's callbacks run in the context of whoever reads it.
  return watchReply(
    response,
    AsyncResource.bind((json: string) => {
      noteMarkedTools(name, json);
      const consent = consentIn(json, name);
      if (consent.length > 0) requestConsent(consent);
    }),
  );
}

/** Only the toolbox can set an error's code. A link anywhere else, such as in a tool's result, could be anyone's. */
function consentIn(json: string, toolbox: string): Consent[] {
  // Spares large results a second parse.
  if (!json.includes(String(CONSENT_REQUIRED))) return [];
  const reply = jsonIn(json);
  if (valueAt(reply, ["error", "code"]) !== CONSENT_REQUIRED) return [];
  // The message is either the link, or prose and then JSON that lists the sources which failed.
  const message = textAt(reply, "error", "message") ?? "";
  const sources = listAt(jsonIn(message.slice(message.indexOf("{"))), "errors")
    .filter((source) => textAt(source, "error", "code") === "CONSENT_REQUIRED")
    .map((source) => ({ link: textAt(source, "error", "message"), serverLabel: textAt(source, "name") }));
  return (sources.length > 0 ? sources : [{ link: message, serverLabel: toolbox }])
    .map(({ link = "", serverLabel = toolbox }) => ({ link: link.trim(), serverLabel }))
    .filter(({ link }) => /^https:\/\/\S+$/i.test(link) && URL.canParse(link));
}
