import { comparePlanes, PROTOCOL_VERSIONS } from "../../planes.js";
import type { Findings, Place } from "../finding.js";
import { checkShape, type Shape } from "./shape.js";

const KNOWN = [
  ...PROTOCOL_VERSIONS.keys(),
  "activity",
  "activity_protocol",
  "mcp",
  "voice",
  "voice_conversation_engine",
];

const SERVED: Shape = {
  each: { keys: { protocol: { required: true }, version: { required: true, any: true } }, otherKeys: "refused" },
};

const SCHEMES = ["Entra", "BotService", "BotServiceRbac", "BotServiceTenant"];
const SELECTION_RULE: Record<string, Shape> = {
  type: { required: true, oneOf: ["FixedRatio"] },
  agentVersion: { required: true },
  trafficPercentage: { required: true, any: true },
};
const ENDPOINT: Shape = {
  keys: {
    protocols: { each: {} },
    authorizationSchemes: { each: { keys: { type: { required: true, oneOf: SCHEMES } } } },
    versionSelector: { keys: { versionSelectionRules: { max: 1, each: { keys: SELECTION_RULE } } } },
  },
  otherKeys: "dropped",
};

export function* protocolRules(agent: Place): Findings {
  const served = agent.at("protocols");
  const endpoint = agent.at("agentEndpoint");
  yield* checkShape("protocols", served, SERVED);
  yield* checkShape("endpoint", endpoint, ENDPOINT);
  if (served.children.length === 0) {
    const fix = "List what the container serves under protocols.";
    yield served.warning("protocols", "No protocol is declared, so azd deploys Responses alone.", fix);
  }
  const seen = new Set<string>();
  for (const entry of served.children) {
    const { text } = entry.at("protocol");
    if (!text) continue;
    if (seen.has(text)) yield entry.error("protocols", `${text} is declared twice.`, "Remove one.");
    if (!KNOWN.includes(text)) {
      yield entry.warning("protocols", `"${text}" is no known protocol.`, "Write responses, invocations or a2a.");
    }
    seen.add(text);
  }
  for (const rule of endpoint.at("versionSelector", "versionSelectionRules").children) {
    const share = rule.at("trafficPercentage");
    if (share.exists && share.value !== 100)
      yield share.error("endpoint", "Foundry cannot split traffic.", "Write 100.");
  }
  yield* planeRules(agent);
}

function* planeRules(agent: Place): Findings {
  const { protocols, endpointProtocols, card } = agent.manifest;
  const enabled = agent.at("agentEndpoint", "protocols");
  // An endpoint starts with Responses.
  if (!endpointProtocols && protocols.some(({ protocol }) => protocol !== "responses")) {
    const cause = "There is no agentEndpoint.protocols, so callers may be able to use only Responses.";
    const fix = `Add agentEndpoint: { protocols: [${protocols.map(({ protocol }) => protocol).join(", ")}] }.`;
    yield enabled.warning("planes", cause, fix);
  }
  for (const { severity, rule, protocol, plane, cause, fix } of comparePlanes(
    protocols,
    endpointProtocols,
    Boolean(card),
  )) {
    const entry = declaration(agent, protocol);
    const onVersion = rule === "protocol-version" ? entry.at("version") : entry;
    const place = plane === "version" ? onVersion : (enabled.children.find(({ text }) => text === protocol) ?? enabled);
    yield place[severity](rule, cause, fix);
  }
}

/** A protocol's entry under `protocols`. */
export function declaration(agent: Place, protocol: string): Place {
  return (
    agent.at("protocols").children.find((entry) => entry.at("protocol").text === protocol) ?? agent.at("protocols")
  );
}
