import { dirname, resolve } from "node:path";
import { keysAt, type Path, valueAt } from "../host/fields.js";
import { firstFile, ManifestError, readText } from "./project-file.js";
import { ProjectYaml } from "./project-yaml.js";
import { expand } from "./substitution.js";
import { azdVariables, type Variables } from "./variables.js";

export { firstFile, ManifestError, readText };

export interface ManifestSkill {
  id: string;
  name: string;
  description: string;
  tags: string[];
  examples: string[];
}

export interface ManifestCard {
  description: string;
  version: string | undefined;
  skills: ManifestSkill[];
}

/** One hosted agent of an `azure.yaml`. Reading is lenient: it is `agent-host check` that judges. */
export interface Manifest {
  file: ProjectYaml;
  /** The key under `services`. */
  service: string;
  name: string;
  /** The absolute path of the agent's source. */
  folder: string;
  /** `startupCommand` as arguments, else `npm start`. azd uses no shell. */
  command: string[];
  /** What the container serves. */
  protocols: { protocol: string; version: string }[];
  /** What callers may use. `undefined` when the file does not say. */
  endpointProtocols: string[] | undefined;
  card: ManifestCard | undefined;
  /** `env` over the older `environmentVariables`, with `${NAME}` expanded. */
  env: Record<string, string>;
  idleTimeoutSeconds: number | undefined;
}

export interface ManifestOptions {
  /** One agent, by its key or name. The default is all of them. */
  service?: string | undefined;
  /** What `${NAME}` expands from. The default is azd's selected environment, over `process.env`. */
  variables?: Variables;
}

/** What `host: azure.ai.agent` can be besides a hosted agent. */
const OTHER_KINDS = ["prompt", "prompt-voice", "voice", "workflow"];

/**
 * The hosted agents of a manifest, or of a folder's `azure.yaml` or `azure.yml`. It is empty if there is no such file.
 * An unusable one throws a `ManifestError`.
 */
export function readManifests(place: string, options: ManifestOptions = {}): Manifest[] {
  const path = firstFile(place, ["", "azure.yaml", "azure.yml"]);
  if (!path) return [];
  const file = new ProjectYaml(path);
  const variables = options.variables ?? azdVariables(dirname(path));
  return chooseServices(file, options.service).map((service) => describe(file, service, variables));
}

function chooseServices(file: ProjectYaml, wanted: string | undefined): string[] {
  const field = (service: string, key: string) => file.textOf(["services", service, key]) ?? "";
  const agents = keysAt(file.data, ["services"])
    .map(String)
    .filter((service) => field(service, "host") === "azure.ai.agent" && !OTHER_KINDS.includes(field(service, "kind")))
    .filter((service) => valueAt(file.data, ["services", service, "agents"]) === undefined);
  if (agents.length === 0) throw noAgent(file);
  if (wanted === undefined) return agents;
  const chosen = agents.includes(wanted) ? wanted : agents.find((service) => field(service, "name") === wanted);
  if (chosen !== undefined) return [chosen];
  const fix = `Choose one with --service: ${agents.join(", ")}.`;
  throw new ManifestError(file.path, servicesLine(file), `No hosted agent is called "${wanted}".`, fix);
}

function noAgent(file: ProjectYaml): ManifestError {
  const format = olderFormat(file.data);
  const problem = format ? `This is ${format}, and not today's azure.yaml.` : "No service is a hosted agent.";
  const fix = format
    ? "Run `azd ai agent init` to move the agent into azure.yaml, as a service with `host: azure.ai.agent`."
    : "Add one with `host: azure.ai.agent` and `kind: hosted`.";
  return new ManifestError(file.path, servicesLine(file), problem, fix);
}

function olderFormat(data: unknown): string | undefined {
  const has = (...path: Path) => valueAt(data, path) !== undefined;
  if (keysAt(data, ["services"]).some((service) => has("services", service, "agents"))) {
    return "the older format that lists agents under one Foundry service";
  }
  if (has("services")) return undefined;
  if (has("template")) return "the older agent manifest format (agent.yaml or agent.manifest.yaml, with a template)";
  return has("kind") || has("protocols") ? "the older agent.yaml format" : undefined;
}

function servicesLine(project: ProjectYaml): number {
  return project.sourceOf([]).file.lineOf(["services"]);
}

function describe(file: ProjectYaml, service: string, variables: Variables): Manifest {
  const has = (...path: Path) => valueAt(file.data, ["services", service, ...path]) !== undefined;
  const text = (...path: Path) => file.textOf(["services", service, ...path]);
  const keys = (...path: Path) => keysAt(file.data, ["services", service, ...path]);
  const texts = (...path: Path) => keys(...path).flatMap((key) => text(...path, key) ?? []);
  const skill = (...path: Path) => ({
    id: text(...path, "id") ?? "",
    name: text(...path, "name") ?? "",
    description: text(...path, "description") ?? "",
    tags: texts(...path, "tags"),
    examples: texts(...path, "examples"),
  });
  const card = {
    description: text("agentCard", "description") ?? "",
    version: text("agentCard", "version"),
    skills: keys("agentCard", "skills").map((index) => skill("agentCard", "skills", index)),
  };
  const protocols = keys("protocols").map((index) => ({
    protocol: text("protocols", index, "protocol") ?? text("protocols", index) ?? "",
    version: text("protocols", index, "version") ?? "",
  }));
  const env = Object.fromEntries(keys("env").map((name) => [name, expand(text("env", name) ?? "", variables)]));
  const olderEnv = keys("environmentVariables").map((index) => [
    text("environmentVariables", index, "name") ?? "",
    expand(text("environmentVariables", index, "value") ?? "", { ...variables, ...env }, "extension"),
  ]);
  return {
    file,
    service,
    name: text("name") || service,
    folder: resolve(dirname(file.path), (text("project") ?? ".").replaceAll("\\", "/")),
    command: splitCommand(text("startupCommand")?.trim() || "npm start"),
    protocols: protocols.length > 0 ? protocols : [{ protocol: "responses", version: "2.0.0" }],
    endpointProtocols: has("agentEndpoint", "protocols") ? texts("agentEndpoint", "protocols") : undefined,
    card: has("agentCard") ? card : undefined,
    env: { ...Object.fromEntries(olderEnv.filter(([name]) => name)), ...env },
    idleTimeoutSeconds: Number(text("sessionConfiguration", "idleTimeoutSeconds")) || undefined,
  };
}

/** Splits at white space outside quotes. A backslash is an ordinary character, as Windows paths need. */
export function splitCommand(command: string): string[] {
  const words = command.match(/(?:"[^"]*"|'[^']*'|\S)+/g) ?? [];
  return words.map((word) => word.replace(/"([^"]*)"|'([^']*)'/g, "$1$2"));
}
