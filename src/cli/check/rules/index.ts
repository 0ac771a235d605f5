import { basename, dirname } from "node:path";
import { firstFile } from "../../../manifest/index.js";
import { azdVariables } from "../../../manifest/variables.js";
import { type Findings, findingOf, type Place } from "../finding.js";
import { cardRules } from "./card.js";
import { containerRules } from "./container.js";
import { protocolRules } from "./protocols.js";
import { referenceRules } from "./references.js";
import { resourceRules } from "./resources.js";
import { secretRules } from "./secrets.js";
import { projectRules, serviceRules } from "./service.js";
import { variableRules } from "./variables.js";

/** The rules for the file as a whole, and those for each of the chosen agents. */
export function* manifestRules(agents: [Place, ...Place[]]): Findings {
  const { root, manifest } = agents[0];
  for (const { error } of manifest.file.brokenIncludes) yield findingOf(error, "include");
  yield* projectRules(root);
  yield* secretRules(root);

  const variables = azdVariables(dirname(manifest.file.path));
  const references = referenceRules(root, (name) => Object.hasOwn(variables, name));
  const others = root.at("services").children.filter((service) => service.at("host").text !== "azure.ai.agent");
  for (const service of [...others, ...agents]) yield* references(service);
  for (const agent of agents) yield* agentRules(agent);
}

function* agentRules(agent: Place): Findings {
  for (const rules of [serviceRules, variableRules]) yield* rules(agent);
  if (agent.isBrokenInclude) return;
  const older = olderDefinition(agent);
  if (older) {
    const cause = `The agent is defined in the older ${older} format, so its protocols, card and container were not checked.`;
    return yield agent.warning("kind", cause, "Move the definition into this service, with kind: hosted.");
  }
  const kind = agent.at("kind");
  if (!kind.exists) {
    yield agent.error("kind", "Without kind, azd ignores this definition of the agent.", "Add kind: hosted.");
  } else if (kind.source.path.at(-2) === "config") {
    const cause = "The agent is defined in the older config block, which azd still reads but has deprecated.";
    yield agent.at("config").warning("kind", cause, "Move its keys up into the service.");
  }
  for (const rules of [protocolRules, cardRules, containerRules, resourceRules]) yield* rules(agent);
}

/** The file in which azd looks when the service itself does not define the agent. */
export function olderDefinition(agent: Place): string | undefined {
  if (agent.at("kind").exists || agent.at("protocols").exists) return undefined;
  const path = firstFile(agent.manifest.folder, ["agent.yaml", "agent.yml"]);
  return path && basename(path);
}
