import {
  type Attributes,
  type Context,
  context,
  createContextKey,
  defaultTextMapGetter,
  ROOT_CONTEXT,
  type Span,
  SpanKind,
  SpanStatusCode,
  type TextMapPropagator,
  trace,
} from "@opentelemetry/api";
import { CompositePropagator, W3CBaggagePropagator, W3CTraceContextPropagator } from "@opentelemetry/core";
import { addBaggage } from "./baggage.js";
import type { InboundRequest } from "./inbound-request.js";

export interface SpanDescription {
  scope: string;
  name: string;
  kind: "SERVER" | "INTERNAL";
  attributes: Attributes;
}

/** Foundry speaks W3C, whichever propagator the application registered. */
export const w3c: TextMapPropagator = new CompositePropagator({
  propagators: [new W3CTraceContextPropagator(), new W3CBaggagePropagator()],
});

const REQUEST = createContextKey("foundry-agent-host request");

export function requestOf(active: Context): RequestTrace | undefined {
  return active.getValue(REQUEST) as RequestTrace | undefined;
}

export function failSpan(span: Span, errorType: string): void {
  span.setAttribute("error.type", errorType).setStatus({ code: SpanStatusCode.ERROR });
}

/** One request's place in a trace, and the spans that the host opened for it. */
export class RequestTrace {
  readonly request: InboundRequest;
  /** The outermost comes first. */
  readonly spans: Span[] = [];
  #context: Context;

  constructor(request: InboundRequest, within: Context = inboundContext(request)) {
    this.request = request;
    this.#context = within.setValue(REQUEST, this);
  }

  /** The same request, for work that has a span of its own and may outlive the request's. */
  branch(within: Context): RequestTrace {
    return new RequestTrace(this.request, within);
  }

  /** Where a span of the host's goes. The application's middleware may have opened one since the request began. */
  parentContext(): Context {
    return this.spans.length === 0 ? underOwnSpan(this.#context) : this.#context;
  }

  run<T>(work: () => T): T {
    return context.with(this.#context, work);
  }

  /** It holds from the next `run` on. */
  addBaggage(entries: Record<string, string | undefined>): void {
    this.#context = addBaggage(this.#context, entries);
  }

  /** Opens a span inside those that are open. It is the parent of the request's work from the next `run` on. */
  open({ scope, name, kind, attributes }: SpanDescription): void {
    const options = { kind: SpanKind[kind], attributes: { ...attributes, correlationId: this.request.correlationId } };
    const span = trace.getTracer(scope).startSpan(name, options, this.parentContext());
    this.spans.push(span);
    this.#context = trace.setSpan(this.#context, span);
  }

  setAttribute(name: string, value: string): void {
    for (const span of this.spans) span.setAttribute(name, value);
  }

  fail(errorType: string): void {
    for (const span of this.spans) failSpan(span, errorType);
  }

  end(): void {
    for (const span of this.spans.splice(0).reverse()) span.end();
  }
}

function inboundContext({ headers = {} }: InboundRequest): Context {
  const inbound = w3c.extract(ROOT_CONTEXT, headers, defaultTextMapGetter);
  return addBaggage(underOwnSpan(inbound), { x_request_id: headers["x-request-id"]?.slice(0, 256) || undefined });
}

/** An application that instruments `node:http`, or calls `host.fetch` in a span, has a nearer parent for us. */
function underOwnSpan(inbound: Context): Context {
  const own = trace.getActiveSpan();
  const caller = trace.getSpanContext(inbound);
  const isNearer = own?.isRecording() && (!caller || caller.traceId === own.spanContext().traceId);
  return own && isNearer ? trace.setSpan(inbound, own) : inbound;
}
