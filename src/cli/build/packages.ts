import { existsSync, realpathSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";

interface PackageJson {
  dependencies?: Record<string, string>;
  optionalDependencies?: Record<string, string>;
  peerDependencies?: Record<string, string>;
  peerDependenciesMeta?: Record<string, { optional?: boolean }>;
}

/** The folder of the package that code in `folder` gets by this name. */
export function findPackage(name: string, folder: string): string | undefined {
  // The slash keeps a package that is named like one of Node's modules from being taken for that.
  const places = createRequire(join(folder, "package.json")).resolve.paths(`${name}/`) ?? [];
  const found = places.map((place) => join(place, name)).find((path) => existsSync(join(path, "package.json")));
  return found && realpathSync(found);
}

/**
 * Sorts the packages that `wanted` lead to, by folder. One that another dependency of the project uses too is `shared`,
 * and must stay in node_modules: two copies would each have their own state, such as the current request or tracer.
 */
export function sortPackages(project: string, wanted: string[]): { builtIn: Set<string>; shared: Set<string> } {
  const others = dependenciesOf(project, true).filter((name) => !wanted.includes(name));
  const shared = reachedFrom(project, others, true);
  const builtIn = [...reachedFrom(project, wanted, false)].filter((folder) => !shared.has(folder));
  return { builtIn: new Set(builtIn), shared };
}

function reachedFrom(project: string, names: string[], withOptional: boolean): Set<string> {
  const reached = new Set(names.flatMap((name) => findPackage(name, project) ?? []));
  for (const folder of reached) {
    for (const name of dependenciesOf(folder, withOptional)) reached.add(findPackage(name, folder) ?? folder);
  }
  return reached;
}

/** The names of what a package needs when it runs. */
export function dependenciesOf(folder: string, withOptional: boolean): string[] {
  const json: PackageJson = createRequire(join(folder, "package.json"))("./package.json");
  const names = Object.keys({ ...json.dependencies, ...json.peerDependencies });
  if (withOptional) return [...names, ...Object.keys(json.optionalDependencies ?? {})];
  return names.filter((name) => !json.peerDependenciesMeta?.[name]?.optional);
}
