import type { AgentCard } from "@a2a-js/sdk";
import type { A2ARequestHandler, AgentExecutor, TaskStore } from "@a2a-js/sdk/server";
import { AGENT_RULES, type AgentOptions, checkAgentOptions } from "../../agent/options.js";
import { ConfigError } from "../../host/errors.js";
import { checkRules, FUNCTION, OBJECT, type Rule, SWITCH, withMethods } from "../../host/option-rules.js";
import type { ContextBuilder } from "./rpc/call-context.js";
import type { CardModifier } from "./rpc/card.js";

/** The options that every form of `a2a()` takes. */
export interface A2ASharedOptions {
  cardModifier?: CardModifier;
  /** Makes each call's `ServerCallContext`. A user that it names is combined with the platform's. */
  contextBuilder?: ContextBuilder;
  /** Also serves A2A 0.3. Default: off. */
  legacyCompat?: boolean;
  /** Also takes A2A requests on `POST /invocations`, the route that Foundry always passes through. Default: off. */
  viaInvocations?: boolean;
  /** Serves hosted callers who have no identity, from one shared partition of your own store or handler. Default: off. */
  allowAnonymous?: boolean;
}

/** The options of the forms for which the host runs the tasks. */
export interface A2ATaskOptions extends A2ASharedOptions {
  /** Default: a `FoundryTaskStore` when hosted or for an `agent`, else a `MemoryTaskStore`. */
  taskStore?: TaskStore;
  /** How long a running task outlives its process before it is failed. Default: 120. */
  leaseSeconds?: number | undefined;
}

export interface A2AExecutorOptions extends A2ATaskOptions {
  card: AgentCard;
  executor: AgentExecutor;
  requestHandler?: never;
  agent?: never;
  audit?: never;
}

export interface A2AAgentOptions extends Omit<A2ATaskOptions, "leaseSeconds">, AgentOptions {
  /** Default: one that is derived from the agent. */
  card?: AgentCard;
  executor?: never;
  requestHandler?: never;
}

export interface A2AHandlerOptions extends A2ASharedOptions {
  card: AgentCard;
  /** Keeps its own behaviour and its own store. */
  requestHandler: A2ARequestHandler;
  executor?: never;
  agent?: never;
  audit?: never;
  taskStore?: never;
  leaseSeconds?: never;
}

export type A2AOptions = A2AExecutorOptions | A2AHandlerOptions | A2AAgentOptions;

const RULES: Record<keyof A2AOptions, Rule> = {
  card: [(card) => Boolean(Object(card).name), "an AgentCard with a name"],
  executor: withMethods("execute"),
  requestHandler: OBJECT,
  ...AGENT_RULES,
  taskStore: withMethods("save", "load"),
  cardModifier: FUNCTION,
  contextBuilder: FUNCTION,
  legacyCompat: SWITCH,
  viaInvocations: SWITCH,
  allowAnonymous: SWITCH,
};

export function checkA2AOptions(options: A2AOptions): void {
  checkRules("a2a()", options, RULES, options?.agent ? [] : ["card"]);
  const { executor, requestHandler, agent, taskStore, leaseSeconds } = options;
  if ([executor, requestHandler, agent].filter(Boolean).length !== 1) {
    throw new ConfigError("a2a() needs exactly one of executor, requestHandler and agent.");
  }
  checkAgentOptions(options);
  if (requestHandler && (taskStore || leaseSeconds)) {
    throw new ConfigError("taskStore and leaseSeconds do not apply to a requestHandler, which keeps its own store.");
  }
}
