import { createHash } from "node:crypto";
import { AgentCard, SecurityScheme } from "@a2a-js/sdk";
import { ConfigError } from "../../../host/errors.js";
import type { Exchange } from "../../../host/http/exchange.js";
import { reachableHost } from "../../../host/http/server.js";

/** Changes a copy of the card for one request. It may change that copy and return nothing. */
export type CardModifier = (
  card: AgentCard,
  request: Request,
) => AgentCard | undefined | Promise<AgentCard | undefined>;

export interface CardSettings {
  card: AgentCard;
  modifier: CardModifier | undefined;
  publicUrl: string | undefined;
  /** Gives the wire form for this request. */
  encode(card: AgentCard, exchange: Exchange): unknown;
}

/** A copy with every field present, whichever ones a card written in JavaScript left out. */
export function completeCard(card: AgentCard): AgentCard {
  const schemes = Object.entries(card.securitySchemes ?? {}).map(([name, given]) => [name, schemeOf(name, given)]);
  const wire = AgentCard.toJSON({ ...card, securitySchemes: Object.fromEntries(schemes) });
  return AgentCard.fromJSON(JSON.parse(JSON.stringify(wire)));
}

/** Here alone a card that was read from a JSON file differs from the SDK's type, whose encoder would send `{}`. */
function schemeOf(name: string, given: SecurityScheme): SecurityScheme {
  const result = given.scheme?.$case ? given : SecurityScheme.fromJSON(given);
  if (result.scheme) return result;
  throw new ConfigError(`The card's security scheme "${name}" needs an A2A 1.0 form, such as httpAuthSecurityScheme.`);
}

export function cardRoute({
  card,
  modifier,
  publicUrl,
  encode,
}: CardSettings): (exchange: Exchange) => Promise<Response> {
  const lastModified = new Date().toUTCString();
  return async (exchange) => {
    const own = located(completeCard(card), publicUrl ?? originOf(exchange));
    const modified = modifier ? completeCard((await modifier(own, exchange.req.raw)) ?? own) : own;
    const wire = await encode(truthful(modified), exchange);
    const etag = `"${createHash("sha256").update(JSON.stringify(wire)).digest("base64url").slice(0, 27)}"`;
    Object.assign(exchange.responseHeaders, {
      etag,
      "last-modified": lastModified,
      // A modifier may give each caller another card.
      "cache-control": `${modifier ? "private" : "public"}, max-age=300`,
      vary: "A2A-Version",
    });
    const { "if-none-match": tags, "if-modified-since": since } = exchange.headers;
    const isFresh = tags ? tags === "*" || tags.includes(etag) : !modifier && since === lastModified;
    return isFresh ? new Response(null, { status: 304 }) : exchange.reply(wire);
  };
}

function originOf(exchange: Exchange): string {
  const url = new URL(exchange.req.url);
  url.hostname = reachableHost(url.hostname);
  return url.origin;
}

/** A card need not know where it will run: a path as an interface's URL, or no interface, means "here". */
function located(card: AgentCard, base: string): AgentCard {
  if (card.supportedInterfaces.length === 0) {
    card.supportedInterfaces.push({ url: "/a2a", protocolBinding: "JSONRPC", protocolVersion: "1.0", tenant: "" });
  }
  for (const entry of card.supportedInterfaces) if (entry.url.startsWith("/")) entry.url = base + entry.url;
  return card;
}

/** Takes out what neither this host nor Foundry offers. A signature over the old content would no longer verify. */
function truthful(card: AgentCard): AgentCard {
  const { capabilities, supportedInterfaces } = card;
  const served = supportedInterfaces.filter(({ protocolBinding }) => protocolBinding.toUpperCase() === "JSONRPC");
  const claimsMore = capabilities?.pushNotifications || capabilities?.extendedAgentCard;
  if (!claimsMore && served.length === supportedInterfaces.length) return card;
  return {
    ...card,
    supportedInterfaces: served,
    capabilities: claimsMore ? { ...capabilities, pushNotifications: false, extendedAgentCard: false } : capabilities,
    signatures: [],
  };
}
