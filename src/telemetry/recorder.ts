import {
  type Context,
  context,
  defaultTextMapSetter,
  isSpanContextValid,
  ROOT_CONTEXT,
  trace,
} from "@opentelemetry/api";
import { AsyncLocalStorageContextManager } from "@opentelemetry/context-async-hooks";
import { addBaggage, baggageIds } from "./baggage.js";
import { Flusher, type OwnFlushers } from "./flusher.js";
import { registered } from "./globals.js";
import type { InboundRequest } from "./inbound-request.js";
import { emitLogLine } from "./log-export.js";
import { measureRun, measureStorageCall } from "./metrics.js";
import { RequestTrace, requestOf, w3c } from "./request-trace.js";
import { type Identity, present } from "./settings.js";
import { ModelCallTrace, type TurnOpening, TurnTrace } from "./turn-trace.js";

/** The longest that a hosted reply waits for its spans: enough for a first connection within a region. */
const SPAN_WAIT_MILLISECONDS = 250;

/** What the functions in `ambient.ts` do once there is a provider, be it the host's or the application's. */
export class Recorder {
  readonly recordStorageCall: typeof measureStorageCall = measureStorageCall;
  readonly #identity: Identity;
  readonly #spanFlushers: Flusher[];
  readonly #otherFlushers: Flusher[];
  /** Whether a flush of spans has outlasted the wait for it, and is still going. */
  #isOverdue = false;

  constructor(identity: Identity, own: OwnFlushers | undefined) {
    this.#spanFlushers = own?.spans ?? [new Flusher(() => registered().trace?.getDelegate?.().forceFlush?.())];
    this.#otherFlushers = own?.others ?? [];
    this.#identity = identity;
    if (!registered().context) context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
  }

  traceRequest(request: InboundRequest): RequestTrace {
    return new RequestTrace(request);
  }

  traceTurn(request: RequestTrace, opening: TurnOpening): TurnTrace {
    return new TurnTrace(request, opening, () => {
      for (const flusher of this.#spanFlushers) void flusher.flush();
    });
  }

  traceModelCall(model: string | undefined, host: string): ModelCallTrace {
    return new ModelCallTrace(model, host);
  }

  traceHeaders(): Record<string, string> {
    const headers = {};
    w3c.inject(context.active(), headers, defaultTextMapSetter);
    return headers;
  }

  withBaggage<T>(entries: Record<string, string | undefined>, work: () => T): T {
    const active = context.active();
    requestOf(active)?.addBaggage(entries);
    return context.with(addBaggage(active, entries), work);
  }

  recordRun(protocol: string): (outcome: string) => void {
    const end = measureRun(protocol);
    return (outcome) => {
      end(outcome);
      void this.flushSoon();
    };
  }

  traceFields(): { traceId: string; spanId: string } | undefined {
    const span = trace.getSpanContext(context.active());
    return span && isSpanContextValid(span) ? { traceId: span.traceId, spanId: span.spanId } : undefined;
  }

  /** The ids of the request that a span with this parent belongs to. */
  requestAttributes(parent: Context): Record<string, string> {
    return { ...baggageIds(parent), ...present({ correlationId: requestOf(parent)?.request.correlationId }) };
  }

  exportLogLine(line: string, active: Context = context.active()): void {
    emitLogLine(line, active, this.#identity);
  }

  exportEarlyLines(lines: string[]): void {
    for (const line of lines) this.exportLogLine(line, ROOT_CONTEXT);
  }

  /** Sends spans, and then logs and metrics. It resolves when the spans have left, or have had their time. */
  async flushSoon(): Promise<void> {
    if (this.#isOverdue) for (const flusher of this.#spanFlushers) void flusher.flush();
    else await this.#flushSpans();
    for (const flusher of this.#otherFlushers) void flusher.flush();
  }

  async flush(): Promise<void> {
    await Promise.all([...this.#spanFlushers, ...this.#otherFlushers].map((flusher) => flusher.flush()));
  }

  #flushSpans(): Promise<void> {
    return new Promise((resolve) => {
      const timer = setTimeout(() => {
        this.#isOverdue = true;
        resolve();
      }, SPAN_WAIT_MILLISECONDS);
      void Promise.all(this.#spanFlushers.map((flusher) => flusher.flush())).then(() => {
        clearTimeout(timer);
        this.#isOverdue = false;
        resolve();
      });
    });
  }
}
