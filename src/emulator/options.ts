import type { Variables } from "../manifest/variables.js";
import type { EmulatorEvent } from "./journal/events.js";
import type { ProjectOptions } from "./services/server.js";

/** `native` passes A2A to the container, `bridge` turns it into Responses, and `refused` answers -32099. */
export type A2AMode = "native" | "bridge" | "refused";

/**
 * What a token may do.
 *
 * - `user`: call the agent and read its records.
 * - `impersonator`: that, and name an end user in `x-ms-user-identity`.
 * - `consumer`: call the agent. Records answer 403.
 * - `no-role`: the agent's endpoint answers 404, and records 403.
 * - `forbidden`: everything answers 403.
 * - `expired`: everything answers 401.
 */
export type Access = "user" | "impersonator" | "consumer" | "no-role" | "forbidden" | "expired";

export type VersionStatus = "creating" | "active" | "failed" | "deleting" | "deleted";

/** Where an option is left out, the `azure.yaml` in `cwd` decides, if there is one. */
export interface EmulatorOptions extends ProjectOptions {
  /** What starts the agent. No shell reads it. Default: `startupCommand`, else `npm start`. */
  command?: string | readonly string[] | undefined;
  /** Default: the current folder. */
  cwd?: string | undefined;
  /** Variables for the agent, over the manifest's. One that the emulator sets itself, such as `PORT`, is refused. */
  env?: Variables | undefined;
  /** Fill in variables from `.env`, in `cwd` and in the agent's folder. Default: `false`. */
  dotenv?: boolean | undefined;
  /** The agent's name in the URLs. Default: the manifest's, else `agent`. */
  name?: string | undefined;
  /** Serves only this agent of the manifest. Default: all of its hosted agents. */
  service?: string | undefined;
  /** Default: 0, which takes a free one. */
  port?: number | undefined;
  /** Default: `native` if the version declares `a2a`, else `bridge`. */
  a2a?: A2AMode | undefined;
  /** `false` withholds the two identity headers, as a preview gateway may. Default: `true`. */
  identity?: boolean | undefined;
  /** Restart the sandboxes when the source changes. Default: `false`. */
  watch?: boolean | undefined;
  /** How many sandboxes of one agent run at once. Default: 10. */
  maxSandboxes?: number | undefined;
  /** When a sandbox with no request is stopped. Default: the manifest's, else 900. */
  idleSeconds?: number | undefined;
  /** How long a sandbox has to answer `/readiness`. Default: 30. */
  readySeconds?: number | undefined;
  /** From SIGTERM to SIGKILL. Default: 25. */
  stopSeconds?: number | undefined;
  /** By token. Any other token is a `user`. */
  access?: Readonly<Record<string, Access>> | undefined;
  /** The version's protocols, such as `{ responses: "2.0.0" }`. Default: the manifest's, else all three. */
  protocols?: Readonly<Record<string, string>> | undefined;
  /** Those that callers may use. Default: the manifest's, else all three. */
  endpointProtocols?: readonly string[] | undefined;
  /** The field in which the agent's record lists them. Default: `protocol_configuration`; the other is older. */
  protocolRecord?: "protocol_configuration" | "protocols" | undefined;
  /** Default: `enabled`. */
  state?: "enabled" | "disabled" | undefined;
  /** The version that gets the traffic. Default: `1`. */
  version?: string | undefined;
  /** Its status. Default: `active`. */
  status?: VersionStatus | undefined;
  /** A newer, active version that the endpoint does not select. Default: none. */
  latestVersion?: string | undefined;
  /** Is told of each request, each change of a sandbox and each line of output. */
  onEvent?: ((event: EmulatorEvent) => void) | undefined;
}
