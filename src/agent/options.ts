import { ConfigError } from "../host/errors.js";
import type { Audit } from "./audit.js";
import { checkAgent } from "./check.js";
import type { Agent } from "./define.js";

/** The options that make a protocol serve an agent. */
export interface AgentOptions {
  /** What `defineAgent()` returns. */
  agent: Agent;
  /** Is given the record of every turn. Default: a log line. */
  audit?: Audit | undefined;
}

export function checkAgentOptions({ agent, audit }: { agent?: unknown; audit?: unknown }): void {
  if (agent !== undefined) checkAgent(agent);
  if (audit !== undefined && (agent === undefined || typeof audit !== "function")) {
    throw new ConfigError("The audit option must be a function, and needs the agent option.");
  }
}
