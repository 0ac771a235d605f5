import { type AgentOptions, checkAgentOptions } from "../../agent/options.js";
import { requireCaller, requireCallId } from "../../host/caller.js";
import { ConfigError } from "../../host/errors.js";
import type { Exchange } from "../../host/exchange.js";
import { SESSION_ID_HEADER } from "../../host/headers.js";
import type { HostServices, MountedProtocol, Protocol, Route } from "../../host/protocol.js";
import { agentResponder } from "./agent.js";
import { create } from "./create.js";
import { errorReply, failureReply, Refusal } from "./errors.js";
import type { Respond } from "./handler.js";
import { LiveResponses } from "./live.js";
import type { Service } from "./service.js";
import { cancel, listInputItems, remove, retrieve } from "./stored.js";
import { fileStore } from "./stores/file-store.js";
import { FoundryArchive } from "./stores/foundry-archive.js";
import { KeyedArchive } from "./stores/keyed-archive.js";
import type { ResponseStore } from "./stores/store.js";

/**
 * The options of `responses()`.
 *
 * @example
 * const options: ResponsesOptions = { respond: (request) => request.inputText };
 */
export type ResponsesOptions = StoreOptions &
  ({ respond: Respond; agent?: undefined; audit?: undefined } | (AgentOptions & { respond?: undefined }));

interface StoreOptions {
  /** Default: Foundry's Responses storage when hosted, else files under `AGENTSERVER_STATE_ROOT`. */
  store?: ResponseStore;
  /** Lets hosted callers that have no user id use your `store`. They all share their responses. Default: false. */
  allowAnonymous?: boolean;
}

/**
 * Serves OpenAI's Responses API as Foundry expects it. The handler gives the output, and the host does the rest:
 * events, storage, history, background runs, replay and cancellation.
 *
 * @example
 * responses({
 *   async *respond(request) {
 *     yield "You said: ";
 *     yield request.inputText;
 *   },
 * });
 */
export function responses(options: ResponsesOptions): Protocol {
  checkOptions(options);
  return { name: "responses", mount: (host) => mount(host, options) };
}

function checkOptions(options: ResponsesOptions): void {
  if (options?.agent ? options.respond : typeof options?.respond !== "function") {
    throw new ConfigError("responses() needs a respond function or an agent, and not both.");
  }
  checkAgentOptions(options);
  const { store, allowAnonymous } = options;
  if (store && [store.get, store.create, store.delete].some((method) => typeof method !== "function")) {
    throw new ConfigError("The store of responses() needs the methods get, create and delete.");
  }
  if (allowAnonymous && !store) throw new ConfigError("allowAnonymous applies only to a store of your own.");
}

function mount(host: HostServices, options: ResponsesOptions): MountedProtocol {
  const { agent, audit, store, allowAnonymous } = options;
  const { hosted, sessionId } = host.config;
  const usesFoundry = hosted && !store;
  const service: Service = {
    host,
    respond: agent ? agentResponder({ agent, audit, host, protocol: "responses" }) : options.respond,
    archive: usesFoundry ? new FoundryArchive(host.config) : new KeyedArchive(store ?? fileStore()),
    live: new LiveResponses(),
    admit: usesFoundry
      ? requireCallId
      : (scope) => requireCaller(scope, { hosted, storeKnowsCallId: false, allowAnonymous }),
  };

  function nameSession(exchange: Exchange): void {
    if (sessionId) exchange.responseHeaders[SESSION_ID_HEADER] ??= sessionId;
  }

  function route(method: Route["method"], path: string, serve: typeof create): Route {
    async function handle(exchange: Exchange): Promise<Response> {
      nameSession(exchange);
      try {
        return await serve(service, exchange);
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        exchange.blame("user");
        return errorReply(exchange, error.status, error.body);
      }
    }
    return { method, path, handle };
  }

  return {
    routes: [
      route("POST", "/responses", create),
      route("GET", "/responses/:id", retrieve),
      route("DELETE", "/responses/:id", remove),
      route("POST", "/responses/:id/cancel", cancel),
      route("GET", "/responses/:id/input_items", listInputItems),
    ],
    refuse(failure, exchange) {
      nameSession(exchange);
      return failureReply(failure, exchange);
    },
    close: () => service.live.clear(),
    example: (origin) => `curl ${origin}/responses -H 'content-type: application/json' -d '{"input":"Hello"}'`,
  };
}
