import { AgentCard } from "@a2a-js/sdk";
import { type A2ARequestHandler, defaultServerCallContextBuilder } from "@a2a-js/sdk/server";
import type { Exchange } from "../../../host/http/exchange.js";
import { identifyNew, identifyRefused } from "../../../host/http/invocation-ids.js";
import { isJsonObject } from "../../../host/json.js";
import type { HostServices, MountedProtocol, Route } from "../../../host/protocol.js";
import type { A2ASharedOptions } from "../options.js";
import { declaredTenants } from "./call-context.js";
import { cardRoute } from "./card.js";
import { type RpcSettings, refuseRpc, serveRpc } from "./rpc.js";
import { namedVersions } from "./version.js";

// Older gateways use the paths under /invocations. The card at the root is where stock clients look.
// The router takes each path with a trailing slash too.
const RPC_PATHS = ["/a2a", "/invocations/a2a"];
const CARD_FOLDERS = ["/a2a", "/invocations/a2a", ""].map((prefix) => `${prefix}/.well-known`);

/** A2A's routes over one handler. */
export function mountRoutes(
  card: AgentCard,
  handler: A2ARequestHandler,
  options: A2ASharedOptions,
  host: HostServices,
): MountedProtocol {
  const contextBuilder = options.contextBuilder ?? defaultServerCallContextBuilder;
  const tenants = declaredTenants(card);
  const servesAgent = Boolean(Reflect.get(options, "agent"));
  const settings: RpcSettings = {
    card,
    config: host.config,
    handler,
    contextBuilder,
    tenants,
    servesAgent,
    legacy: undefined,
  };
  let compat: typeof import("./legacy.js") | undefined;

  const serveCard = cardRoute({
    card,
    modifier: options.cardModifier,
    publicUrl: host.config.publicUrl,
    encode: (served, exchange) =>
      compat?.legacyCard(served, namedVersions(exchange).includes("1.0") ? "1.0" : "0.3") ?? AgentCard.toJSON(served),
  });
  // Clients from before 0.3 look for agent.json, and many 0.3 servers still serve it.
  const cardNames = options.legacyCompat ? ["agent-card.json", "agent.json"] : ["agent-card.json"];
  const cardPaths = CARD_FOLDERS.flatMap((folder) => cardNames.map((name) => `${folder}/${name}`));
  const routes: Route[] = [
    ...RPC_PATHS.map((path): Route => ({ method: "POST", path, handle: (exchange) => serveRpc(settings, exchange) })),
    ...cardPaths.map((path): Route => ({ method: "GET", path, handle: serveCard })),
  ];
  if (options.viaInvocations) {
    const handle = (exchange: Exchange) => {
      identifyNew(exchange);
      return serveRpc(settings, exchange, true);
    };
    routes.push({ method: "POST", path: "/invocations", claims: isRpcRequest, handle });
  }

  return {
    routes,
    async start() {
      if (!options.legacyCompat) return;
      compat = await import("./legacy.js");
      settings.legacy = compat.legacy;
    },
    refuse(failure, exchange) {
      if (/^\/invocations\/?$/.test(exchange.req.path)) identifyRefused(exchange);
      return refuseRpc(failure, exchange);
    },
    example: (origin) =>
      `curl ${origin}/a2a -H 'A2A-Version: 1.0' -H 'Content-Type: application/json' -d '${JSON.stringify(EXAMPLE)}'`,
  };
}

async function isRpcRequest(exchange: Exchange): Promise<boolean> {
  const body = await exchange.json().catch(() => undefined);
  return isJsonObject(body) && body.jsonrpc === "2.0" && typeof body.method === "string";
}

const EXAMPLE = {
  jsonrpc: "2.0",
  id: 1,
  method: "SendMessage",
  params: { message: { messageId: "m1", role: "ROLE_USER", parts: [{ text: "Hello" }] } },
};
