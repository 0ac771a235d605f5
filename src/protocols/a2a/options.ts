import type { AgentCard } from "@a2a-js/sdk";
import type { A2ARequestHandler, AgentExecutor, TaskStore } from "@a2a-js/sdk/server";
import { type AgentOptions, checkAgentOptions } from "../../agent/options.js";
import { ConfigError } from "../../host/errors.js";
import type { ContextBuilder } from "./call-context.js";
import type { CardModifier } from "./card.js";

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
  leaseSeconds?: number;
}

export interface A2AExecutorOptions extends A2ATaskOptions {
  card: AgentCard;
  executor: AgentExecutor;
  requestHandler?: never;
  agent?: never;
  audit?: never;
}

export interface A2AAgentOptions extends A2ATaskOptions, AgentOptions {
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

export function checkA2AOptions(options: A2AOptions): void {
  const { card, executor, requestHandler, agent, taskStore, leaseSeconds } = options;
  const refuse = (message: string) => {
    throw new ConfigError(`a2a(): ${message}`);
  };
  const forms = [executor, requestHandler, agent].filter(Boolean);
  if (forms.length !== 1) refuse("give exactly one of executor, requestHandler and agent.");
  checkAgentOptions(options);
  if (executor && typeof executor.execute !== "function") refuse("executor must have an execute method.");
  if (card ? !card.name : !agent) refuse("card must be an AgentCard with a name.");
  if (requestHandler && (taskStore || leaseSeconds !== undefined)) {
    refuse("taskStore and leaseSeconds do not apply to a requestHandler, which keeps its own store.");
  }
  if (leaseSeconds !== undefined && !(Number.isFinite(leaseSeconds) && leaseSeconds >= 1)) {
    refuse(`leaseSeconds must be a number of at least 1, but it is ${leaseSeconds}.`);
  }
}
