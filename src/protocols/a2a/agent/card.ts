import { AgentCard } from "@a2a-js/sdk";
import { type Agent, skillsOf, versionOf } from "../../../agent/define.js";
import { isText } from "../../../agent/input/schema.js";
import type { Config } from "../../../host/config.js";

const TEXT = ["text/plain"];
const JSON_OR_TEXT = ["application/json", "text/plain"];

export function cardOf(agent: Agent, config: Config): AgentCard {
  const { name, description, input, output, fileTypes = [] } = agent;
  return AgentCard.fromJSON({
    name,
    description,
    version: versionOf(agent, config.agentVersion),
    supportedInterfaces: [{ url: "/a2a", protocolBinding: "JSONRPC", protocolVersion: "1.0" }],
    capabilities: { streaming: true },
    defaultInputModes: [...new Set([...(input && !isText(input, "input") ? JSON_OR_TEXT : TEXT), ...fileTypes])],
    defaultOutputModes: output && !isText(output, "output") ? JSON_OR_TEXT : TEXT,
    // A2A requires at least one tag.
    skills: skillsOf(agent).map((skill) => ({ ...skill, tags: skill.tags?.length ? skill.tags : [skill.id] })),
  });
}
