import { taskRecordsOf } from "../../foundry/task-records.js";
import type { Exchange } from "../../host/http/exchange.js";
import { identifyExisting, identifyNew, identifyRefused } from "../../host/http/invocation-ids.js";
import type { Failure, HostServices, Protocol, Route } from "../../host/protocol.js";
import { withBaggage } from "../../telemetry/ambient.js";
import { invokeAgent, refuseWithEnvelope } from "./agent.js";
import { openApiOf } from "./agent-openapi.js";
import { callHandler } from "./handler.js";
import { invokeHandler } from "./invoke.js";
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
      routes: routesFor(host, options),
      refuse(failure, exchange) {
        identifyRefused(exchange);
        return (options.agent ? refuseWithEnvelope : refuseWithError)(failure, exchange);
      },
      example: (origin) => `curl ${origin}/invocations -H "content-type: application/json" -d "{}"`,
    }),
  };
}

function routesFor(host: HostServices, options: InvocationsOptions): Route[] {
  // Plans the removal of task records that an earlier process left.
  taskRecordsOf(host);
  const { agent, audit } = options;
  const invoke = agent
    ? invokeAgent({ agent, audit, host, protocol: "invocations" })
    : invokeHandler(options.invoke, host.runs);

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
    const found = options.openApi ?? (agent && openApiOf(agent, host.config));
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
  return refuseWithError({ status: 404, code: "not_found", message }, exchange);
}

function refuseWithError({ status, code, message }: Failure, exchange: Exchange): Response {
  return exchange.reply({ error: { code, message } }, status);
}
