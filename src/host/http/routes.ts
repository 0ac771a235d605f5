import type { Hono } from "hono";
import { HonoRequest } from "hono/request";
import { ConfigError, HostError, refusalFor } from "../errors.js";
import type { Failure, MountedProtocol, Route } from "../protocol.js";
import type { Exchange } from "./exchange.js";
import { before } from "./headers.js";

/** The Hono app of a host. */
export type App = Hono<{ Bindings: { exchange: Exchange } }>;

/** Throws when the host takes no protocol requests. It returns a promise while they have to wait. */
export type Gate = () => Promise<void> | undefined;

export interface MountedRoute {
  route: Route;
  protocol: MountedProtocol;
}

/** The protocols' routes by "METHOD path". Within one, those that claim requests come first. */
export function routeTable(protocols: MountedProtocol[]): Map<string, MountedRoute[]> {
  const table = new Map<string, MountedRoute[]>();
  for (const protocol of protocols) {
    for (const route of protocol.routes) {
      const key = `${route.method} ${route.path}`;
      const others = table.get(key) ?? [];
      if (!route.claims && others.some((other) => !other.route.claims)) {
        throw new ConfigError(`Two protocols serve ${key}. List each protocol once.`);
      }
      table.set(key, route.claims ? [{ route, protocol }, ...others] : [...others, { route, protocol }]);
    }
  }
  return table;
}

export function addProtocolRoutes(app: App, table: Map<string, MountedRoute[]>, gate: Gate): void {
  for (const candidates of table.values()) {
    const { method, path } = (candidates[0] as MountedRoute).route;
    app.on(method, path, ({ env, req }) => serveRoute(candidates, gate, env.exchange, req));
  }
}

/** Serves a POST to a fixed path without Hono's router and context, for an app that has no routes of its own. */
export type Shortcut = (request: Request, target: string, exchange: Exchange) => Promise<Response> | undefined;

export function shortcut(table: Map<string, MountedRoute[]>, gate: Gate): Shortcut {
  const fixed = new Map<string, MountedRoute[]>();
  const prefixes: string[] = [];
  for (const [key, routes] of table) {
    const [, path, pattern] = /^POST ([\w/]*)(.*)/.exec(key) ?? [];
    // An earlier route with a pattern may match the path too.
    if (pattern) prefixes.push(path as string);
    else if (path && !prefixes.some((prefix) => path.startsWith(prefix))) fixed.set(path, routes);
  }
  return (request, target, exchange) => {
    const path = before("?", target);
    const candidates = request.method === "POST" ? fixed.get(path) : undefined;
    return candidates && serveRoute(candidates, gate, exchange, new HonoRequest(request, path));
  };
}

async function serveRoute(
  candidates: MountedRoute[],
  gate: Gate,
  exchange: Exchange,
  req: HonoRequest,
): Promise<Response> {
  exchange.req = req;
  let chosen = candidates.at(-1) as MountedRoute;
  try {
    for (let index = 0; index < candidates.length - 1; index++) {
      const candidate = candidates[index] as MountedRoute;
      if (!(await candidate.route.claims?.(exchange))) continue;
      chosen = candidate;
      break;
    }
    const opening = gate();
    if (opening) await opening;
    const handle = () => chosen.route.handle(exchange);
    // Entering the scope again joins the trace, if the provider came while the request was waiting.
    return await (exchange.scope.trace ? handle() : exchange.scope.run(handle));
  } catch (error) {
    return refuse(error, exchange, chosen.protocol);
  }
}

const INTERNAL: Failure = { status: 500, code: "internal_error", message: "Internal server error" };

/** Answers for a route that threw. Only a `HostError` shows its text. */
export function refuse(error: unknown, exchange: Exchange, protocol?: MountedProtocol): Response {
  const failure = refusalFor(error) ?? INTERNAL;
  if (!(error instanceof HostError)) exchange.scope.log.error({ err: error }, "A request failed.");
  exchange.blame({ error });
  const { status, code, message } = failure;
  return protocol?.refuse?.(failure, exchange) ?? exchange.reply({ error: { code, message } }, status);
}

/** 405 for a protocol's path with another method, else 404. */
export function unknownRoute(table: Map<string, MountedRoute[]>, path: string): Response {
  const allow = ["GET", "POST", "DELETE"].filter((method) => table.has(`${method} ${path}`)).join(", ");
  if (allow) return new Response("Method Not Allowed", { status: 405, headers: { allow } });
  return new Response("Not Found", { status: 404 });
}
