import type { Config } from "../host/config.js";
import { ConfigError } from "../host/errors.js";
import { isLoopback } from "../host/http/origin.js";

// `URL` resolves plain dot segments. A server that decodes a slash, or drops ";…", would find these too.
const HIDDEN_PARENT = /(\/|%2f|%5c)(\.|%2e){2}($|\/|%2f|%5c|;)/i;

/** The project's endpoint. Throws unless there is one that a token can safely be sent to. */
export function requireProjectEndpoint({ projectEndpoint }: Config): string {
  if (!projectEndpoint) {
    throw new ConfigError(
      "FOUNDRY_PROJECT_ENDPOINT is not set. It looks like https://ACCOUNT.services.ai.azure.com/api/projects/PROJECT.",
    );
  }
  if (isPrivateChannel(new URL(projectEndpoint))) return projectEndpoint;
  throw new ConfigError("FOUNDRY_PROJECT_ENDPOINT must use https:// unless it is on loopback: it is sent tokens.");
}

/** Whether nobody on the network can read what is sent to the URL. */
export function isPrivateChannel({ protocol, hostname }: URL): boolean {
  return protocol === "https:" || isLoopback(hostname);
}

/** Whether the URL is Foundry's own, so that a developer's Entra token may go there unasked. */
export function isFoundryDomain({ protocol, hostname }: URL): boolean {
  return protocol === "https:" && hostname.endsWith(".services.ai.azure.com");
}

/** Whether the URL is the endpoint itself or a path below it. */
export function isUnder(url: URL, endpoint: string): boolean {
  const { origin, pathname } = new URL(`${endpoint}/`);
  return url.origin === origin && `${url.pathname}/`.startsWith(pathname) && !HIDDEN_PARENT.test(url.pathname);
}
