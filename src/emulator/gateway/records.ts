// The project's records of its agents, in the shapes of Foundry's REST API.
import * as v from "valibot";
import { guidFor } from "../guid.js";
import type { VersionStatus } from "../options.js";
import { Refusal } from "../refusal.js";
import type { Settings } from "../settings.js";
import { bodyOf } from "./body-schema.js";
import type { Call } from "./call.js";
import { requestedPage } from "./paging.js";
import { existingAgents } from "./platform.js";
import { emptyReply, jsonReply, type Reply, unixTime } from "./reply.js";

const TEXTS = v.optional(v.array(v.string()));
const SKILL = v.object({
  id: v.string(),
  name: v.string(),
  description: v.optional(v.string(), ""),
  tags: v.optional(v.array(v.string()), []),
  examples: v.optional(v.array(v.string()), []),
});
export const PATCH = v.object({
  agent_card: v.optional(
    v.object({
      version: v.optional(v.string()),
      description: v.optional(v.string()),
      skills: v.optional(v.array(SKILL)),
    }),
  ),
  agent_endpoint: v.optional(
    v.object({
      protocols: TEXTS,
      protocol_configuration: v.optional(v.record(v.string(), v.nullable(v.object({}))), {}),
      version_selector: v.optional(
        v.object({ version_selection_rules: v.strictTuple([v.object({ agent_version: v.string() })]) }),
      ),
    }),
    {},
  ),
});

export function listAgents(call: Call): Reply {
  const kind = call.req.query("kind") ?? "hosted";
  const agents =
    kind === "hosted" ? existingAgents(call.project).map(({ settings }) => agentRecord(call, settings)) : [];
  return jsonReply(requestedPage(call, agents, ({ id }) => id));
}

export function getAgent(call: Call): Reply {
  return jsonReply(agentRecord(call, call.platform.settings));
}

export async function patchAgent(call: Call): Promise<Reply> {
  applyPatch(call.platform.settings, await bodyOf(call, PATCH));
  return getAgent(call);
}

/** A merge patch of the card, the endpoint's protocols and the version that gets the traffic. */
export function applyPatch(settings: Settings, patch: v.InferOutput<typeof PATCH>): void {
  const { agent_card: card, agent_endpoint: endpoint } = patch;
  const selected = endpoint.version_selector?.version_selection_rules[0].agent_version;
  if (selected !== undefined) selectVersion(settings, selected);
  const configured = endpoint.protocol_configuration;
  const named = new Set([...(endpoint.protocols ?? settings.endpointProtocols), ...Object.keys(configured)]);
  const endpointProtocols = [...named].filter((protocol) => configured[protocol] !== null);
  Object.assign(settings, { endpointProtocols, card: { ...settings.card, ...card } });
}

/** Gives the traffic to a version, or with `@latest` to each new one. */
export function selectVersion(settings: Settings, selected: string): void {
  const followsLatest = selected === "@latest";
  const version = followsLatest ? settings.latestVersion : selected;
  Object.assign(settings, { status: statusOf(settings, version), version, followsLatest });
}

/** The path ends in `NAME:enable` or `NAME:disable`. */
export function switchAgent({ platform, req }: Call): Reply {
  platform.settings.state = req.param("agentAction")?.endsWith(":enable") ? "enabled" : "disabled";
  return emptyReply();
}

export function listVersions(call: Call): Reply {
  const { settings } = call.platform;
  const versions = [...settings.versions.keys()].map((version) => versionRecord(call, settings, version));
  return jsonReply(requestedPage(call, versions, ({ id }) => id));
}

export function getVersion(call: Call): Reply {
  return jsonReply(versionRecord(call, call.platform.settings, call.req.param("version") ?? ""));
}

/** Throws for a version that the agent does not have. */
export function statusOf({ versions }: Settings, version: string): VersionStatus {
  const status = versions.get(version)?.status;
  if (!status) throw new Refusal("not_found", "The version was not found.");
  return status;
}

export function agentRecord(call: Call, settings: Settings): { id: string; [field: string]: unknown } {
  const { name, state, card, version, latestVersion, endpointProtocols, protocolRecord } = settings;
  const selected = settings.followsLatest ? "@latest" : version;
  const configuration = Object.fromEntries(endpointProtocols.map((protocol) => [protocol, {}]));
  return {
    object: "agent",
    id: name,
    name,
    state,
    instance_identity: { principal_id: guidFor(`principal ${name}`), client_id: guidFor(`client ${name}`) },
    agent_card: card,
    agent_endpoint: {
      version_selector: {
        version_selection_rules: [{ type: "FixedRatio", agent_version: selected, traffic_percentage: 100 }],
      },
      [protocolRecord]: protocolRecord === "protocols" ? endpointProtocols : configuration,
      authorization_schemes: [{ type: "Entra" }],
    },
    versions: { latest: versionRecord(call, settings, latestVersion) },
  };
}

/** The values of the local program's variables are left out, because anybody may read this. */
export function versionRecord(
  { project }: Call,
  settings: Settings,
  version: string,
): { id: string; [field: string]: unknown } {
  const { name, idleSeconds } = settings;
  const posted = settings.versions.get(version)?.posted;
  const status = statusOf(settings, version);
  return {
    object: "agent.version",
    id: `${name}:${version}`,
    name,
    version,
    status,
    agent_guid: guidFor(`agent ${name}`),
    created_at: unixTime(posted?.at ?? project.createdAt),
    description: posted?.description,
    metadata: posted?.metadata ?? {},
    error: status === "failed" ? { code: "ImageError", message: "The image could not be pulled." } : undefined,
    definition: posted?.definition ?? {
      kind: "hosted",
      cpu: "0.5",
      memory: "1Gi",
      container_configuration: { image: `local/${name}:${version}` },
      protocol_versions: [...settings.protocols].map(([protocol, number]) => ({ protocol, version: number })),
      session_configuration: { idle_timeout_seconds: idleSeconds },
    },
  };
}
