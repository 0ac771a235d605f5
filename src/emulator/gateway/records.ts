// The project's records of its agents, in the shapes of Foundry's REST API.
import { Refusal } from "../refusal.js";
import type { Settings } from "../settings.js";

export function agentList(agents: Settings[]): object {
  const ids = { first_id: agents[0]?.name, last_id: agents.at(-1)?.name };
  return { object: "list", data: agents.map(agentRecord), ...ids, has_more: false };
}

export function agentRecord(settings: Settings): object {
  const { name, state, card, version, latestVersion, endpointProtocols, protocolRecord } = settings;
  const selected = version === latestVersion ? "@latest" : version;
  const configuration = Object.fromEntries(endpointProtocols.map((protocol) => [protocol, {}]));
  return {
    object: "agent",
    id: name,
    name,
    state,
    instance_identity: {
      principal_id: "00000000-0000-4000-8000-000000000002",
      client_id: "00000000-0000-4000-8000-000000000003",
    },
    agent_card: card,
    agent_endpoint: {
      version_selector: {
        version_selection_rules: [{ type: "FixedRatio", agent_version: selected, traffic_percentage: 100 }],
      },
      [protocolRecord]: protocolRecord === "protocols" ? endpointProtocols : configuration,
      authorization_schemes: [{ type: "Entra" }],
    },
    versions: { latest: versionRecord(settings, latestVersion) },
  };
}

/** The values of the agent's variables are left out, because anybody may read this. */
export function versionRecord(settings: Settings, version: string | undefined): object {
  const { name, protocols, idleSeconds } = settings;
  if (version !== settings.version && version !== settings.latestVersion) {
    throw new Refusal("not_found", "The version was not found.");
  }
  const status = version === settings.version ? settings.status : "active";
  return {
    object: "agent.version",
    id: `${name}:${version}`,
    name,
    version,
    status,
    error: status === "failed" ? { code: "ImageError", message: "The image could not be pulled." } : undefined,
    definition: {
      kind: "hosted",
      cpu: "0.5",
      memory: "1Gi",
      container_configuration: { image: `local/${name}:${version}` },
      protocol_versions: [...protocols].map(([protocol, number]) => ({ protocol, version: number })),
      session_configuration: { idle_timeout_seconds: idleSeconds },
    },
  };
}
