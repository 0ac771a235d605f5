import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { type TelemetrySettings, telemetrySettings } from "../telemetry/settings.js";
import { ConfigError } from "./errors.js";

const LOG_LEVELS = {
  trace: "trace",
  debug: "debug",
  info: "info",
  warn: "warn",
  warning: "warn",
  error: "error",
  fatal: "fatal",
  critical: "fatal",
  silent: "silent",
} as const;
const LOG_FORMATS = { json: "json", text: "text", pretty: "text" } as const;

/** What the environment says about this process. A variable that is unset or blank is `undefined`. */
export interface Config {
  /** True inside a Foundry sandbox. */
  hosted: boolean;
  /** Hosted by the emulator, which withholds every destination for telemetry. */
  emulated: boolean;
  port: number;
  hostname: string;
  /** Where callers reach the protocol routes, when that is not the request's own origin. No trailing slash. */
  publicUrl: string | undefined;
  agentName: string | undefined;
  agentVersion: string | undefined;
  agentGuid: string | undefined;
  sessionId: string | undefined;
  /** No trailing slash. */
  projectEndpoint: string | undefined;
  stateRoot: string;
  /** The PostgreSQL database that holds every `StateStore`. It can hold a password, so it must never be logged. */
  storageUrl: string | undefined;
  keepAliveSeconds: number;
  shutdownSeconds: number;
  /** How many of the newest items a Responses history holds. Zero or less is no limit. */
  historyItems: number;
  logLevel: (typeof LOG_LEVELS)[keyof typeof LOG_LEVELS];
  logFormat: "json" | "text";
  color: boolean;
  /** @internal */
  telemetry: TelemetrySettings;
}

/** Reads the environment. A bad value throws a `ConfigError` that names the variable. */
export function readConfig(): Config {
  // The platform's rule: any non-empty value means hosted, "false" included.
  const hosted = Boolean(process.env.FOUNDRY_HOSTING_ENVIRONMENT);
  const inTerminal = Boolean(process.stdout.isTTY);
  return {
    hosted,
    emulated: process.env.FOUNDRY_HOSTING_ENVIRONMENT === "emulator",
    port: wholeNumber("PORT", 1, 65_535) ?? 8088,
    // Identity headers are trusted, so only the gateway may be able to send them.
    hostname: text("AGENTSERVER_HOST") ?? (hosted ? "0.0.0.0" : "127.0.0.1"),
    publicUrl: url("AGENTSERVER_PUBLIC_URL"),
    agentName: text("FOUNDRY_AGENT_NAME"),
    agentVersion: text("FOUNDRY_AGENT_VERSION"),
    agentGuid: text("FOUNDRY_AGENT_ID"),
    sessionId: text("FOUNDRY_AGENT_SESSION_ID"),
    projectEndpoint: url("FOUNDRY_PROJECT_ENDPOINT"),
    stateRoot: readStateRoot(),
    storageUrl: databaseUrl("AGENTSERVER_STORAGE_URL"),
    keepAliveSeconds: seconds("SSE_KEEPALIVE_INTERVAL") ?? 15,
    // Foundry publishes no time from SIGTERM to the kill. Work is settled within the 25 s that Python's host counts on.
    shutdownSeconds: seconds("AGENTSERVER_GRACEFUL_SHUTDOWN_TIMEOUT_SECONDS") ?? 10,
    historyItems: wholeNumber("DEFAULT_FETCH_HISTORY_ITEM_COUNT", -1, 2 ** 31 - 1) ?? -1,
    logLevel: choice("LOG_LEVEL", LOG_LEVELS) ?? "info",
    logFormat: choice("LOG_FORMAT", LOG_FORMATS) ?? (inTerminal && !hosted ? "text" : "json"),
    color: inTerminal && !process.env.NO_COLOR,
    telemetry: telemetrySettings(text),
  };
}

/** Whether state goes to Foundry's own storage, which alone can tell a user from a call id. */
export function usesFoundryStorage({ hosted, storageUrl }: Config): boolean {
  return hosted && !storageUrl;
}

/** How to ask a sandbox's identity endpoint for a token. */
export interface ManagedIdentitySettings {
  endpoint: string;
  secret: string;
  clientId: string | undefined;
}

/** With any of these, `DefaultAzureCredential` may prefer another source, or speak another dialect. */
const OTHER_TOKEN_SOURCES = [
  "AZURE_CLIENT_SECRET",
  "AZURE_CLIENT_CERTIFICATE_PATH",
  "AZURE_USERNAME",
  "AZURE_FEDERATED_TOKEN_FILE",
  "IDENTITY_SERVER_THUMBPRINT",
];

/** `undefined` unless the identity endpoint is the first source that `DefaultAzureCredential` would use. */
export function managedIdentitySettings(): ManagedIdentitySettings | undefined {
  const [endpoint, secret] = [text("IDENTITY_ENDPOINT"), text("IDENTITY_HEADER")];
  const isAllowed = /^(prod|ManagedIdentityCredential)$/i.test(text("AZURE_TOKEN_CREDENTIALS") ?? "prod");
  if (!endpoint || !secret || !isAllowed || OTHER_TOKEN_SOURCES.some(text)) return undefined;
  return { endpoint, secret, clientId: text("AZURE_CLIENT_ID") };
}

/** Only a variable keeps Azure Monitor's exporter from probing the metadata address and reporting usage to Microsoft. */
export function turnStatsbeatOff(): void {
  process.env.APPLICATION_INSIGHTS_NO_STATSBEAT ||= "true";
}

function text(name: string): string | undefined {
  return process.env[name]?.trim() || undefined;
}

function wholeNumber(name: string, min: number, max: number): number | undefined {
  const value = text(name);
  if (value === undefined) return undefined;
  if (/^-?\d+$/.test(value) && Number(value) >= min && Number(value) <= max) return Number(value);
  throw new ConfigError(`${name} must be a whole number from ${min} to ${max}, but it is ${JSON.stringify(value)}.`);
}

/** As in Microsoft's hosts, a negative duration means zero. */
function seconds(name: string): number | undefined {
  return /^-\d+$/.test(text(name) ?? "") ? 0 : wholeNumber(name, 0, 86_400);
}

function choice<T>(name: string, choices: Record<string, T>): T | undefined {
  const value = text(name);
  if (value === undefined) return undefined;
  if (Object.hasOwn(choices, value.toLowerCase())) return choices[value.toLowerCase()];
  const names = Object.keys(choices).join(", ");
  throw new ConfigError(`${name} must be one of ${names}, but it is ${JSON.stringify(value)}.`);
}

function url(name: string): string | undefined {
  const value = text(name);
  if (value === undefined) return undefined;
  if (/^https?:\/\//i.test(value) && URL.canParse(value)) return value.replace(/\/+$/, "");
  // The value is not shown, because a URL can hold a password.
  throw new ConfigError(`${name} must be a URL that starts with https:// or http://.`);
}

/** Only the scheme is checked: the driver also takes forms that are no URL, such as a socket's folder with no host. */
function databaseUrl(name: string): string | undefined {
  const value = text(name);
  if (value === undefined || /^postgres(ql)?:\/\//i.test(value)) return value;
  throw new ConfigError(`${name} must be a URL that starts with postgresql://.`);
}

/** No shell expands `~` in a `.env` file or a manifest. */
/** The folder of local state. */
export function readStateRoot(): string {
  return directory("AGENTSERVER_STATE_ROOT") ?? join(homedir(), ".agentserver");
}

function directory(name: string): string | undefined {
  const value = text(name);
  return value && resolve(value.replace(/^~(?=$|[\\/])/, () => homedir()));
}
