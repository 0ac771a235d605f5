import { isPrivateChannel } from "../../foundry/endpoint.js";
import { PROTOCOLS, type ProtocolName } from "../../inspector/view.js";
import { CommandError, EXIT } from "../exit.js";

/** Where an agent's routes are. */
export interface Target {
  url: URL;
  /** Set for an agent behind Foundry's gateway, or the emulator's. */
  foundry: { project: string; agent: string; endpoint: string } | undefined;
  /** The protocol whose route the URL names. */
  named: ProtocolName | undefined;
  /** Where to look for the Agent Card, in order. */
  cards: string[];
  routes: Record<ProtocolName, string>;
}

const FOUNDRY_PATH = /^(.*?\/api\/projects\/[^/]+)\/agents\/([^/]+)(.*)$/;
const CARD = "/.well-known/agent-card.json";
const ROUTE_END =
  /(\/invocations)?(\/a2a)?\/\.well-known\/agent-card\.json$|(\/invocations)?\/a2a$|\/(invocations|responses)$/;

/** Takes an origin, a Foundry agent's endpoint, a protocol's route or a card's URL. */
export function parseTarget(text: string): Target {
  // cmd.exe passes single quotes on, and mail puts a URL in angle brackets.
  const url = parseUrl(text.trim().replace(/^["'<](.*)["'>]$/, "$1"));
  const path = url.pathname.replace(/\/+$/, "");
  const [, project, agent, rest = ""] = FOUNDRY_PATH.exec(path) ?? [];
  if (/\/api\/projects\/[^/]+(\/agents)?$/.test(path)) {
    throw new CommandError("This is a project's endpoint. An agent's goes on with /agents/NAME.", EXIT.usage);
  }
  return project && agent ? behindFoundry(url, url.origin + project, agent, rest) : direct(url, path);
}

function parseUrl(text: string): URL {
  const url = URL.parse(text.includes("://") ? text : `http://${text}`);
  // The text is not shown, because a URL can hold a password.
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
    throw new CommandError(
      "The URL must start with https:// or http://, and hold no user name or password.",
      EXIT.usage,
    );
  }
  if (!text.includes("://") && !isPrivateChannel(url)) url.protocol = "https:";
  return url;
}

function behindFoundry(url: URL, project: string, agent: string, rest: string): Target {
  const endpoint = `${project}/agents/${agent}/endpoint`;
  const route = (path: string) => withQuery(`${endpoint}/protocols/${path}${url.search}`, { "api-version": "v1" });
  return {
    url,
    foundry: { project, agent, endpoint },
    named: protocolIn(rest),
    cards: [route("a2a/agentCard/v1.0")],
    routes: { a2a: route("a2a"), responses: route("openai/responses"), invocations: route("invocations") },
  };
}

function direct(url: URL, path: string): Target {
  const base = url.origin + path.replace(ROUTE_END, "");
  const route = (end: string) => base + end + url.search;
  const isCard = path.endsWith(".json");
  return {
    url,
    foundry: undefined,
    named: isCard ? "a2a" : protocolIn(ROUTE_END.exec(path)?.[0] ?? ""),
    cards: isCard ? [url.origin + path + url.search] : [`/a2a${CARD}`, CARD, `/invocations/a2a${CARD}`].map(route),
    routes: { a2a: route("/a2a"), responses: route("/responses"), invocations: route("/invocations") },
  };
}

function protocolIn(path: string): ProtocolName | undefined {
  return path.includes("/openai") ? "responses" : PROTOCOLS.find((name) => path.includes(`/${name}`));
}

/** Adds the parameters that have a value and that the URL lacks. */
export function withQuery(href: string, query: Record<string, string | undefined>): string {
  const url = new URL(href);
  for (const [name, value] of Object.entries(query)) {
    if (value && !url.searchParams.has(name)) url.searchParams.set(name, value);
  }
  return url.href;
}
