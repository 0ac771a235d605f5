import { recorder } from "./ambient.js";
import type { Recorder } from "./recorder.js";
import type { Identity } from "./settings.js";

/** The scope of A2A operation spans. They describe the Agent Card, which may differ from the deployment. */
export const CARD_SCOPE = "Azure.AI.AgentServer.A2A";

interface StampedSpan {
  readonly attributes: Readonly<Record<string, unknown>>;
  readonly instrumentationScope?: { name: string };
  setAttribute(name: string, value: string): unknown;
}

/** A span processor for any version of the OpenTelemetry SDK. */
export interface StampingProcessor {
  onStart(span: StampedSpan, parentContext: unknown): void;
  onEnding(span: StampedSpan): void;
  onEnd(): void;
  forceFlush(): Promise<void>;
  shutdown(): Promise<void>;
}

/** Puts the request's ids and the deployment's identity on every span. */
export function stampingProcessor(identity: Identity): StampingProcessor {
  const agent = Object.entries(identity).filter(([name]) => name.startsWith("gen_ai.agent."));
  return {
    onStart(span, parentContext) {
      const ids = recorder?.requestAttributes(parentContext as Parameters<Recorder["requestAttributes"]>[0]);
      for (const [name, value] of Object.entries({ ...identity, ...ids })) {
        if (span.attributes[name] === undefined) span.setAttribute(name, value);
      }
    },
    // Frameworks set these to their own names for the agent, by which the portal would not find it.
    onEnding(span) {
      if (span.instrumentationScope?.name === CARD_SCOPE) return;
      for (const [name, value] of agent) span.setAttribute(name, value);
    },
    onEnd() {},
    async forceFlush() {},
    async shutdown() {},
  };
}
