import type { Exchange } from "../../host/exchange.js";
import type { HostServices, MountedProtocol, Protocol, Route } from "../../host/protocol.js";
import { withBaggage } from "../../telemetry/ambient.js";
import { invokeAgent, refuseWithEnvelope } from "./agent.js";
import { openApiOf } from "./agent-openapi.js";
import { callHandler } from "./handler.js";
import { identifyExisting, identifyNew } from "./ids.js";
import { type Invoke, invokeHandler } from "./invoke.js";
import { checkOptions, type InvocationsOptions } from "./options.js";

/**
 * Foundry's Invocations protocol: any body in, any body out.
 *
 * @example
 * const echo = invocations({ invoke: async (request) => Response.json({ received: await request.text() }) });
 * await createHost({ protocols: [echo] }).run();
 */
export function invocations(options: InvocationsOptions): Protocol {
  checkOptions(options);
  return {
    name: "invocations",
    mount: (host) => ({
      ...mount(host, options),
      example: (origin) => `curl ${origin}/invocations -H "content-type: application/json" -d "{}"`,
    }),
  };
}

function mount(host: HostServices, options: InvocationsOptions): MountedProtocol {
  const { agent, audit } = options;
  if (!agent) return { routes: routes(invokeHandler(options.invoke, host.runs), options, () => options.openApi) };
  const invoke = invokeAgent({ agent, audit, host, protocol: "invocations" });
  const document = () => options.openApi ?? openApiOf(agent, host.config);
  return { routes: routes(invoke, options, document), refuse: refuseWithEnvelope };
}

function routes(invoke: Invoke, options: InvocationsOptions, document: () => object | undefined): Route[] {
  function create(exchange: Exchange): Promise<Response> {
    const ids = identifyNew(exchange);
    const baggage = {
      "azure.ai.agentserver.invocation_id": ids.invocationId,
      "azure.ai.agentserver.session_id": ids.sessionId,
    };
    return withBaggage(baggage, () => invoke(exchange, ids));
  }

  function followUp(name: "get" | "cancel"): Route["handle"] {
    return (exchange) => {
      const ids = identifyExisting(exchange);
      const handler = options[name];
      return handler ? callHandler(handler, exchange, ids) : missing(exchange, `${name}_invocation not implemented`);
    };
  }

  function openApi(exchange: Exchange): Response {
    const found = document();
    return found ? exchange.reply(found) : missing(exchange, "No OpenAPI spec registered");
  }

  return [
    { method: "POST", path: "/invocations", handle: create },
    { method: "GET", path: "/invocations/:id", handle: followUp("get") },
    { method: "POST", path: "/invocations/:id/cancel", handle: followUp("cancel") },
    { method: "GET", path: "/invocations/docs/openapi.json", handle: openApi },
  ];
}

function missing(exchange: Exchange, message: string): Response {
  exchange.blame("upstream");
  return exchange.reply({ error: { code: "not_found", message } }, 404);
}
