import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { Hono } from "hono";
import { ConfigError } from "../host/errors.js";
import { openServer } from "../host/http/server.js";
import type { SandboxView } from "../inspector/view.js";
import { localOnly } from "./gateway/local-only.js";
import { allSessions, findSession, type Platform, type Project } from "./gateway/platform.js";
import { gatewayRoutes, type NodeApp } from "./gateway/routes.js";
import { sandboxEndpoints, sandboxRoutes } from "./gateway/sandbox-routes.js";
import { inspectorRoutes } from "./inspector-routes.js";
import { Journal } from "./journal/journal.js";
import type { EmulatorOptions } from "./options.js";
import { endpointPath, PROJECT_PATH } from "./paths.js";
import { restartOnChange } from "./restart.js";
import { refuseOverridden } from "./sandbox/environment.js";
import { type FoundryServices, type ProjectServices, startProjectServices } from "./services/server.js";
import { Sessions } from "./sessions/sessions.js";
import { readSettings, type Settings } from "./settings.js";

/** One agent of a local Foundry. */
export interface EmulatedAgent {
  readonly name: string;
  /** The agent's endpoint: `PROJECT/agents/NAME/endpoint`. */
  readonly endpoint: string;
  /** Where to send each protocol's requests. `openai` is the base URL for an OpenAI client. */
  readonly urls: Readonly<Record<"a2a" | "card" | "openai" | "responses" | "invocations", string>>;
  /** What the options, the manifest and the defaults came to. */
  readonly settings: Readonly<Settings>;
}

/** A running local Foundry. Its own `name`, `endpoint`, `urls` and `settings` are those of its first agent. */
export interface Emulator extends EmulatedAgent {
  /** Its origin, where the inspector is. */
  readonly url: string;
  readonly port: number;
  readonly projectEndpoint: string;
  /** Every agent, by name. */
  readonly agents: Readonly<Record<string, EmulatedAgent>>;
  /** The storage service's faults, request log and clock. */
  readonly storage: Pick<FoundryServices, "faults" | "requests" | "clock">;
  /** The task service's records and switches. Its leases run on `storage.clock`. */
  readonly tasks: FoundryServices["tasks"];
  /** From now on storage answers 403 to every call id that has been issued so far. */
  expireCallIds(): void;
  /** One entry for each session, oldest first, with the latest output of its program. */
  sandboxes(): (SandboxView & { output: string[] })[];
  /** Ends a session's program with SIGKILL, as a lost machine would. Its files stay. Name the agent if two use the id. */
  kill(sessionId: string, agent?: string): Promise<void>;
  /** Stops every sandbox, removes their files and closes the port. */
  close(): Promise<void>;
}

/**
 * Starts a local Foundry project: the gateway's public routes, a process for each session, tokens and storage.
 * Any bearer token is accepted, and its text is the user.
 *
 * @example
 * const emulator = await startEmulator({ command: "node dist/main.js" });
 * await fetch(emulator.urls.invocations, { method: "POST", headers: { authorization: "Bearer alice" }, body: "Hi" });
 * await emulator.close();
 */
export async function startEmulator(options: EmulatorOptions = {}): Promise<Emulator> {
  const app: NodeApp = new Hono();
  let open!: () => void;
  // The settings need the port, and the routes need the settings.
  const routed = new Promise<void>((done) => {
    open = done;
  });
  const { url, port, closeServer } = await listen(app, routed, options.port ?? 0);
  const projectEndpoint = url + PROJECT_PATH;
  let agentSettings: Settings[];
  let services: ProjectServices;
  try {
    agentSettings = readSettings(options, projectEndpoint);
    const { models, taskService, callIdSeconds } = options;
    services = await startProjectServices({ models, taskService, callIdSeconds });
  } catch (error) {
    await closeServer();
    throw error;
  }

  try {
    refuseOverridden(options.env ?? {}, { ...services.env, ...sandboxEndpoints(url, "agent", "session") });
  } catch (error) {
    await Promise.all([closeServer(), services.close()]);
    throw error;
  }

  const journal = new Journal(options.onEvent);
  services.onWrite((callId, value) => journal.noteWrite(callId, value));
  function openAgent(settings: Settings): Platform {
    const homes = mkdtempSync(join(tmpdir(), "agent-host-homes-"));
    const hostedVariables = (id: string) => ({
      ...services.envFor(settings.name),
      ...sandboxEndpoints(url, settings.name, id),
    });
    const sessions = new Sessions({ settings, journal, homes, hostedVariables, services });
    return { settings, sessions, services, journal };
  }
  const agents = agentSettings.map(openAgent) as [Platform, ...Platform[]];
  function addAgent(settings: Settings): Platform {
    const agent = openAgent(settings);
    agents.push(agent);
    return agent;
  }
  const project: Project = { agents, addAgent, createdAt: Date.now(), services, journal };
  app.use(localOnly);
  for (const routes of [inspectorRoutes, sandboxRoutes, gatewayRoutes]) app.route("/", routes(project));
  const reread = () => readSettings(options, projectEndpoint);
  const watcher = options.watch ? await restartOnChange(resolve(options.cwd ?? "."), project, reread) : undefined;
  open();

  let closing: Promise<void> | undefined;
  return {
    ...describeAgent(url, agents[0].settings),
    url,
    port,
    projectEndpoint,
    agents: Object.fromEntries(agents.map(({ settings }) => [settings.name, describeAgent(url, settings)])),
    storage: { faults: services.faults, requests: services.requests, clock: services.clock },
    tasks: services.tasks,
    expireCallIds: services.expireCallIds,
    sandboxes: () => allSessions(project).map(({ view, output }) => ({ ...view, output: [...output] })),
    async kill(sessionId, agent) {
      const session = findSession(project, sessionId, agent);
      if (!session) throw new Error(`There is no session ${JSON.stringify(sessionId)}.`);
      await session.kill();
    },
    close() {
      void watcher?.close();
      // Sandboxes need storage while they drain.
      closing ??= Promise.all(agents.map(({ sessions }) => sessions.close()))
        .then(closeServer)
        .then(services.close);
      return closing;
    },
  };
}

async function listen(app: NodeApp, routed: Promise<void>, wanted: number) {
  if (!Number.isInteger(wanted) || wanted < 0 || wanted > 65_535) {
    throw new ConfigError(`The port must be a whole number from 0 to 65535, but it is ${wanted}.`);
  }
  const opening = openServer((request, node) => routed.then(() => app.fetch(request, node)), "127.0.0.1", wanted);
  const { server, address } = await opening.catch(() => {
    throw new ConfigError(
      `Cannot listen on 127.0.0.1:${wanted}. Stop what uses the port, or choose another with --port or the option port.`,
    );
  });
  const closeServer = () => new Promise<void>((done) => server.close(() => done()).closeAllConnections());
  return { ...address, closeServer };
}

function describeAgent(origin: string, settings: Settings): EmulatedAgent {
  const endpoint = origin + endpointPath(settings.name);
  const protocols = `${endpoint}/protocols`;
  const urls = {
    a2a: `${protocols}/a2a`,
    card: `${protocols}/a2a/agentCard/v1.0`,
    openai: `${protocols}/openai`,
    responses: `${protocols}/openai/responses?api-version=v1`,
    invocations: `${protocols}/invocations?api-version=v1`,
  };
  return { name: settings.name, endpoint, urls, settings };
}
