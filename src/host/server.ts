import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { getRequestListener, type HttpBindings } from "@hono/node-server";
import { ConfigError } from "./errors.js";

/** Where a host listens. */
export interface Address {
  hostname: string;
  port: number;
  /** An origin at which this machine reaches the host. */
  url: string;
}

// Longer than the gateway is likely to keep an idle connection, so that it never reuses one that we are closing.
const IDLE_CONNECTION_MILLISECONDS = 10 * 60_000;

export async function openServer(
  receive: (request: Request, node: HttpBindings) => Promise<Response>,
  hostname: string,
  port: number,
): Promise<{ server: Server; address: Address }> {
  const listener = getRequestListener((request, node) => receive(request, node as HttpBindings));
  const server = createServer({ keepAliveTimeout: IDLE_CONNECTION_MILLISECONDS }, listener);
  await new Promise<void>((resolve, reject) => {
    server.once("error", (error: NodeJS.ErrnoException) => {
      const advice =
        error.code === "EADDRINUSE" || error.code === "EACCES"
          ? "Stop what uses the port, or set PORT to another."
          : "Check AGENTSERVER_HOST and the hostname option.";
      reject(new ConfigError(`Cannot listen on ${hostname}:${port} (${error.code}). ${advice}`));
    });
    server.listen({ port, host: hostname, backlog: 4096 }, resolve);
  });
  const bound = server.address() as AddressInfo;
  const url = `http://${reachableHost(bound.address)}:${bound.port}`;
  return { server, address: { hostname: bound.address, port: bound.port, url } };
}

/** An address as it goes in a URL. "Every interface" is not a place that one can connect to. */
export function reachableHost(address: string): string {
  if (address === "0.0.0.0" || address === "::" || address === "[::]") return "127.0.0.1";
  return address.includes(":") && !address.startsWith("[") ? `[${address}]` : address;
}
