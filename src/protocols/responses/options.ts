import { type AgentOptions, checkAgentOptions } from "../../agent/options.js";
import { ConfigError } from "../../host/errors.js";
import type { Respond } from "./handler.js";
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
  /** How long a running response outlives its process before it is failed. Default: 120. */
  leaseSeconds?: number;
  /** The events that are kept for replay after their responses have ended. Default: 128 MiB. */
  replayBytes?: number;
}

export function checkOptions(options: ResponsesOptions): void {
  if (options?.agent ? options.respond : typeof options?.respond !== "function") {
    throw new ConfigError("responses() needs a respond function or an agent, and not both.");
  }
  checkAgentOptions(options);
  const { store, allowAnonymous, leaseSeconds, replayBytes } = options;
  if (store && [store.get, store.create, store.delete].some((method) => typeof method !== "function")) {
    throw new ConfigError("The store of responses() needs the methods get, create and delete.");
  }
  if (allowAnonymous && !store) throw new ConfigError("allowAnonymous applies only to a store of your own.");
  checkAtLeast(1, "leaseSeconds", leaseSeconds);
  checkAtLeast(0, "replayBytes", replayBytes);
}

function checkAtLeast(least: number, name: string, value: number | undefined): void {
  if (value === undefined || (Number.isFinite(value) && value >= least)) return;
  throw new ConfigError(`The ${name} of responses() must be a number of at least ${least}, but it is ${value}.`);
}
