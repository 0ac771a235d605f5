import { STATUS_CODES } from "node:http";
import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import type { Refusal } from "../refusal.js";

/**
 * What a route gives when it has written to the socket itself. If a host was listening before this module loaded, the
 * original is of Hono's own class, which its server would write out. A clone never is.
 */
export const ALREADY_SENT: Response = RESPONSE_ALREADY_SENT.clone();

/** An answer that has yet to be sent. */
export interface Reply {
  status: number;
  headers: Record<string, string>;
  body: Iterable<Buffer> | AsyncIterable<Buffer>;
}

export function jsonReply(value: unknown, status = 200, type = "application/json"): Reply {
  return { status, headers: { "content-type": type }, body: [Buffer.from(JSON.stringify(value))] };
}

/** A time as Foundry's records have it: whole seconds since 1970. */
export function unixTime(milliseconds: number): number {
  return Math.floor(milliseconds / 1000);
}

export function emptyReply(): Reply {
  return { status: 204, headers: {}, body: [] };
}

/** The A2A routes refuse with a problem document, and all others with Foundry's error envelope. */
export function refusalReply({ code, message, status, details }: Refusal, isA2A: boolean): Reply {
  const title = code === "agent_not_found" ? "Agent Not Found" : STATUS_CODES[status];
  const reply = isA2A
    ? jsonReply({ type: code, title, status, detail: message }, status, "application/problem+json")
    : jsonReply({ error: { code, message } }, status);
  if (details) reply.headers["x-adc-response-details"] = details;
  if (status === 401) reply.headers["www-authenticate"] = "Bearer";
  if (status === 429) reply.headers["retry-after"] = "1";
  return reply;
}
