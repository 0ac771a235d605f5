import { statSync } from "node:fs";
import { resolve } from "node:path";
import { ConfigError } from "../host/errors.js";
import { type Manifest, type ManifestCard, readManifests, splitCommand } from "../manifest/index.js";
import { azdVariables, type Variables } from "../manifest/variables.js";
import { readDotenv, withDotenv } from "./dotenv.js";
import { READY_SECONDS, STAND_IN_CARD, STOP_SECONDS } from "./guesses.js";
import type { A2AMode, Access, EmulatorOptions, VersionStatus } from "./options.js";
import { withoutCloud } from "./sandbox/environment.js";

/** The names that Foundry takes for an agent. */
export const AGENT_NAME: RegExp = /^[a-z\d]([a-z\d-]{0,61}[a-z\d])?$/i;
const LONGEST_SECONDS = 86_400;

/** One version of an agent. */
export interface Version {
  status: VersionStatus;
  /** What its caller sent, for one that was made through the API. */
  posted?: {
    at: number;
    description: string | undefined;
    metadata: Record<string, string>;
    definition: { protocol_versions?: { protocol: string; version: string }[] | undefined };
  };
}

/** The options, the manifest and the defaults, put together for one agent. */
export interface Settings {
  /** Its key under the manifest's `services`. */
  service: string | undefined;
  name: string;
  command: readonly string[];
  /** Where the command runs. */
  folder: string;
  manifestPath: string | undefined;
  env: Variables;
  /** The names in `.env` that the agent is not given, because they lead to Azure or to a telemetry service. */
  withheld: readonly string[];
  card: ManifestCard;
  a2a: A2AMode;
  identity: boolean;
  maxSandboxes: number;
  idleSeconds: number;
  readySeconds: number;
  stopSeconds: number;
  access: ReadonlyMap<string, Access>;
  protocols: ReadonlyMap<string, string>;
  endpointProtocols: readonly string[];
  protocolRecord: NonNullable<EmulatorOptions["protocolRecord"]>;
  state: NonNullable<EmulatorOptions["state"]>;
  version: string;
  status: VersionStatus;
  latestVersion: string;
  /** Whether a new version gets the traffic. */
  followsLatest: boolean;
  /** Oldest first. An agent that has none has been deleted. */
  versions: Map<string, Version>;
}

/** The settings of each agent, in the manifest's order. Throws a `ConfigError` for what cannot be used. */
export function readSettings(options: EmulatorOptions, projectEndpoint: string): Settings[] {
  const cwd = existingFolder(resolve(options.cwd ?? "."));
  const variables = localVariables(cwd, projectEndpoint);
  const manifests = readManifests(cwd, { service: options.service, variables });
  if (manifests.length === 0) return [agentSettings(options, cwd, undefined, variables)];
  if (manifests.length > 1 && (options.command ?? options.name) !== undefined) {
    const services = manifests.map(({ service }) => service).join(", ");
    throw new ConfigError(`A command or a name is for one agent. Choose one with --service: ${services}.`);
  }
  const twin = manifests.find(({ name }, index) => manifests.findIndex((other) => other.name === name) < index);
  if (twin) throw new ConfigError(`Two hosted agents are called ${twin.name}. Give each a name of its own.`);
  return manifests.map((manifest) => agentSettings(options, cwd, manifest, variables));
}

function agentSettings(
  options: EmulatorOptions,
  cwd: string,
  manifest: Manifest | undefined,
  variables: Variables,
): Settings {
  const broken = manifest?.file.brokenIncludes.find(({ service }) => service === manifest.service);
  if (broken) throw broken.error;
  const dotenv = readDotenv(options.dotenv ? [cwd, manifest?.folder ?? cwd] : []);
  // Only now is the agent's folder known, and with it all that `${NAME}` may expand from.
  const expanded =
    manifest && Object.keys(dotenv.variables).length > 0
      ? readManifests(cwd, { service: manifest.service, variables: { ...dotenv.variables, ...variables } })[0]
      : manifest;
  const env = { ...withDotenv(expanded?.env ?? {}, dotenv), ...options.env };
  const protocols = versionProtocols(options, manifest);
  const declared = manifest ? (manifest.endpointProtocols ?? [...protocols.keys()]) : undefined;
  const { version = "1", latestVersion = version, access = {} } = options;
  const status = oneOf("status", options.status ?? "active", ["creating", "active", "failed", "deleting", "deleted"]);
  for (const value of Object.values(access)) {
    oneOf("access", value, ["user", "impersonator", "consumer", "no-role", "forbidden", "expired"]);
  }
  return {
    service: manifest?.service,
    name: agentName(options.name ?? manifest?.name ?? "agent"),
    command: commandOf(options.command ?? manifest?.command ?? "npm start"),
    // A command that was typed names its files from where it was typed.
    folder: options.command || !manifest ? cwd : existingFolder(manifest.folder),
    manifestPath: manifest?.file.path,
    env,
    withheld: dotenv.withheld.filter((name) => !env[name]),
    card: manifest?.card ?? STAND_IN_CARD,
    a2a: oneOf("a2a", options.a2a ?? (protocols.has("a2a") ? "native" : "bridge"), ["native", "bridge", "refused"]),
    identity: options.identity ?? true,
    maxSandboxes: inRange("maxSandboxes", options.maxSandboxes ?? 10, 1, 100),
    idleSeconds: inRange("idleSeconds", options.idleSeconds ?? manifest?.idleTimeoutSeconds ?? 900, 0, LONGEST_SECONDS),
    readySeconds: inRange("readySeconds", options.readySeconds ?? READY_SECONDS, 0, LONGEST_SECONDS),
    stopSeconds: inRange("stopSeconds", options.stopSeconds ?? STOP_SECONDS, 0, LONGEST_SECONDS),
    access: new Map(Object.entries(access)),
    protocols,
    endpointProtocols: options.endpointProtocols ?? declared ?? ["responses", "invocations", "a2a"],
    protocolRecord: options.protocolRecord ?? "protocol_configuration",
    state: oneOf("state", options.state ?? "enabled", ["enabled", "disabled"]),
    version,
    status,
    latestVersion,
    followsLatest: version === latestVersion,
    versions: new Map([version, latestVersion].map((each) => [each, { status: each === version ? status : "active" }])),
  };
}

/** What a manifest's `${NAME}` expands from for a local run, which must not be led to Azure. */
export function localVariables(folder: string, projectEndpoint: string | undefined): Variables {
  return { ...withoutCloud(azdVariables(folder)), FOUNDRY_PROJECT_ENDPOINT: projectEndpoint };
}

/** The protocols that a version serves, each with its number. */
export function protocolsOf(settings: Settings, version: string = settings.version): ReadonlyMap<string, string> {
  const posted = settings.versions.get(version)?.posted?.definition.protocol_versions;
  return posted ? new Map(posted.map((each) => [each.protocol, each.version])) : settings.protocols;
}

function versionProtocols({ protocols, a2a }: EmulatorOptions, manifest: Manifest | undefined): Map<string, string> {
  if (protocols) return new Map(Object.entries(protocols));
  if (manifest) return new Map(manifest.protocols.map(({ protocol, version }) => [protocol, version]));
  // On Foundry it is the version's `a2a` entry that turns the bridge off.
  return new Map(
    Object.entries({ responses: "2.0.0", invocations: "2.0.0", ...(a2a !== "bridge" && { a2a: "1.0.0" }) }),
  );
}

function existingFolder(path: string): string {
  if (statSync(path, { throwIfNoEntry: false })?.isDirectory()) return path;
  throw new ConfigError(`The agent's folder does not exist: ${path}`);
}

function agentName(name: string): string {
  if (AGENT_NAME.test(name)) return name;
  const rule = "up to 63 letters, digits and hyphens, with no hyphen at either end";
  throw new ConfigError(`Foundry refuses the agent name ${JSON.stringify(name)}. A name has ${rule}.`);
}

function commandOf(command: string | readonly string[]): readonly string[] {
  const words = typeof command === "string" ? splitCommand(command) : command;
  if (words[0]) return words;
  throw new ConfigError("The command is empty. Leave it out to run npm start.");
}

function oneOf<const T>(name: string, value: T, choices: NoInfer<T>[]): T {
  if (choices.includes(value)) return value;
  throw new ConfigError(`${name} must be one of ${choices.join(", ")}, but it is ${JSON.stringify(value)}.`);
}

function inRange(name: string, value: number, min: number, max: number): number {
  if (value >= min && value <= max) return value;
  throw new ConfigError(`${name} must be a number from ${min} to ${max}, but it is ${value}.`);
}
