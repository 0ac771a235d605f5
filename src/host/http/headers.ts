import { unescape as percentDecode } from "node:querystring";
import { randomHex, randomUuid } from "../random.js";

export const CALL_ID_HEADER = "x-agent-foundry-call-id";
export const USER_ID_HEADER = "x-agent-user-id";
export const SESSION_ID_HEADER = "x-agent-session-id";
export const CORRELATION_ID_HEADER = "x-client-correlation-id";

/** Request headers by lower-case name. Repeated ones are joined with a comma. */
export type HeaderMap = Readonly<Record<string, string | undefined>>;

export interface RequestIds {
  callId: string | undefined;
  userId: string | undefined;
  sessionId: string | undefined;
  correlationId: string;
  requestId: string;
  clientRequestId: string | undefined;
  clientHeaders: Record<string, string>;
  headers: HeaderMap;
}

const TRACEPARENT = /^[\da-f]{2}-(?!0{32})([\da-f]{32})-[^-]+-[^-]/i;
const CORRELATION_BAGGAGE = /(?:^|,)\s*x-client-correlation-id=([^,;\s]+)/;
// These ids go back out in headers and onto every log line.
const ECHOABLE = /^[\x20-\x7e]{1,256}$/;

/** Reads the platform's request headers. An empty one counts as missing. */
export function readRequestIds(headers: HeaderMap, sessionId: string | undefined): RequestIds {
  const traceId = headers.traceparent && TRACEPARENT.exec(headers.traceparent)?.[1]?.toLowerCase();
  const clientHeaders: Record<string, string> = {};
  for (const name in headers) {
    if (name.startsWith("x-client-")) clientHeaders[name] = headers[name] ?? "";
  }
  return {
    callId: headers[CALL_ID_HEADER] || undefined,
    userId: headers[USER_ID_HEADER] || undefined,
    sessionId,
    correlationId: correlationIdIn(headers) || traceId || randomUuid(),
    requestId: traceId || echoable(headers["x-request-id"]) || randomHex(),
    clientRequestId: echoable(headers["x-ms-client-request-id"]),
    clientHeaders,
    headers,
  };
}

/** The correlation id that the caller chose. */
export function correlationIdIn(headers: HeaderMap): string | undefined {
  return echoable(headers[CORRELATION_ID_HEADER]) || correlationIn(headers.baggage);
}

/** The id that a calling agent's `foundryFetch` put into the baggage. */
function correlationIn(baggage: string | undefined): string | undefined {
  const encoded = baggage && CORRELATION_BAGGAGE.exec(baggage)?.[1];
  return encoded && echoable(percentDecode(encoded));
}

function echoable(value: string | undefined): string | undefined {
  return value !== undefined && ECHOABLE.test(value) ? value : undefined;
}

/** The media type of a `Content-Type` value, in lower case and without parameters. */
export function mediaType(contentType: string | null | undefined): string {
  return before(";", contentType ?? "")
    .trim()
    .toLowerCase();
}

/** The text up to a mark. `split` takes several times as long. */
export function before(mark: string, text: string): string {
  const at = text.indexOf(mark);
  return at < 0 ? text : text.slice(0, at);
}

/** The key by which a caller marks its retries. The gateway forwards only the `x-client-` form. */
export function retryKeyIn(headers: HeaderMap): string | undefined {
  return headers["x-client-idempotency-key"]?.trim() || headers["idempotency-key"]?.trim() || undefined;
}
