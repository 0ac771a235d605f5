import { Hono } from "hono";
import type { TokenCredential } from "../../host/credential.js";
import { ConfigError } from "../../host/errors.js";
import { openServer } from "../../host/http/server.js";
import { PROJECT_PATH } from "../paths.js";
import { Clock } from "./clock.js";
import { type EmulatedResponses, ResponsePartitions } from "./emulated-responses.js";
import { Faults } from "./faults.js";
import { Identity } from "./identity.js";
import { createModelApp } from "./models/model-app.js";
import { type Models, modelServerOf } from "./models/upstream.js";
import { errorReply } from "./replies.js";
import { RequestLog } from "./request-log.js";
import { createStorageApp } from "./storage-app.js";
import type { WriteListener } from "./storage-types.js";
import { createTaskApp } from "./tasks/task-app.js";
import { type EmulatedTasks, TaskTable } from "./tasks/task-table.js";
import { createToolboxApp } from "./toolbox-app.js";

const TOKEN_PATH = "/identity/token";

/** The options that `startEmulator` passes on to its services. */
export interface ProjectOptions {
  /**
   * What answers the project's `/openai/v1`: the URL of an OpenAI-style server, a Foundry project's endpoint, which is
   * called with your own Entra token, or `scriptedModel(replies)`. Default: none, and a call gets 400.
   */
  models?: Models | undefined;
  /** `false` makes the task service answer 403, as a project without that preview may. Default: `true`. */
  taskService?: boolean | undefined;
  /** How long storage accepts a call id, on the services' clock. Default: for ever. */
  callIdSeconds?: number | undefined;
}

export interface FoundryServicesOptions extends ProjectOptions {
  /** Default: a free one. */
  port?: number;
  /** Tokens to accept besides the services' own, for hosts that are given a credential. */
  tokens?: string[];
  /**
   * Whether per-user data is refused, with 403, to a request with no call id. If not, such requests share one
   * partition. Default: `true`.
   */
  requireCallId?: boolean;
  /** What a page's `last_id` holds. Reports of the real service differ. Default: `"id"`. */
  cursors?: "id" | "key";
  /** How the task service writes times. The real one has done both. Default: `"iso"`. */
  taskTimes?: "iso" | "seconds";
}

export interface FoundryServices {
  readonly projectEndpoint: string;
  /** The variables that make a process a hosted one that uses these services. */
  readonly env: Readonly<Record<string, string>>;
  /** `env` with an agent's name and a session's id, which a host needs before it uses the task service. */
  sessionEnv(sessionId: string, agentName?: string): Record<string, string>;
  /** Gives tokens that the services accept, for a host in this process. */
  readonly credential: TokenCredential;
  /** A new call id for a request by this user. */
  callIdFor(user: string): string;
  /** From now on storage answers 403 to every call id that has been issued so far. */
  expireCallIds(): void;
  /** The task service's records and switches. */
  readonly tasks: EmulatedTasks;
  readonly faults: Faults;
  readonly requests: RequestLog;
  readonly clock: Clock;
  /** Stops the server and drops its data. */
  close(): Promise<void>;
}

/** The services as the emulator's gateway uses them. */
export interface ProjectServices extends FoundryServices {
  /** `env` for one of several agents, with an identity and storage of its own. */
  envFor(agent: string): Record<string, string>;
  /** The agent to which this `Authorization` header's token was issued. */
  agentOf(authorization: string | undefined): string | undefined;
  /** What an agent has stored for a user on Responses. */
  responsesOf(agent: string, user: string): EmulatedResponses;
  /** Adds a listener for writes to the state stores. */
  onWrite(listener: WriteListener): void;
}

/**
 * Starts Foundry's storage, task service, model route and managed-identity endpoint on loopback. Their data is in memory.
 *
 * @example
 * const services = await startFoundryServices();
 * const agent = spawn("node", ["agent.js"], { env: { ...process.env, ...services.env } });
 */
export function startFoundryServices(options?: FoundryServicesOptions): Promise<FoundryServices> {
  return startProjectServices(options);
}

/** `onModelOrTool` is told of each call to the project that is not for its storage or task service. */
export async function startProjectServices(
  options: FoundryServicesOptions = {},
  onModelOrTool?: () => void,
): Promise<ProjectServices> {
  const { port = 0, tokens = [], requireCallId = true, cursors = "id" } = options;
  const { taskService = true, taskTimes = "iso", callIdSeconds = Infinity } = options;
  if (!(callIdSeconds > 0)) throw new ConfigError(`callIdSeconds must be above 0, but it is ${callIdSeconds}.`);
  const models = options.models === undefined ? undefined : modelServerOf(options.models);
  const clock = new Clock();
  const identity = new Identity(tokens, clock, callIdSeconds);
  const controls = { faults: new Faults(), requests: new RequestLog(), clock };
  const tasks = new TaskTable(clock);
  tasks.refused = !taskService;

  const responses = new ResponsePartitions();

  const writeListeners: WriteListener[] = [];
  const onWrite: WriteListener = (...write) => {
    for (const listener of writeListeners) listener(...write);
  };

  const app = new Hono();
  app.get(`${TOKEN_PATH}/:agent?`, (context) => identity.answerTokenRequest(context));
  app.route(
    "/",
    createStorageApp({
      ...controls,
      basePath: `${PROJECT_PATH}/storage`,
      identity,
      responses,
      requireCallId,
      cursors,
      onWrite,
    }),
  );
  app.route("/", createTaskApp({ basePath: `${PROJECT_PATH}/tasks`, identity, tasks, clock, taskTimes }));
  app.use(`${PROJECT_PATH}/*`, (_, next) => {
    onModelOrTool?.();
    return next();
  });
  app.route("/", createModelApp(`${PROJECT_PATH}/openai/v1`, identity, models));
  app.route("/", createToolboxApp(PROJECT_PATH, identity, models));
  app.notFound(() => errorReply(404, "Only Foundry's storage, task service and models are emulated."));
  const { server, address } = await openServer(async (request, node) => app.fetch(request, node), "127.0.0.1", port);

  const projectEndpoint = address.url + PROJECT_PATH;
  const env = {
    FOUNDRY_HOSTING_ENVIRONMENT: "emulator",
    FOUNDRY_PROJECT_ENDPOINT: projectEndpoint,
    // A hosted process would listen on every interface.
    AGENTSERVER_HOST: "127.0.0.1",
    IDENTITY_ENDPOINT: address.url + TOKEN_PATH,
    IDENTITY_HEADER: identity.endpointSecret,
    // These keep `DefaultAzureCredential` from a developer's own login, and from any other source of tokens.
    AZURE_TOKEN_CREDENTIALS: "ManagedIdentityCredential",
    AZURE_FEDERATED_TOKEN_FILE: "",
  };
  return {
    ...controls,
    tasks,
    projectEndpoint,
    env,
    sessionEnv: (sessionId, name = "agent") => ({
      ...env,
      FOUNDRY_AGENT_NAME: name,
      FOUNDRY_AGENT_SESSION_ID: sessionId,
    }),
    envFor: (agent) => ({ ...env, IDENTITY_ENDPOINT: `${env.IDENTITY_ENDPOINT}/${agent}` }),
    agentOf: (authorization) => identity.agentOf(authorization),
    responsesOf: (agent, user) => responses.of(agent, identity.callerFor(user)),
    onWrite: (listener) => void writeListeners.push(listener),
    credential: { getToken: async () => identity.accessToken() },
    callIdFor: (user) => identity.callIdFor(user),
    expireCallIds: () => identity.expireCallIds(),
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        server.closeAllConnections();
      }),
  };
}
