import { createHash } from "node:crypto";
import { PROTOCOLS, type ProtocolName } from "../../inspector/view.js";
import type { Access } from "../options.js";
import { Refusal } from "../refusal.js";
import { protocolsOf, type Settings } from "../settings.js";
import type { Call } from "./call.js";
import { headerText } from "./header-text.js";
import { existingAgents } from "./platform.js";
import { statusOf } from "./records.js";

const BEARER = /^Bearer +(\S.*)$/i;
const END_USER = /^[\w.:@-]{1,256}$/;
const LONGEST_NAME = 64;

/**
 * What a route is part of: the project's records, the agent's sessions, one of its protocols, or none of these.
 * `new records` may name an agent that does not exist yet.
 */
export type Area = "records" | "new records" | "sessions" | "unknown" | ProtocolName;

export function protocolOf(area: Area): ProtocolName | undefined {
  return PROTOCOLS.find((protocol) => protocol === area);
}

/** Names the call's user, or throws what the platform answers to a call that may not go on. */
export function admit(call: Call, area: Area): void {
  const { settings } = call.platform;
  const access = authenticate(call);
  if (access === "forbidden" || (area.endsWith("records") && (access === "consumer" || access === "no-role"))) {
    throw new Refusal("forbidden", "The caller has no role that allows this.");
  }
  if (access === "no-role") throw new Refusal("agent_not_found", "The agent was not found.");
  if (call.agentName !== call.record.agent && area !== "new records") {
    const names =
      existingAgents(call.project)
        .map((agent) => agent.settings.name)
        .join(", ") || "none";
    throw new Refusal("agent_not_found", `The agent was not found. The emulator has ${names}.`);
  }
  if (area !== "a2a" && area !== "unknown" && !call.url.searchParams.has("api-version")) {
    call.record.notes.push("The URL has no ?api-version=v1, which Foundry asks for.");
  }
  if (protocolOf(area) && !settings.endpointProtocols.includes(area)) {
    throw new Refusal("not_found", `The endpoint does not have ${area} among its protocols.`);
  }
}

function authenticate({ headers, platform, record }: Call): Access {
  const agent = platform.services.agentOf(headers.authorization);
  // Foundry may find the end user from the call id. The harsher reading is that a callee sees only the calling agent.
  const token = agent ? `agent:${agent}` : BEARER.exec(headerText(headers.authorization ?? ""))?.[1];
  if (!token) throw new Refusal("unauthorized", "Send the header Authorization: Bearer NAME. Any name is a user here.");
  // A real token must reach neither the container nor the screen.
  record.user = !agent && token.length > LONGEST_NAME ? `user-${digest(token)}` : token;
  record.request.headers.authorization = `Bearer ${record.user}`;
  const access = platform.settings.access.get(token) ?? "user";
  if (access === "expired") throw new Refusal("unauthorized", "The token has expired.");

  const endUser = headers["x-ms-user-identity"];
  if (endUser === undefined) return access;
  if (access !== "impersonator") throw new Refusal("forbidden", "The caller may not set x-ms-user-identity.");
  if (!END_USER.test(endUser)) throw new Refusal("bad_request", "x-ms-user-identity is not a valid name.");
  record.user += `:${endUser}`;
  return access;
}

function digest(token: string): string {
  return createHash("sha256").update(token).digest("hex").slice(0, 16);
}

/** Throws unless the agent can be given a sandbox. */
export function requireActive(settings: Settings, version: string = settings.version): void {
  if (settings.state === "disabled") throw new Refusal("agent_disabled", "The agent is disabled.");
  const status = statusOf(settings, version);
  if (status === "active") return;
  const code = status === "failed" ? "agent_version_failed" : "agent_version_not_ready";
  throw new Refusal(code, `The status of version ${version} is ${status}.`);
}

export function requireOnVersion(settings: Settings, protocol: ProtocolName): void {
  const { version } = settings;
  if (protocolsOf(settings).has(protocol)) return;
  throw new Refusal("protocol_not_on_version", `Version ${version} does not have ${protocol} among its protocols.`);
}
