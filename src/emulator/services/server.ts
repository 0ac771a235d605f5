import { Hono } from "hono";
import type { TokenCredential } from "../../host/credential.js";
import { openServer } from "../../host/http/server.js";
import { PROJECT_PATH } from "../paths.js";
import { Clock } from "./clock.js";
import { Faults } from "./faults.js";
import { Identity } from "./identity.js";
import { errorReply } from "./replies.js";
import { RequestLog } from "./request-log.js";
import { createStorageApp } from "./storage-app.js";

const TOKEN_PATH = "/identity/token";

export interface FoundryServicesOptions {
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
}

export interface FoundryServices {
  readonly projectEndpoint: string;
  /** The variables that make a process a hosted one that uses these services. */
  readonly env: Readonly<Record<string, string>>;
  /** Gives tokens that the services accept, for a host in this process. */
  readonly credential: TokenCredential;
  /** A new call id for a request by this user. */
  callIdFor(user: string): string;
  readonly faults: Faults;
  readonly requests: RequestLog;
  readonly clock: Clock;
  /** Stops the server and drops its data. */
  close(): Promise<void>;
}

/**
 * Starts Foundry's storage service and a managed-identity endpoint on loopback. Their data is in memory.
 *
 * @example
 * const services = await startFoundryServices();
 * const agent = spawn("node", ["agent.js"], { env: { ...process.env, ...services.env } });
 */
export async function startFoundryServices(options: FoundryServicesOptions = {}): Promise<FoundryServices> {
  const { port = 0, tokens = [], requireCallId = true, cursors = "id" } = options;
  const identity = new Identity(tokens);
  const controls = { faults: new Faults(), requests: new RequestLog(), clock: new Clock() };

  const app = new Hono();
  app.get(TOKEN_PATH, (context) => identity.answerTokenRequest(context));
  app.route(
    "/",
    createStorageApp({ ...controls, basePath: `${PROJECT_PATH}/storage`, identity, requireCallId, cursors }),
  );
  app.notFound(() => errorReply(404, "Only Foundry's storage is emulated."));
  const { server, address } = await openServer(async (request, node) => app.fetch(request, node), "127.0.0.1", port);

  const projectEndpoint = address.url + PROJECT_PATH;
  return {
    ...controls,
    projectEndpoint,
    env: {
      FOUNDRY_HOSTING_ENVIRONMENT: "emulator",
      FOUNDRY_PROJECT_ENDPOINT: projectEndpoint,
      // A hosted process would listen on every interface.
      AGENTSERVER_HOST: "127.0.0.1",
      IDENTITY_ENDPOINT: address.url + TOKEN_PATH,
      IDENTITY_HEADER: identity.endpointSecret,
      // These keep `DefaultAzureCredential` from a developer's own login, and from any other source of tokens.
      AZURE_TOKEN_CREDENTIALS: "ManagedIdentityCredential",
      AZURE_FEDERATED_TOKEN_FILE: "",
    },
    credential: { getToken: async () => identity.accessToken() },
    callIdFor: (user) => identity.callIdFor(user),
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        server.closeAllConnections();
      }),
  };
}
