import { setMaxListeners } from "node:events";
import { Hono } from "hono/tiny";
import { readConfig } from "./config.js";
import { Scope, surround } from "./context.js";
import { DefaultCredential, FOUNDRY_SCOPE } from "./credential.js";
import { shuttingDown } from "./errors.js";
import { health } from "./http/health.js";
import { originCheck } from "./http/origin.js";
import { Reception } from "./http/reception.js";
import { type App, addProtocolRoutes, refuse, routeTable, shortcut, unknownRoute } from "./http/routes.js";
import { type Address, type OpenServer, openServer } from "./http/server.js";
import type { Host } from "./interface.js";
import { awaitStart, drain, runSteps } from "./lifecycle/shutdown.js";
import { exit, shutDownOnSignals } from "./lifecycle/signals.js";
import { logStrayErrors } from "./lifecycle/stray-errors.js";
import { Telemetry } from "./lifecycle/telemetry.js";
import { Workload } from "./lifecycle/workload.js";
import { resolveLimits } from "./limits.js";
import { createLogger, flushLog } from "./log/logger.js";
import { checkHostOptions, type HostOptions } from "./options.js";
import { serverIdentity } from "./version.js";

/**
 * Makes a server that keeps Foundry's container contract and speaks the given protocols.
 *
 * @example
 * const host = createHost({ protocols: [a2a({ card, executor })] });
 * await host.run();
 */
export function createHost(options: HostOptions): Host {
  checkHostOptions(options);
  const config = readConfig();
  const limits = resolveLimits(options.limits, config.shutdownSeconds);
  const log = options.logger ?? createLogger(config);
  const credential = options.credential ?? new DefaultCredential();
  // Most first requests need this token, and it can be on its way while the host starts.
  if (config.hosted && credential instanceof DefaultCredential) void credential.fromEndpoint(FOUNDRY_SCOPE);
  const telemetry = new Telemetry(config.telemetry, credential, log);
  const stop = new AbortController();
  setMaxListeners(0, stop.signal);
  const services = {
    config,
    limits,
    log,
    credential,
    runs: new Workload(limits.concurrentRuns),
    stopping: stop.signal,
    keepAwake: options.keepAwake ?? true,
    async telemetryReady(): Promise<void> {
      // `onStart` may register a provider.
      await starting;
      await telemetry.ready();
    },
  };
  const hostScope = new Scope(services);
  const protocols = hostScope.run(() => options.protocols.map((protocol) => protocol.mount(services)));
  const table = routeTable(protocols);
  const callbacks = options.onShutdown ? [options.onShutdown] : [];
  const leave = surround(services);

  const app: App = new Hono();
  app.notFound((context) => unknownRoute(table, context.req.path));
  // Hono's middleware throws errors that carry their own response, such as a 401.
  app.onError((error, { env }) => ("getResponse" in error ? error.getResponse() : refuse(error, env.exchange)));
  const identity = serverIdentity(options.protocols.map(({ name }) => name));
  const reception = new Reception(app, services, identity, telemetry, originCheck(config, options.allowedOrigins));

  let routed = false;
  let started = false;
  let starting: Promise<boolean> | undefined;
  let startSteps: Promise<unknown> | undefined;
  let listening: Promise<Address> | undefined;
  let closing: Promise<void> | undefined;
  let server: OpenServer | undefined;
  let processListeners: (() => void)[] | undefined;

  // Added as late as possible, so that the application's middleware covers them.
  function addRoutes(): void {
    routed = true;
    const before = app.routes.length;
    addProtocolRoutes(app, table, gate);
    app.get("/readiness", ({ env }) => env.exchange.reply({ status: "healthy" }));
    app.get("/health", ({ env }) => health(options.health ?? {}, limits.healthSeconds, env.exchange));
    reception.shortcut = shortcut(table, gate);
    reception.hostRoutes = app.routes.length - before;
  }

  const receive: Reception["receive"] = (request, node) => {
    if (!routed) addRoutes();
    return reception.receive(request, node);
  };

  function gate(): Promise<void> | undefined {
    if (stop.signal.aborted) throw shuttingDown();
    return (started ? telemetry.ready() : start())?.then(gate);
  }

  /** Resolves to whether it worked. */
  function start(): Promise<boolean> {
    starting ??= hostScope.run(async () => {
      try {
        const steps = [() => options.onStart?.(host), ...protocols.map((protocol) => () => protocol.start?.())];
        const running = steps.map(async (step) => step());
        startSteps = Promise.allSettled(running);
        await Promise.all(running);
        started = true;
        telemetry.start();
        if (config.hosted) telemetry.noteMissingDestination(config.emulated ? "info" : "warn");
      } catch (error) {
        log.fatal({ err: error }, "The host could not start.");
        void close();
      }
      return started;
    });
    return starting;
  }

  function listen(): Promise<Address> {
    if (closing) return Promise.reject(new Error("The host is closed. To listen again, make a new one."));
    listening ??= openServer(receive, options.hostname ?? config.hostname, options.port ?? config.port).then((open) => {
      server = open;
      announce(open.address);
      if (!closing) void start();
      return open.address;
    });
    return listening;
  }

  function announce({ hostname, port, url }: Address): void {
    const routes = ["GET /readiness", "GET /health", ...table.keys()];
    const { hosted, sessionId } = config;
    log.info({ url, routes, hosted, sessionId }, `Listening on ${hostname}:${port}: ${routes.join(", ")}`);
    for (const protocol of hosted ? [] : protocols) if (protocol.example) log.info(`Try: ${protocol.example(url)}`);
  }

  function close(): Promise<void> {
    closing ??= hostScope.run(async () => {
      stop.abort();
      await listening?.catch(() => {});
      await drain(services, reception.deliveries, server);
      await awaitStart(startSteps, limits.shutdownSeconds, log);
      await runSteps(callbacks, limits.shutdownSeconds, log);
      await runSteps(
        protocols.map((protocol) => () => protocol.close?.()),
        limits.shutdownSeconds,
        log,
      );
      await telemetry.flush();
      for (const remove of processListeners ?? []) remove();
      leave();
      flushLog();
    });
    return closing;
  }

  const host: Host = {
    app,
    credential,
    listen,
    close,
    get address() {
      return server?.address;
    },
    async run() {
      if (!closing) processListeners ??= [shutDownOnSignals(close, log), logStrayErrors()];
      const opened = await listen().catch(async (error) => {
        await close();
        throw error;
      });
      void starting?.then((worked) => (worked ? undefined : close().then(() => exit(1))));
      return opened;
    },
    fetch(request) {
      if (!closing) void start();
      return receive(request);
    },
    onShutdown: (callback) => void callbacks.push(callback),
  };
  return host;
}
