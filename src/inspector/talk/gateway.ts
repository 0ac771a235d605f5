import { parseSseStream } from "@a2a-js/sdk";
import { jsonIn, textAt } from "../../host/fields.js";
import type { Caller, Exchange } from "./turn.js";

const EVENT_BYTES = 64 * 1024 * 1024;

export interface GatewayRequest {
  /** With one, the request is a POST. */
  body?: string;
  headers?: Record<string, string>;
  signal?: AbortSignal;
}

export interface ReplyEvent {
  /** `reply` for a body that is no stream. */
  event: string;
  data: string;
}

/** The gateway or the agent said no. Any other error is a broken connection. */
export class Refused extends Error {}

/** Calls a public route as any client would. `path` follows `protocols/`. */
export function callGateway({ agent, user }: Caller, path: string, request: GatewayRequest = {}): Promise<Response> {
  const url = new URL(`${agent.endpoint}/protocols/${path}`, location.origin);
  url.searchParams.set("api-version", "v1");
  const headers = { authorization: `Bearer ${user}`, "content-type": "application/json", ...request.headers };
  return fetch(url, { ...request, method: request.body === undefined ? "GET" : "POST", headers });
}

/** Sends the request that carries a turn, and ties the turn to the gateway's record of it. */
export async function openTurn(exchange: Exchange, path: string, request: GatewayRequest): Promise<Response> {
  const response = await callGateway(exchange, path, { ...request, signal: exchange.signal });
  exchange.turn.callId = response.headers.get("apim-request-id") ?? undefined;
  exchange.turn.state = "working";
  exchange.changed();
  return response;
}

export async function readJson(response: Response): Promise<unknown> {
  await requireOk(response);
  return response.json();
}

/** Each server-sent event as it arrives, or else the whole body as one event. */
export async function* readEvents(response: Response): AsyncGenerator<ReplyEvent> {
  await requireOk(response);
  if (!response.body || !response.headers.get("content-type")?.includes("text/event-stream")) {
    return yield { event: "reply", data: await response.text() };
  }
  for await (const { type, data } of parseSseStream(response, EVENT_BYTES)) yield { event: type, data };
}

async function requireOk(response: Response): Promise<void> {
  if (response.ok) return;
  const text = await response.text();
  const body = jsonIn(text);
  // The page shows an agent's own envelope alike on every protocol.
  if (textAt(body, "errorCode")) throw new Refused(text);
  throw new Refused(`${response.status}: ${textAt(body, "error", "message") ?? textAt(body, "detail") ?? text}`);
}
