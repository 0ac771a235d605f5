import type { TokenCredential } from "./credential.js";
import type { HealthCheck } from "./http/health.js";
import { isOrigin } from "./http/origin.js";
import type { Host } from "./interface.js";
import { isJsonObject } from "./json.js";
import type { Limits } from "./limits.js";
import type { Logger } from "./log/logger.js";
import { checkRules, FUNCTION, listOf, OBJECT, type Rule, SWITCH, TEXT, withMethods } from "./option-rules.js";
import type { Protocol } from "./protocol.js";

/** What `createHost()` takes. */
export interface HostOptions {
  /** What `a2a()`, `invocations()` and `responses()` return, or protocols of your own. */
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
  /**
   * Whether work that outlives its request holds a record in Foundry's task service, which keeps the sandbox awake and
   * has it restarted after a crash. Default: `true`.
   */
  keepAwake?: boolean;
  /**
   * The web pages that may call the host, such as `https://app.example.com`, or `*` for all. Those on loopback and at
   * `AGENTSERVER_PUBLIC_URL` always may. Hosted, `Origin` is not checked.
   */
  allowedOrigins?: string[];
  /** The limits to change from their defaults. */
  limits?: Partial<Limits>;
}

const isProtocol = (value: unknown) => typeof Object(value).mount === "function";
const isPort = (value: unknown) =>
  typeof value === "number" && Number.isInteger(value) && value >= 0 && value <= 65_535;
const areChecks = (value: unknown) => isJsonObject(value) && Object.values(value).every(FUNCTION[0]);

const RULES: Record<keyof HostOptions, Rule> = {
  protocols: listOf(isProtocol, "what a2a(), invocations() and responses() return"),
  port: [isPort, "a whole number from 0 to 65535"],
  // Node reads an empty host name as "every interface".
  hostname: TEXT,
  credential: withMethods("getToken"),
  health: [areChecks, "an object of functions"],
  onStart: FUNCTION,
  onShutdown: FUNCTION,
  logger: withMethods("child", "info", "warn", "error"),
  keepAwake: SWITCH,
  allowedOrigins: listOf(isOrigin, 'origins such as "https://app.example.com"'),
  limits: OBJECT,
};

export function checkHostOptions(options: HostOptions): void {
  checkRules("createHost()", options, RULES, ["protocols"]);
}
