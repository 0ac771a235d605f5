// What the rest of the library calls. It imports no OpenTelemetry: until a provider exists, each call is one check.
import type { InboundRequest } from "./inbound-request.js";
import type { Recorder } from "./recorder.js";
import type { RequestTrace } from "./request-trace.js";

/** Set once the process has a provider. */
export let recorder: Recorder | undefined;
let inboundHeaders: () => InboundRequest["headers"] = () => undefined;

export function recordWith(live: Recorder): void {
  recorder = live;
}

/** The host already follows each request across awaits, and doing so twice would slow every promise. */
export function findRequestWith(find: typeof inboundHeaders): void {
  inboundHeaders = find;
}

/** Joins the caller's trace. There is none outside a request, or without a provider. */
export function traceRequest(request: InboundRequest): RequestTrace | undefined {
  return request.headers && recorder?.traceRequest(request);
}

/** The `traceparent`, `tracestate` and `baggage` headers that make an outbound call part of the current trace. */
export function traceHeaders(): Record<string, string> {
  if (recorder) return recorder.traceHeaders();
  const { traceparent, tracestate, baggage } = inboundHeaders() ?? {};
  return { ...(traceparent && { traceparent }), ...(tracestate && { tracestate }), ...(baggage && { baggage }) };
}

/** Adds baggage for `work`, for all that it starts and for the response body. An `undefined` entry is skipped. */
export function withBaggage<T>(entries: Record<string, string | undefined>, work: () => T): T {
  return recorder ? recorder.withBaggage(entries, work) : work();
}

/**
 * Records the latency of one call to storage.
 *
 * @param operation One of a few fixed words, such as `GET`; never a key or a path.
 * @param startedAt `performance.now()` before the call.
 * @param errorType A code or a class name, if the call failed.
 */
export function recordStorageCall(operation: string, startedAt: number, errorType?: string): void {
  recorder?.recordStorageCall(operation, startedAt, errorType);
}

/** Counts a run as active. The result takes its outcome, and flushes because its response may be long gone. */
export function recordRun(protocol: string): ((outcome: string) => void) | undefined {
  return recorder?.recordRun(protocol);
}

/** The ids of the active span, for a log line. */
export function traceFields(): { traceId: string; spanId: string } | undefined {
  return recorder?.traceFields();
}

const EARLY_LINES = 1000;
let earlyLines: string[] | undefined;

/** Exports one line of the JSON log. */
export function exportLogLine(line: string): void {
  if (recorder) recorder.exportLogLine(line);
  else if (earlyLines && earlyLines.length < EARLY_LINES) earlyLines.push(line);
}

/** Keeps the lines from before there is a provider. */
export function keepEarlyLines(): void {
  earlyLines ??= [];
}

export function takeEarlyLines(): string[] {
  return earlyLines?.splice(0) ?? [];
}
