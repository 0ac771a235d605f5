import { failureIn, isEnvelope } from "../../client/failure.js";
import { type Content, contentOf } from "../../client/stream.js";
import { type Caller, type Exchange, failureText } from "./turn.js";

export interface GatewayRequest {
  /** With one, the request is a POST. */
  body?: string;
  headers?: Record<string, string>;
  signal?: AbortSignal;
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
  return (await readContent(response)).body;
}

/** Reads a whole body. An HTTP error throws. */
export async function readContent(response: Response): Promise<Content> {
  const content = contentOf(await response.text());
  if (response.ok) return content;
  const failure = failureIn(content.text);
  // The page shows an agent's own envelope alike on every protocol.
  throw new Refused(isEnvelope(content.body) ? failureText(failure) : `${response.status}: ${failure.message}`);
}
