import { AGENT_RULES, type AgentOptions, checkAgentOptions } from "../../agent/options.js";
import { ConfigError } from "../../host/errors.js";
import { atLeast, checkRules, FUNCTION, type Rule, SWITCH, withMethods } from "../../host/option-rules.js";
import type { Respond } from "./handler/types.js";
import type { ResponseStore } from "./stores/store.js";

/**
 * The options of `responses()`.
 *
 * @example
 * const options: ResponsesOptions = { respond: (request) => request.inputText };
 */
export type ResponsesOptions = ResponsesSettings &
  ({ respond: Respond; agent?: undefined; audit?: undefined } | (AgentOptions & { respond?: undefined }));

/** The options that apply to a handler and to an agent. */
export interface ResponsesSettings {
  /** Default: Foundry's Responses storage when hosted, else files under `AGENTSERVER_STATE_ROOT`. */
  store?: ResponseStore;
  /** Lets hosted callers that have no user id use your `store`. They all share their responses. Default: false. */
  allowAnonymous?: boolean;
  /** How long a running response outlives its process before it is failed or resumed. Default: 120, or 20 if durable. */
  leaseSeconds?: number | undefined;
  /** The largest output of an ended response whose events can be replayed. Default: 128 MiB. */
  replayBytes?: number;
}

const RULES: Record<keyof ResponsesOptions, Rule> = {
  respond: FUNCTION,
  ...AGENT_RULES,
  store: withMethods("get", "create", "delete"),
  allowAnonymous: SWITCH,
  replayBytes: atLeast(0),
};

export function checkOptions(options: ResponsesOptions): void {
  checkRules("responses()", options, RULES);
  const { respond, agent, store, allowAnonymous } = options;
  if (!respond === !agent) throw new ConfigError("responses() needs exactly one of respond and agent.");
  checkAgentOptions(options);
  if (allowAnonymous && !store) throw new ConfigError("allowAnonymous applies only to a store of your own.");
}
