import { readdirSync, readFileSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import type { Place } from "../finding.js";

/** What `azd provision` stores with the provider `microsoft.foundry`, and what every azd environment has. */
const OUTPUTS = [
  "AZURE_AI_ACCOUNT_NAME",
  "AZURE_AI_PROJECT_ACR_CONNECTION_NAME",
  "AZURE_AI_PROJECT_CONNECTION_NAMES",
  "AZURE_AI_PROJECT_ID",
  "AZURE_AI_PROJECT_NAME",
  "AZURE_CONTAINER_REGISTRY_ENDPOINT",
  "AZURE_CONTAINER_REGISTRY_RESOURCE_ID",
  "AZURE_ENV_NAME",
  "AZURE_FOUNDRY_RESOURCE_GROUP",
  "AZURE_LOCATION",
  "AZURE_OPENAI_ENDPOINT",
  "AZURE_RESOURCE_GROUP",
  "AZURE_SUBSCRIPTION_ID",
  "AZURE_TENANT_ID",
  "FOUNDRY_PROJECT_ENDPOINT",
];
/** How the variables start that `azd deploy` stores for a service, by its host. */
const PREFIXES = new Map([
  ["azure.ai.agent", "AGENT"],
  ["azure.ai.toolbox", "TOOLBOX"],
  ["azure.ai.skill", "SKILL"],
]);

/** Tells the variables that azd sets by itself on the way to a deployment, which need not be set before it. */
export function provisionedNames(root: Place): (name: string) => boolean {
  const folder = resolve(dirname(root.manifest.file.path), root.at("infra", "path").text ?? "infra");
  const names = new Set([...OUTPUTS, ...templateOutputs(folder)]);
  const prefixes = root.at("services").children.flatMap((service) => {
    const prefix = PREFIXES.get(service.at("host").text ?? "");
    return prefix ? `${prefix}_${service.key.toUpperCase().replace(/\W/g, "_")}_` : [];
  });
  return (name) => names.has(name) || prefixes.some((prefix) => name.startsWith(prefix));
}

/** The outputs of the project's own Bicep or Terraform. */
function templateOutputs(folder: string): string[] {
  if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory()) return [];
  return readdirSync(folder, { withFileTypes: true })
    .filter((entry) => entry.isFile() && /\.(bicep|tf)$/.test(entry.name))
    .flatMap(({ name }) => [...readFileSync(join(folder, name), "utf8").matchAll(/^output "?(\w+)/gm)])
    .map(([, name = ""]) => name);
}
