import { listAt, textAt, valueAt } from "../../host/fields.js";
import { isJsonObject } from "../../host/json.js";
import { type Attempt, type Client, RemoteError } from "./client.js";

export const A2A_HEADERS = { "a2a-version": "1.0" };

/** Where and how to send A2A's JSON-RPC. */
export interface A2ARoute {
  url: string;
  tenant?: string | undefined;
  streams?: boolean;
}

export interface FoundCard {
  card: unknown;
  attempt: Attempt;
}

/** The card at the first URL that has one. Only a route that is not there leads on to the next. */
export async function fetchCard(client: Client, [url = "", ...others]: string[]): Promise<FoundCard> {
  try {
    const { body: card, attempt } = await client.request("GET", url, undefined, A2A_HEADERS);
    if (isJsonObject(card) && textAt(card, "name")) return { card, attempt };
    throw new RemoteError("The reply is not an Agent Card.", attempt, "");
  } catch (error) {
    if (others.length > 0 && isAbsent(error)) return fetchCard(client, others);
    throw error;
  }
}

/** Whether the failure means that nothing of the kind is served at the URL. */
export function isAbsent(error: unknown): error is RemoteError {
  if (!(error instanceof RemoteError)) return false;
  const { method, status = 0 } = error.attempt;
  return status === 404 || status === 405 || (method === "GET" && status === 200 && error.body === "");
}

/** The card's JSON-RPC 1.0 interface. */
export function routeOf({ card, attempt }: FoundCard): A2ARoute {
  const entry = listAt(card, "supportedInterfaces").find(
    (candidate) =>
      textAt(candidate, "protocolBinding")?.toUpperCase() === "JSONRPC" &&
      /^1(\.0(\.\d+)?)?$/.test(textAt(candidate, "protocolVersion") ?? ""),
  );
  const url = entry ? URL.parse(textAt(entry, "url") ?? "", attempt.url) : null;
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
    throw new RemoteError("The card lists no HTTP address for JSON-RPC at A2A version 1.0.", attempt, card);
  }
  return {
    url: url.href,
    tenant: textAt(entry, "tenant"),
    streams: valueAt(card, ["capabilities", "streaming"]) === true,
  };
}
