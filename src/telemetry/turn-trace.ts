// The spans of one attempt at a turn, in OpenTelemetry's GenAI conventions. Only a `Recorder` loads this file.
import {
  type Attributes,
  type Context,
  context,
  createContextKey,
  isSpanContextValid,
  type Span,
  SpanKind,
  type SpanOptions,
  trace,
} from "@opentelemetry/api";
import { addBaggage } from "./baggage.js";
import { failSpan, type RequestTrace } from "./request-trace.js";
import { shortId } from "./settings.js";

const SCOPE = "foundry-agent-host";
const TURN = createContextKey("foundry-agent-host turn");
/** Each turn replays all earlier steps at once. Without a bound they would push other spans out of the export queue. */
const MOST_REPLAYED_SPANS = 200;

/** A span as a run's log holds it, so that another process can link to it. */
export interface StoredSpan {
  traceId: string;
  spanId: string;
  traceFlags: number;
  parentId?: string | undefined;
}

export interface Tokens {
  inputTokens: number;
  outputTokens: number;
}

export interface TurnOpening {
  name: string;
  runId: string;
  attributes: Attributes;
  /** For the turn's own calls and spans, if its request has not set them. */
  baggage: Record<string, string | undefined>;
  /** The attempt before this one: the one that asked, or the one that was cut off. */
  earlier: StoredSpan | undefined;
  /** A resumed turn has no request of its own, so it goes beside the earlier attempt, in that one's trace. */
  isResumed: boolean;
  capturesContent: boolean;
}

export interface TurnClosing {
  outcome: string;
  errorType: string | undefined;
  usage: Tokens | undefined;
  attributes: Attributes;
}

export class TurnTrace {
  /** Takes the place of the request's trace in the turn's scope. */
  readonly request: RequestTrace;
  readonly stored: StoredSpan | undefined;
  readonly capturesContent: boolean;
  readonly startedAt = Date.now();
  readonly #origin: RequestTrace;
  readonly #runId: string;
  readonly #span: Span;
  readonly #context: Context;
  readonly #flush: () => void;
  /** By the id of the call. */
  readonly #tools = new Map<string, Span>();
  readonly #modelCalls: ModelCallTrace[] = [];
  #replayedSteps = 0;

  constructor(request: RequestTrace, opening: TurnOpening, flush: () => void) {
    const { name, runId, attributes, baggage, earlier, isResumed } = opening;
    let parent = addBaggage(request.parentContext(), baggage);
    if (isResumed) parent = trace.deleteSpan(parent);
    if (isResumed && earlier?.parentId) {
      parent = trace.setSpanContext(parent, { ...earlier, spanId: earlier.parentId, isRemote: true });
    }
    const links = earlier && [{ context: { ...earlier, isRemote: true } }];
    const own = { "gen_ai.operation.name": "invoke_agent", "agent_host.run.id": runId, ...attributes };
    this.#span = trace.getTracer(SCOPE).startSpan(`invoke_agent ${name}`.trim(), { attributes: own, links }, parent);
    this.#context = trace.setSpan(parent, this.#span).setValue(TURN, this);
    this.capturesContent = opening.capturesContent;
    this.request = request.branch(this.#context);
    [this.#origin, this.#runId, this.#flush] = [request, runId, flush];
    const { traceId, spanId, traceFlags } = this.#span.spanContext();
    const ids = { traceId, spanId, traceFlags, parentId: trace.getSpanContext(parent)?.spanId };
    this.stored = isSpanContextValid(ids) ? ids : undefined;
  }

  /** Runs a step inside its span. One that ends after its turn, as at a cancel, was stopped and has not failed. */
  async step<Outcome>(
    name: string,
    work: () => Promise<Outcome>,
    judge: (outcome: Outcome) => { isStopped: boolean; errorType: string | undefined },
  ): Promise<Outcome> {
    const span = this.#stepSpan(name, false, context.active());
    const outcome = await context.with(trace.setSpan(context.active(), span), work);
    const { isStopped, errorType } = judge(outcome);
    if (isStopped) span.setAttribute("agent_host.step.stopped", true);
    end(span, isStopped ? undefined : errorType);
    // If the process is killed, this span is all that shows of the attempt.
    if (span.spanContext().traceFlags) this.#flush();
    return outcome;
  }

  replayedStep(name: string, errorType: string | undefined): void {
    if (++this.#replayedSteps <= MOST_REPLAYED_SPANS) end(this.#stepSpan(name, true, this.#context), errorType);
  }

  hasToolCall(id: string): boolean {
    return this.#tools.has(id);
  }

  toolCall(id: string, name: string, more: Attributes, startTime?: number): void {
    const tool = { "gen_ai.tool.name": shortId(name), "gen_ai.tool.call.id": shortId(id), ...more };
    this.#tools.set(id, operationSpan("execute_tool", name, { attributes: tool, startTime }, this.#context));
  }

  toolResult(id: string, more: Attributes): void {
    this.#tools.get(id)?.setAttributes(more).end();
    this.#tools.delete(id);
  }

  /** Stands for a model call that the host did not see. One that it saw has its span already. */
  reportedUsage(model: string | undefined, usage: Tokens): void {
    if (this.#modelCalls.length > 0) return;
    const attributes = { "gen_ai.request.model": shortId(model), ...usageAttributes(usage) };
    operationSpan("chat", model, { kind: SpanKind.CLIENT, attributes }, this.#context).end();
  }

  addModelCall(call: ModelCallTrace): void {
    this.#modelCalls.push(call);
  }

  end({ outcome, errorType, usage, attributes }: TurnClosing): void {
    // A call that waits for an approval has not run. It gets its span in the turn that gives its result.
    if (outcome !== "paused") for (const span of this.#tools.values()) end(span, errorType);
    // A reply may not have been read to its end.
    for (const call of this.#modelCalls) call.end();
    this.#span.setAttributes({
      "agent_host.turn.outcome": outcome,
      "agent_host.steps.replayed": this.#replayedSteps || undefined,
      ...usageAttributes(usage ?? totalOf(this.#modelCalls)),
      ...attributes,
    });
    end(this.#span, errorType);
    if (errorType) this.#origin.fail(errorType);
  }

  #stepSpan(name: string, isReplayed: boolean, parent: Context): Span {
    const attributes = {
      "agent_host.step.name": shortId(name),
      "agent_host.step.replayed": isReplayed,
      "agent_host.run.id": this.#runId,
    };
    return trace.getTracer(SCOPE).startSpan(spanName("step", name), { attributes }, parent);
  }
}

/** One request to a model, from its start until its reply has been read. */
export class ModelCallTrace {
  /** What the reply has reported so far. */
  usage: Tokens | undefined;
  readonly #span: Span;

  constructor(model: string | undefined, host: string) {
    const attributes = {
      "gen_ai.provider.name": "azure.ai.openai",
      "gen_ai.request.model": shortId(model),
      "server.address": host,
    };
    this.#span = operationSpan("chat", model, { kind: SpanKind.CLIENT, attributes }, context.active());
    (context.active().getValue(TURN) as TurnTrace | undefined)?.addModelCall(this);
  }

  run<Result>(work: () => Result): Result {
    return context.with(trace.setSpan(context.active(), this.#span), work);
  }

  /** Only the first call counts. */
  end(errorType?: string): void {
    if (this.#span.isRecording()) end(this.#span.setAttributes(usageAttributes(this.usage)), errorType);
  }
}

function totalOf(calls: ModelCallTrace[]): Tokens | undefined {
  const usages = calls.flatMap(({ usage }) => usage ?? []);
  const sum = (field: keyof Tokens) => usages.reduce((total, usage) => total + usage[field], 0);
  return usages.length > 0 ? { inputTokens: sum("inputTokens"), outputTokens: sum("outputTokens") } : undefined;
}

function operationSpan(operation: string, subject: string | undefined, options: SpanOptions, parent: Context): Span {
  const attributes = { "gen_ai.operation.name": operation, ...options.attributes };
  return trace.getTracer(SCOPE).startSpan(spanName(operation, subject), { ...options, attributes }, parent);
}

function spanName(operation: string, subject: string | undefined): string {
  return shortId(subject) ? `${operation} ${subject}` : operation;
}

function usageAttributes(usage: Tokens | undefined): Attributes {
  return { "gen_ai.usage.input_tokens": usage?.inputTokens, "gen_ai.usage.output_tokens": usage?.outputTokens };
}

function end(span: Span, errorType: string | undefined): void {
  if (errorType) failSpan(span, errorType);
  span.end();
}
