import { ConfigError } from "../host/errors.js";
import { atLeast, FUNCTION, OBJECT, type Rule } from "../host/option-rules.js";
import type { Audit } from "./audit.js";
import { checkAgent } from "./check.js";
import type { Agent } from "./define.js";

/** The options that make a protocol serve an agent. */
export interface AgentOptions {
  /** What `defineAgent()` returns. */
  agent: Agent;
  /** Is given the record of every turn. Default: a log line. */
  audit?: Audit | undefined;
  /** How long a running turn outlives its process before it is failed or resumed. Default: 120, or 20 if durable. */
  leaseSeconds?: number | undefined;
}

export const AGENT_RULES: Record<keyof AgentOptions, Rule> = {
  agent: OBJECT,
  audit: FUNCTION,
  leaseSeconds: atLeast(1),
};

export function checkAgentOptions({ agent, audit }: { agent?: unknown; audit?: unknown }): void {
  if (agent !== undefined) checkAgent(agent);
  else if (audit !== undefined) throw new ConfigError("The audit option needs the agent option.");
}
