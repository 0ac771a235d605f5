import { taskRecordsOf } from "../../foundry/task-records.js";
import type { ErrorSource } from "../../host/errors.js";
import type { Exchange } from "../../host/http/exchange.js";
import { identifyExisting, identifyNew, identifyRefused } from "../../host/http/invocation-ids.js";
import type { Failure, HostServices, MountedProtocol, Protocol, Route } from "../../host/protocol.js";
import { withBaggage } from "../../telemetry/ambient.js";
import { AgentInvocations, refuseWithEnvelope } from "./agent.js";
import { openApiOf } from "./agent-openapi.js";
import { callHandler } from "./handler.js";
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
  return { name: "invocations", mount: (host) => mount(host, options) };
}

function mount(host: HostServices, options: InvocationsOptions): MountedProtocol {
  // Plans the removal of task records that an earlier process left.
  taskRecordsOf(host);
  const { agent } = options;
  const served = options.agent && new AgentInvocations(host, options);
  const invoke: Invoke = options.agent
    ? (exchange, ids) => (served as AgentInvocations).create(exchange, ids)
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
    return async (exchange) => {
      const ids = identifyExisting(exchange);
      const handler = options[name];
      if (handler) return callHandler(handler, exchange, ids);
      if (!served) return missing(exchange, `${name}_invocation not implemented`, "upstream");
      const unknown = "No stored invocation has this id. A plain call that has ended leaves no record.";
      return (await served.followUp(exchange, ids, name)) ?? missing(exchange, unknown, "user");
    };
  }

  function openApi(exchange: Exchange): Response {
    const found = options.openApi ?? (agent && openApiOf(agent, host.config));
    return found ? exchange.reply(found) : missing(exchange, "No OpenAPI spec registered", "upstream");
  }

  const routes: Route[] = [
    { method: "POST", path: "/invocations", handle: create },
    { method: "GET", path: "/invocations/:id", handle: followUp("get") },
    { method: "POST", path: "/invocations/:id/cancel", handle: followUp("cancel") },
    { method: "GET", path: "/invocations/docs/openapi.json", handle: openApi },
  ];
  return {
    routes,
    start: () => served?.runs.engine.start(),
    refuse(failure, exchange) {
      identifyRefused(exchange);
      return (agent ? refuseWithEnvelope : refuseWithError)(failure, exchange);
    },
    example: (origin) => `curl ${origin}/invocations -H "content-type: application/json" -d "{}"`,
  };
}

function missing(exchange: Exchange, message: string, source: ErrorSource): Response {
  exchange.blame(source);
  return refuseWithError({ status: 404, code: "not_found", message }, exchange);
}

function refuseWithError({ status, code, message }: Failure, exchange: Exchange): Response {
  return exchange.reply({ error: { code, message } }, status);
}
