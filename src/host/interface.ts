import type { TokenCredential } from "./credential.js";
import type { App } from "./http/routes.js";
import type { Address } from "./http/server.js";

/** A server that keeps Foundry's container contract. `createHost()` makes one. */
export interface Host {
  /**
   * Listens and takes charge of the process: a signal drains the host and exits 0, a failed start exits 1, and an
   * unhandled rejection is logged.
   */
  run(): Promise<Address>;
  /** Listens, and leaves signals and exiting to you. It rejects after `close()`. */
  listen(): Promise<Address>;
  /** Drains, waits for `onStart`, runs the shutdown callbacks and closes what the host made. */
  close(): Promise<void>;
  /** Serves one request without a socket. */
  fetch(request: Request): Promise<Response>;
  /** Adds a shutdown callback. They run in the order in which they were added. */
  onShutdown(callback: () => unknown): void;
  /** The Hono app, for extra routes. What you add before the first request comes ahead of the host's own routes. */
  readonly app: App;
  /** The credential in use, for Azure clients of your own. */
  readonly credential: TokenCredential;
  /** Set once the host listens. */
  readonly address: Address | undefined;
}
