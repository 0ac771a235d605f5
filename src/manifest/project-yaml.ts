import { dirname } from "node:path";
import { keysAt, type Path, valueAt } from "../host/fields.js";
import { isJsonObject } from "../host/json.js";
import { firstFile, ManifestError } from "./project-file.js";
import { YamlFile } from "./yaml-file.js";

/** Where a value was written. */
export interface Source {
  file: YamlFile;
  path: Path;
}

interface Entry extends Source {
  value: unknown;
  children: Map<string, Entry>;
}

/** The services whose `$ref` keys are followed. azd follows those of toolboxes and skills too, but nothing here reads them. */
const INCLUDING_HOSTS = ["azure.ai.agent", "azure.ai.project", "azure.ai.connection"];
/** azd reads these keys of an agent before it follows a `$ref`, and never from a `config` block. */
export const CORE_KEYS: readonly string[] = ["env", "project", "language", "image", "docker"];
const INCLUDE_DEPTH = 32;
const INCLUDES = 1000;

/** An `azure.yaml` as azd sees it: each `$ref` is replaced by its file, and an agent's older `config` block is lifted. */
export class ProjectYaml {
  readonly path: string;
  readonly data: unknown;
  /** Each `$ref` that could not be followed, with the key of its service. Such a `$ref` stays in the data. */
  readonly brokenIncludes: { service: string; error: ManifestError }[] = [];
  readonly #root: Entry;
  #includes = 0;

  constructor(path: string) {
    this.path = path;
    const file = new YamlFile(path);
    this.#root = this.#read({ file, path: [] }, undefined, []);
    this.data = this.#root.value;
  }

  /** Where the value at a path was written, or its nearest ancestor when it is missing. */
  sourceOf(path: Path): Source {
    return this.#find(path).entry;
  }

  /** A scalar as it was typed, so that an unquoted `1.0` or `007` keeps its digits. */
  textOf(path: Path): string | undefined {
    const { entry, exists } = this.#find(path);
    return exists ? entry.file.textOf(entry.path) : undefined;
  }

  #find(path: Path): { entry: Entry; exists: boolean } {
    let entry = this.#root;
    for (const step of path) {
      const child = entry.children.get(String(step));
      if (!child) return { entry, exists: false };
      entry = child;
    }
    return { entry, exists: true };
  }

  /** `service` is set within a service whose includes are followed, and `chain` holds the included files that led here. */
  #read({ file, path }: Source, service: string | undefined, chain: string[]): Entry {
    const written = valueAt(file.data, path);
    const isService = service === undefined && path.length === 2 && path[0] === "services";
    if (isService && INCLUDING_HOSTS.includes(file.textOf([...path, "host"]) ?? "")) service = String(path[1]);

    const read = (key: string | number) => this.#read({ file, path: [...path, key] }, service, chain);
    let children = new Map(keysAt(written, []).map((key) => [String(key), read(key)]));
    const included = service !== undefined && children.has("$ref") && this.#include({ file, path }, service, chain);
    if (included) {
      children.delete("$ref");
      children = new Map([...included.children, ...children]);
    }
    if (isService && service !== undefined) liftConfig(children);
    return { file, path, children, value: assemble(written, children) };
  }

  #include({ file, path }: Source, service: string, chain: string[]): Entry | undefined {
    const refuse = (problem: string, fix: string) =>
      new ManifestError(file.path, file.lineOf([...path, "$ref"]), problem, fix);
    const name = file.textOf([...path, "$ref"])?.trim();
    try {
      if (!name || /^[a-z][a-z\d+.-]*:\/\//i.test(name)) {
        throw refuse("$ref must be the path of a local file.", "Name a YAML or JSON file, such as ./model.yaml.");
      }
      const target = firstFile(dirname(file.path), [name.replaceAll("\\", "/")]);
      if (!target) {
        throw refuse(`$ref names ${name}, and there is no such file.`, "Give its path from the file that holds $ref.");
      }
      if (chain.includes(target))
        throw refuse(`${name} includes itself through $ref.`, "Remove one $ref of the circle.");
      if (chain.length >= INCLUDE_DEPTH || ++this.#includes > INCLUDES) {
        throw refuse(`$ref is nested over ${INCLUDE_DEPTH} deep, or used over ${INCLUDES} times.`, "Use fewer files.");
      }
      const included = new YamlFile(target);
      if (!isJsonObject(included.data))
        throw refuse(`${name} does not hold a map.`, "Write its keys at its top level.");
      return this.#read({ file: included, path: [] }, service, [...chain, target]);
    } catch (error) {
      if (!(error instanceof ManifestError)) throw error;
      return void this.brokenIncludes.push({ service, error });
    }
  }
}

/** azd takes an agent's definition from `config` when only that has a `kind`. */
function liftConfig(service: Map<string, Entry>): void {
  const config = service.get("config")?.children;
  if (service.has("kind") || !config?.has("kind")) return;
  for (const [key, entry] of config) if (!CORE_KEYS.includes(key)) service.set(key, entry);
}

function assemble(written: unknown, children: Map<string, Entry>): unknown {
  if (Array.isArray(written)) return [...children.values()].map(({ value }) => value);
  return isJsonObject(written) ? Object.fromEntries([...children].map(([key, { value }]) => [key, value])) : written;
}
