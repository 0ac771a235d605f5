import { taskRecordsOf } from "../../foundry/task-records.js";
import { requireCaller, requireCallId } from "../../host/caller.js";
import { usesFoundryStorage } from "../../host/config.js";
import type { Exchange } from "../../host/http/exchange.js";
import { SESSION_ID_HEADER } from "../../host/http/headers.js";
import type { HostServices, MountedProtocol, Protocol, Route } from "../../host/protocol.js";
import { AGENT_STYLE, agentResponder } from "./agent.js";
import { create } from "./create.js";
import { LiveResponses } from "./live.js";
import { checkOptions, type ResponsesOptions } from "./options.js";
import type { Service } from "./service.js";
import { cancel, listInputItems, remove, retrieve } from "./stored.js";
import { fileStore } from "./stores/file-store.js";
import { FoundryStorage } from "./stores/foundry.js";
import { KeyedStorage } from "./stores/keyed.js";
import { HANDLER_STYLE } from "./style.js";
import { errorReply, failureReply, Refusal } from "./wire/errors.js";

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
  // Plans the removal of task records that an earlier process left.
  taskRecordsOf(host);
  const { agent, audit, store, allowAnonymous, leaseSeconds = 120, replayBytes = 128 * 1024 * 1024 } = options;
  const { hosted, sessionId } = host.config;
  const usesFoundry = usesFoundryStorage(host.config) && !store;
  const service: Service = {
    host,
    respond: agent ? agentResponder({ agent, audit, host, protocol: "responses" }) : options.respond,
    style: agent ? AGENT_STYLE : HANDLER_STYLE,
    storage: usesFoundry ? new FoundryStorage(host.config) : new KeyedStorage(store ?? fileStore("responses")),
    leaseSeconds,
    live: new LiveResponses(replayBytes),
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
