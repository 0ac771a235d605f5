import type { Config } from "./config.js";
import type { Exchange } from "./http/exchange.js";
import type { Workload } from "./lifecycle/workload.js";
import type { Limits } from "./limits.js";
import type { Logger } from "./log/logger.js";

/**
 * A wire protocol that a host can serve. `a2a()`, `invocations()` and `responses()` each return one.
 *
 * @example
 * const ping: Protocol = {
 *   name: "ping",
 *   mount: () => ({ routes: [{ method: "GET", path: "/ping", handle: (exchange) => exchange.reply("pong") }] }),
 * };
 */
export interface Protocol {
  /** Goes into the `x-platform-server` header. */
  readonly name: string;
  /** Called once by each `createHost`. It throws if the protocol cannot work with these settings. */
  mount(host: HostServices): MountedProtocol;
}

/** What a host gives to its protocols. */
export interface HostServices {
  /** What the environment says about this process. */
  readonly config: Config;
  /** The host's limits, with the defaults filled in. */
  readonly limits: Limits;
  /** The host's logger. In a route, `getRequestContext().log` adds the request's ids. */
  readonly log: Logger;
  /** Begin a run here for each piece of work, so that it counts towards the limits and shutdown waits for it. */
  readonly runs: Workload;
  /** Aborts when shutdown begins. End any stream then that no run of this process will end. */
  readonly stopping: AbortSignal;
  /** The host option of that name. */
  readonly keepAwake: boolean;
  /** Await this before work that no request has brought, so that its spans are recorded. */
  telemetryReady(): Promise<void>;
}

/** A protocol as one host serves it. */
export interface MountedProtocol {
  routes: Route[];
  /** Runs once the port is open. Requests wait for it. */
  start?(): unknown;
  /** Runs last at shutdown, after the runs have ended and the application's callbacks have run. */
  close?(): unknown;
  /**
   * Puts what a route threw into the protocol's error shape. The host has logged it and set the error source.
   * `failure.message` is fit to show; an exception's own text never gets here.
   */
  refuse?(failure: Failure, exchange: Exchange): Response;
  /** A shell command that calls the agent, for the start-up log of a local run. */
  example?(origin: string): string;
}

/** A `HostError`, or 500 `internal_error` for any other exception. */
export interface Failure {
  status: number;
  code: string;
  message: string;
}

/** One method and path of a protocol. */
export interface Route {
  method: "GET" | "POST" | "DELETE";
  /** In Hono's syntax, such as `/responses/:id`. */
  path: string;
  handle(exchange: Exchange): Response | Promise<Response>;
  /** Lets two protocols share a path: this route gets the requests that it claims, and the other one the rest. */
  claims?(exchange: Exchange): Promise<boolean>;
}
