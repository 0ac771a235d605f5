// Gives each attempt at a turn its `invoke_agent` span. With no provider, each function here is one check.
import type { Scope } from "../host/context.js";
import type { HostServices } from "../host/protocol.js";
import { recorder, traceRequest } from "../telemetry/ambient.js";
import { messagesText } from "../telemetry/messages.js";
import { present, shortId } from "../telemetry/settings.js";
import type { TurnTrace } from "../telemetry/turn-trace.js";
import type { Driver } from "./driver.js";
import { outcomeOf, type Shapes, type Takeover, type TurnStart } from "./entries.js";
import type { Turn } from "./run.js";

interface Services<T extends Shapes> {
  host: HostServices;
  driver: Driver<T>;
}

/**
 * Opens the span, and makes it the parent of all that runs in `scope`. That comes before the attempt's entry is stored,
 * since the entry holds the span's ids. The span of an attempt that the log refuses is never ended, and so never sent.
 */
export function openTurnSpan<T extends Shapes>(
  { host: { config }, driver }: Services<T>,
  turn: Turn<T>,
  scope: Scope,
  isResumed: boolean,
): TurnTrace | undefined {
  const request = recorder && (scope.trace ?? traceRequest(scope.ids));
  if (!recorder || !request) return undefined;
  const { run, start } = turn;
  const { conversationId, attributes } = driver.spans.describe(turn);
  const [name, version] = [config.agentName ?? driver.agent, driver.version];
  const attempts = run.entries.filter(
    (entry): entry is TurnStart<T> | Takeover => entry.type === "turn" || entry.type === "takeover",
  );
  const trace = recorder.traceTurn(request, {
    name,
    runId: run.runId,
    isResumed,
    capturesContent: config.telemetry.capturesContent,
    earlier: attempts.findLast((entry) => entry.span && (isResumed || entry !== start))?.span,
    baggage: {
      "azure.ai.agentserver.conversation_id": shortId(conversationId),
      "azure.ai.agentserver.session_id": isResumed ? shortId(start.sessionId) : undefined,
    },
    attributes: present({
      "gen_ai.system": "azure.ai.agentserver",
      "gen_ai.provider.name": "azure.ai.agentserver",
      "gen_ai.agent.name": name,
      "gen_ai.agent.version": version,
      "gen_ai.agent.id": name && version ? `${name}:${version}` : name,
      ...config.telemetry.identity,
      ...present({ "microsoft.session.id": shortId(start.sessionId) }),
      "gen_ai.conversation.id": shortId(conversationId),
      // The portal's list has a row only for a span with this, on whichever protocol.
      "azure.ai.agentserver.response_id": shortId(start.id),
      "agent_host.protocol": driver.protocol,
      correlationId: start.correlationId,
      ...attributes,
    }),
  });
  scope.trace = trace.request;
  return trace;
}

/** Call this once the outcome is stored. A turn that has none is going on elsewhere, or later. */
export function endTurnSpan<T extends Shapes>(
  { driver }: Services<T>,
  turn: Turn<T>,
  trace: TurnTrace,
  end = turn.end,
): void {
  const outcome = end ? outcomeOf(end) : "interrupted";
  const messages = end && trace.capturesContent ? driver.spans.messages(turn) : undefined;
  trace.end({
    outcome,
    errorType:
      end?.type === "end" && outcome === "failed" ? (driver.spans.errorCode?.(end) ?? end.error?.code) : undefined,
    usage: end && driver.spans.usage(turn),
    attributes: {
      "gen_ai.input.messages": messages && messagesText(messages.input),
      "gen_ai.output.messages": messages && messagesText(messages.output),
    },
  });
}
