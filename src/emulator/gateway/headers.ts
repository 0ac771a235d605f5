import type { IncomingHttpHeaders } from "node:http";
import { CALL_ID_HEADER, SESSION_ID_HEADER, USER_ID_HEADER } from "../../host/http/headers.js";
import type { ProtocolName } from "../../inspector/view.js";
import { A2A_HEADERS, FORWARDED_HEADERS, RETURNED_HEADERS } from "../guesses.js";
import { protocolsOf } from "../settings.js";
import type { Call } from "./call.js";
import { headerValue } from "./header-text.js";

/** The headers for the container, on a route of the protocol `served`. */
export function headersForContainer(call: Call, served: ProtocolName): Record<string, string> {
  const { record, platform } = call;
  const sent = Object.entries(call.headers).map(([name, value]) => [name, String(value)] as const);
  const isForwarded = (name: string) =>
    FORWARDED_HEADERS.includes(name) ||
    (name.startsWith("x-client-") && record.protocol !== "a2a") ||
    (name === SESSION_ID_HEADER && served === "invocations") ||
    (A2A_HEADERS.includes(name) && served === "a2a");
  // Callers expect these to arrive, and each does on another protocol.
  const expected = record.protocol === "a2a" ? "x-client-" : "a2a-";
  // `foundryFetch` sends the correlation id as baggage too, so that one is not lost.
  const isLost = (name: string) => name.startsWith(expected) && !call.headers.baggage?.includes(`${name}=`);
  const dropped = sent.map(([name]) => name).filter(isLost);
  if (dropped.length > 0) record.notes.push(`Not forwarded on this route: ${dropped.join(", ")}.`);

  const headers = Object.fromEntries(sent.filter(([name]) => isForwarded(name)));
  headers.traceparent = `00-${record.traceId}-${record.id}-01`;
  // Version 1.0.0 of Responses and Invocations is from before these headers.
  const isOutdated = served !== "a2a" && protocolsOf(platform.settings).get(served) === "1.0.0";
  if (platform.settings.identity && !isOutdated) {
    headers[USER_ID_HEADER] = headerValue(call.user);
    headers[CALL_ID_HEADER] = platform.services.callIdFor(call.user);
  }
  return headers;
}

export function headersForCaller(headers: IncomingHttpHeaders): Record<string, string> {
  const returned = Object.entries(headers).filter(([name]) => RETURNED_HEADERS.test(name));
  return Object.fromEntries(returned.map(([name, value]) => [name, String(value)]));
}
