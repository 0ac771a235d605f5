import type { HttpBindings } from "@hono/node-server";
import { Scope, type Surroundings } from "../context.js";
import { Pending } from "../lifecycle/pending.js";
import type { Telemetry } from "../lifecycle/telemetry.js";
import { logPlain } from "../log/logger.js";
import type { HostServices } from "../protocol.js";
import { takeArrived } from "./body.js";
import { BufferClaim, BufferPool } from "./buffers.js";
import { Delivery } from "./delivery.js";
import { Exchange } from "./exchange.js";
import { before, CORRELATION_ID_HEADER, type HeaderMap, readRequestIds } from "./headers.js";
import type { OriginCheck } from "./origin.js";
import { type App, refuse, type Shortcut } from "./routes.js";
import { closeGently, whenClosed } from "./server.js";

/** What every request goes through: it gets a scope and the platform's headers, and is tracked and logged. */
export class Reception {
  readonly deliveries: Pending<Delivery> = new Pending();
  /** How many of the app's routes are the host's own. */
  hostRoutes = 0;
  shortcut: Shortcut | undefined;
  readonly #app: App;
  readonly #host: HostServices & Surroundings;
  readonly #identity: string;
  readonly #telemetry: Telemetry;
  readonly #checkOrigin: OriginCheck;
  readonly #pool: BufferPool;

  constructor(
    app: App,
    host: HostServices & Surroundings,
    identity: string,
    telemetry: Telemetry,
    checkOrigin: OriginCheck,
  ) {
    this.#app = app;
    this.#host = host;
    this.#identity = identity;
    this.#telemetry = telemetry;
    this.#checkOrigin = checkOrigin;
    this.#pool = new BufferPool(host.limits.bufferedBytes);
  }

  receive(request: Request, node?: HttpBindings): Promise<Response> {
    const { config, limits, stopping } = this.#host;
    const headers: HeaderMap = node ? (node.incoming.headers as HeaderMap) : Object.fromEntries(request.headers);
    const ids = readRequestIds(headers, config.sessionId);
    const scope = new Scope(this.#host, ids);
    if (headers[CORRELATION_ID_HEADER] && headers[CORRELATION_ID_HEADER] !== ids.correlationId) {
      scope.log.warn(`${CORRELATION_ID_HEADER} was replaced: it must be 1 to 256 printable ASCII characters.`);
    }
    const delivery = new Delivery(scope, node?.incoming.socket);
    const responseHeaders: Record<string, string> = {
      "x-request-id": ids.requestId,
      "x-platform-server": this.#identity,
      [CORRELATION_ID_HEADER]: ids.correlationId,
    };
    if (stopping.aborted) responseHeaders.connection = "close";
    scope.buffers = new BufferClaim(this.#pool);
    const release = scope.buffers.hold();
    const exchange = new Exchange(headers, delivery, responseHeaders, limits, scope.buffers, node?.incoming.socket);

    if (node) {
      // A reply is in memory until the socket has taken it, which is after its delivery has closed.
      whenClosed(node, () => {
        release();
        delivery.callerLeft();
      });
    } else {
      delivery.onClose(release);
      if (request.signal.aborted) delivery.callerLeft();
      else request.signal.addEventListener("abort", () => delivery.drop("the caller aborted the request"));
    }
    return scope.run(() => this.#answer(request, exchange, node));
  }

  async #answer(request: Request, exchange: Exchange, node: HttpBindings | undefined): Promise<Response> {
    const { delivery } = exchange;
    const { keepAliveSeconds } = this.#host.config;
    const startedAt = performance.now();
    // Proxies use this status for a caller that left before there was a response.
    let status = 499;
    const ticket = this.deliveries.add(delivery);
    delivery.onClose(() => {
      this.deliveries.delete(ticket);
      const log = () => this.#logRequest(request, exchange, status, performance.now() - startedAt);
      if (exchange.scope.trace) exchange.scope.run(log);
      else log();
      const exporting = this.#telemetry.answered(request);
      // Foundry may freeze a sandbox as soon as its last open response has ended.
      if (exporting && this.#host.config.hosted && this.deliveries.size === 0)
        delivery.hold = this.#unlessStopping(exporting);
    });
    let sealed: Response;
    try {
      if (exchange.headers.origin !== undefined) this.#checkOrigin(exchange.headers.origin);
      const response = await this.#route(request, exchange, node);
      status = response.status;
      sealed = exchange.seal(response, keepAliveSeconds);
    } catch (error) {
      const response = refuse(error, exchange);
      status = response.status;
      sealed = exchange.seal(response, keepAliveSeconds);
    }
    if (status >= 400 && node) closeGently(node);
    if (delivery.hold) await delivery.hold;
    return sealed;
  }

  #route(request: Request, exchange: Exchange, node: HttpBindings | undefined): Response | Promise<Response> {
    // The application's middleware must see every request, and may replace the body or read Node's stream itself.
    if (node && this.#app.routes.length === this.hostRoutes) {
      exchange.arrived = takeArrived(node.incoming);
      const response = this.shortcut?.(request, node.incoming.url as string, exchange);
      if (response) return response;
    }
    return this.#app.fetch(request, { incoming: node?.incoming, outgoing: node?.outgoing, exchange });
  }

  /** Shutdown hangs up once deliveries have closed, so it ends their holds first. It flushes for itself. */
  #unlessStopping(exporting: Promise<void>): Promise<void> | undefined {
    const { stopping } = this.#host;
    if (stopping.aborted) return undefined;
    return new Promise((resolve) => {
      const release = () => {
        stopping.removeEventListener("abort", release);
        resolve();
      };
      stopping.addEventListener("abort", release);
      void exporting.then(release);
    });
  }

  #logRequest({ method, url }: Request, { scope }: Exchange, status: number, milliseconds: number): void {
    const path = before("?", url.slice(url.indexOf("/", 8)));
    const level = status >= 400 ? "warn" : path === "/readiness" ? "debug" : "info";
    const durationMs = Math.round(milliseconds * 10) / 10;
    logPlain(scope, level, { method, path, status, durationMs, msg: `${method} ${path} ${status}` });
  }
}
