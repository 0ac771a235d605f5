import type { TokenCredential } from "./credential.js";
import { ConfigError } from "./errors.js";
import type { HealthCheck } from "./health.js";
import type { Host } from "./host.js";
import type { Limits } from "./limits.js";
import type { Logger } from "./log.js";
import type { Protocol } from "./protocol.js";

export interface HostOptions {
  protocols: Protocol[];
  /** Default: `PORT`, else 8088. With 0 the system picks a free one. */
  port?: number;
  /** Default: `AGENTSERVER_HOST`, else `0.0.0.0` when hosted and `127.0.0.1` otherwise. */
  hostname?: string;
  /** Gives the tokens for Foundry's services. Default: `DefaultAzureCredential`. */
  credential?: TokenCredential;
  /** The checks of `GET /health`, by name. */
  health?: Record<string, HealthCheck>;
  /** Runs once the port is open. Protocol requests wait for it; if it fails, the host stops. */
  onStart?: (host: Host) => unknown;
  /** Runs at shutdown, after the runs have ended. */
  onShutdown?: () => unknown;
  /** A pino logger to use instead of the host's own. */
  logger?: Logger;
  limits?: Partial<Limits>;
}

export function checkHostOptions({ protocols, port, hostname }: HostOptions): void {
  if (!Array.isArray(protocols) || protocols.some((protocol) => typeof protocol?.mount !== "function")) {
    throw new ConfigError("protocols must be a list of what a2a(), invocations() and responses() return.");
  }
  if (port !== undefined && !(Number.isInteger(port) && port >= 0 && port <= 65_535)) {
    throw new ConfigError(`port must be a whole number from 0 to 65535, but it is ${JSON.stringify(port)}.`);
  }
  // Node reads an empty host name as "every interface".
  if (hostname?.trim() === "") throw new ConfigError("hostname must not be empty.");
}
