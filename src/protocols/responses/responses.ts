import { requireCaller, requireCallId } from "../../host/caller.js";
import { usesFoundryStorage } from "../../host/config.js";
import type { Exchange } from "../../host/http/exchange.js";
import { SESSION_ID_HEADER } from "../../host/http/headers.js";
import type { HostServices, MountedProtocol, Protocol, Route } from "../../host/protocol.js";
import type { PageStore } from "../../runs/log.js";
import { AgentResponder } from "./agent/responder.js";
import { cancel, listInputItems, remove, retrieve } from "./by-id.js";
import { create } from "./create.js";
import { HandlerResponder } from "./handler/responder.js";
import { checkOptions, type ResponsesOptions } from "./options.js";
import type { Responder, Service } from "./responder.js";
import { fileStore } from "./stores/file-store.js";
import { FoundryStorage } from "./stores/foundry.js";
import { KeyedStorage } from "./stores/keyed.js";
import type { ResponseStore } from "./stores/store.js";
import type { ResponseShapes } from "./view.js";
import { asRefusal, errorReply, failureReply, Refusal } from "./wire/errors.js";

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

function mount(host: HostServices, options: ResponsesOptions): MountedProtocol {
  const { store } = options;
  const usesFoundry = usesFoundryStorage(host.config) && !store;
  const name = options.agent?.name ?? host.config.agentName ?? "";
  const storage = usesFoundry
    ? new FoundryStorage(host.config)
    : new KeyedStorage(store ?? fileStore("responses"), name);
  const pages = store && pagesIn(store);
  return options.agent
    ? mountRoutes(host, options, new AgentResponder(host, options, storage, pages), usesFoundry)
    : mountRoutes(host, options, new HandlerResponder(host, options, storage, pages), usesFoundry);
}

/** A store of the user's holds the logs too, so that processes which share nothing else still share runs. */
function pagesIn(store: ResponseStore): PageStore {
  return {
    async get(key) {
      const text = await store.get(key);
      return text ? { text } : undefined;
    },
    create: (key, text) => store.create(key, text),
    async put(key, text) {
      await store.delete(key);
      await store.create(key, text);
    },
  };
}

function mountRoutes<T extends ResponseShapes>(
  host: HostServices,
  { allowAnonymous, store, replayBytes = 128 * 1024 * 1024 }: ResponsesOptions,
  responder: Responder<T>,
  usesFoundry: boolean,
): MountedProtocol {
  const { hosted, sessionId } = host.config;
  const rules = { hosted, storeKnowsCallId: false, allowAnonymous };
  const service: Service<T> = {
    host,
    responder,
    replayBytes,
    ownsStore: !store,
    requireCaller: usesFoundry ? requireCallId : (scope) => requireCaller(scope, rules),
  };

  function nameSession(exchange: Exchange): void {
    if (sessionId) exchange.responseHeaders[SESSION_ID_HEADER] ??= sessionId;
  }

  function route(method: Route["method"], path: string, serve: typeof create<T>): Route {
    async function handle(exchange: Exchange): Promise<Response> {
      nameSession(exchange);
      try {
        return await serve(service, exchange);
      } catch (error) {
        const refusal = error instanceof Refusal ? error : asRefusal(error);
        if (!refusal) throw error;
        exchange.blame("user");
        return errorReply(exchange, refusal.status, refusal.body);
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
    start: () => responder.runs.engine.start(),
    example: (origin) => `curl ${origin}/responses -H 'content-type: application/json' -d '{"input":"Hello"}'`,
  };
}
