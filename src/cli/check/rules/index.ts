import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Findings, Place } from "../finding.js";
import { cardRules } from "./card.js";
import { containerRules } from "./container.js";
import { protocolRules } from "./protocols.js";
import { resourceRules } from "./resources.js";
import { secretRules } from "./secrets.js";
import { serviceRules } from "./service.js";
import { variableRules } from "./variables.js";

export function* manifestRules(agent: Place): Findings {
  for (const rules of [serviceRules, variableRules, secretRules]) yield* rules(agent);
  const elsewhere = definedElsewhere(agent);
  if (elsewhere) {
    const cause = `The agent is defined in ${elsewhere}, so its protocols, card and container were not checked.`;
    return yield agent.warning("kind", cause, "Move the definition into this service, with kind: hosted.");
  }
  if (!agent.at("kind").exists) {
    yield agent.error("kind", "Without kind, azd ignores this definition of the agent.", "Add kind: hosted.");
  }
  for (const rules of [protocolRules, cardRules, containerRules, resourceRules]) yield* rules(agent);
}

/** Where azd looks when the service itself does not define the agent. */
export function definedElsewhere(agent: Place): string | undefined {
  if (agent.at("$ref").exists) return "the file that $ref names";
  if (agent.at("kind").exists || agent.at("protocols").exists) return undefined;
  if (agent.at("config").exists) return "the deprecated config block";
  return existsSync(join(agent.manifest.folder, "agent.yaml")) ? "agent.yaml" : undefined;
}
