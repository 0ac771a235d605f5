// What the rest of the library calls. Nothing here imports OpenTelemetry: until a provider exists, each call is a check.

/** What these functions do once there is a provider. */
export interface Recorder {
  traceHeaders(): Record<string, string>;
  withBaggage<T>(entries: Record<string, string | undefined>, work: () => T): T;
  markFailed(errorType: string): void;
  storageCall(operation: string, seconds: number, errorType: string | undefined): void;
}

type InboundHeaders = Readonly<Record<string, string | undefined>>;

let recorder: Recorder | undefined;
let inboundHeaders: () => InboundHeaders | undefined = () => undefined;

export function recordWith(live: Recorder): void {
  recorder = live;
}

/** The host already follows each request across awaits, and doing so twice would slow every promise. */
export function findRequestWith(find: () => InboundHeaders | undefined): void {
  inboundHeaders = find;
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

/** Fails the active span. `errorType` is a code or a class name, never an exception's text. */
export function markFailed(errorType: string): void {
  recorder?.markFailed(errorType);
}

/**
 * Records the latency of one call to storage.
 *
 * @param operation One of a few fixed words, such as `get`; never a key or a path.
 * @param startedAt `performance.now()` before the call.
 * @param errorType A code or a class name, if the call failed.
 */
export function recordStorageCall(operation: string, startedAt: number, errorType?: string): void {
  recorder?.storageCall(operation, (performance.now() - startedAt) / 1000, errorType);
}
