import type { Config } from "../config.js";
import { HostError } from "../errors.js";

const LOOPBACK = /^(localhost|127\.\d+\.\d+\.\d+|\[::1\])$/;

export function isLoopback(hostname: string): boolean {
  return LOOPBACK.test(hostname);
}

/** Whether a value can stand in `allowedOrigins`: `*`, or a scheme and a host with no path. */
export function isOrigin(value: unknown): boolean {
  if (typeof value !== "string") return false;
  return value === "*" || (/^[a-z][\w+.-]*:\/\/[^/?#*@\s]+\/?$/i.test(value) && URL.canParse(value));
}

/** Throws for a request's `Origin` if that page may not call the host. */
export type OriginCheck = (origin: string) => void;

/**
 * Any web page can make a browser post to a local port, and the agent would run with the developer's credentials
 * (cross-site request forgery). Hosted, the gateway asks for a token first.
 */
export function originCheck({ hosted, publicUrl }: Config, allowed: string[] = []): OriginCheck {
  if (hosted || allowed.includes("*")) return () => {};
  const admitted = new Set([...allowed, ...(publicUrl ? [publicUrl] : [])].map((url) => originOf(new URL(url))));
  return (origin) => {
    const url = URL.canParse(origin) ? new URL(origin) : undefined;
    if (url && (isLoopback(url.hostname) || admitted.has(originOf(url)))) return;
    const message = "A web page of this Origin may not call the agent. To admit it, add it to allowedOrigins.";
    throw new HostError("origin_not_allowed", message);
  };
}

/** `url.origin` is "null" for every scheme that is not the web's, such as a browser extension's. */
function originOf({ protocol, host }: URL): string {
  return `${protocol}//${host}`;
}
