import { existsSync, statSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { type Path, valueAt } from "../host/fields.js";
import { isJsonObject } from "../host/json.js";
import { ManifestError, readText } from "./project-file.js";
import { azdVariables, expand, type Variables } from "./variables.js";
import { YamlFile } from "./yaml-file.js";

export { ManifestError, readText, YamlFile };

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
  file: YamlFile;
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
  /** With `${NAME}` expanded. */
  env: Record<string, string>;
  idleTimeoutSeconds: number | undefined;
}

export interface ManifestOptions {
  /** Which agent, by its key or name, when there are several. */
  service?: string | undefined;
  /** What `${NAME}` expands from. The default is azd's selected environment, over `process.env`. */
  variables?: Variables;
}

/** Reads a manifest, or a folder's `azure.yaml` or `azure.yml` if it has one. An unusable one throws a `ManifestError`. */
export function readManifest(place: string, options: ManifestOptions = {}): Manifest | undefined {
  const file = manifestFile(place);
  if (!file) return undefined;
  return describe(file, chooseService(file, options.service), options.variables ?? azdVariables(dirname(file.path)));
}

/** As `readManifest`, but gives every hosted agent unless `service` picks one. It is empty if there is no file. */
export function readManifests(place: string, options: ManifestOptions = {}): Manifest[] {
  const file = manifestFile(place);
  const all = file && options.service === undefined ? hostedServices(file) : [];
  const services = all.length > 1 ? all : [options.service];
  return services.flatMap((service) => readManifest(place, { ...options, service }) ?? []);
}

function manifestFile(place: string): YamlFile | undefined {
  const isFile = (path: string) => existsSync(path) && statSync(path).isFile();
  const path = ["", "azure.yaml", "azure.yml"].map((name) => resolve(place, name)).find(isFile);
  return path ? new YamlFile(path) : undefined;
}

/** The keys of the map or list at a path. */
export function keysAt(data: unknown, path: Path): (string | number)[] {
  const value = valueAt(data, path);
  return Array.isArray(value) ? [...value.keys()] : isJsonObject(value) ? Object.keys(value) : [];
}

function hostedServices(file: YamlFile): string[] {
  const field = (service: string, key: string) => file.textOf(["services", service, key]);
  return keysAt(file.data, ["services"])
    .map(String)
    .filter((service) => field(service, "host") === "azure.ai.agent" && field(service, "kind") !== "prompt-voice");
}

function chooseService(file: YamlFile, wanted: string | undefined): string {
  const field = (service: string, key: string) => file.textOf(["services", service, key]);
  const agents = hostedServices(file);
  const isWanted = (service: string) => wanted === undefined || wanted === service || wanted === field(service, "name");
  const [chosen, another] = agents.filter(isWanted);
  if (chosen !== undefined && another === undefined) return chosen;

  const refuse = (problem: string, fix: string) =>
    new ManifestError(file.path, file.lineOf(["services"]), problem, fix);
  if (agents.length === 0) throw refuse("No service is a hosted agent.", "Add one with `host: azure.ai.agent`.");
  const problem = another ? "There are several hosted agents." : `No hosted agent is called "${wanted}".`;
  throw refuse(problem, `Choose one with --service: ${agents.join(", ")}.`);
}

function describe(file: YamlFile, service: string, variables: Variables): Manifest {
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
  return {
    file,
    service,
    name: expand(text("name") ?? "", variables) || service,
    folder: resolve(dirname(file.path), (text("project") ?? ".").replaceAll("\\", "/")),
    command: splitCommand(text("startupCommand")?.trim() || "npm start"),
    protocols: protocols.length > 0 ? protocols : [{ protocol: "responses", version: "2.0.0" }],
    endpointProtocols: has("agentEndpoint", "protocols") ? texts("agentEndpoint", "protocols") : undefined,
    card: has("agentCard") ? card : undefined,
    env: Object.fromEntries(keys("env").map((name) => [name, expand(text("env", name) ?? "", variables)])),
    idleTimeoutSeconds: Number(text("sessionConfiguration", "idleTimeoutSeconds")) || undefined,
  };
}

/** Splits at white space outside quotes. A backslash is an ordinary character, as Windows paths need. */
export function splitCommand(command: string): string[] {
  const words = command.match(/(?:"[^"]*"|'[^']*'|\S)+/g) ?? [];
  return words.map((word) => word.replace(/"([^"]*)"|'([^']*)'/g, "$1$2"));
}
