import { spawnSync } from "node:child_process";
import { readdirSync, realpathSync, rmSync } from "node:fs";
import { createRequire, isBuiltin } from "node:module";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import type { OutputChunk, Plugin } from "rolldown";
import { CommandError } from "../exit.js";
import { paint, print } from "../terminal.js";
import { addCompileCache } from "./compile-cache.js";
import { dependenciesOf, findPackage, sortPackages } from "./packages.js";

const LIBRARY = "foundry-agent-host";
const BUILTIN = "\0builtin-";

/** Compiles the project in the current folder. Node spends most of a start on finding files, so few are left to find. */
export async function build(packages: string[]): Promise<void> {
  const project = realpathSync(".");
  const installed = (name: string) => {
    const folder = findPackage(name, project);
    if (!folder)
      throw new CommandError(`${name} is not installed in ${project}. Add it to package.json and run npm install.`);
    return folder;
  };
  for (const name of ["typescript", "rolldown", ...packages]) installed(name);
  const library = installed(LIBRARY);

  const dist = join(project, "dist");
  rmSync(dist, { recursive: true, force: true });
  const tsc = [
    join(installed("typescript"), "bin", "tsc"),
    "--outDir",
    dist,
    "--incremental",
    "false",
    "--noEmitOnError",
  ];
  if (spawnSync(process.execPath, tsc, { stdio: "inherit" }).status !== 0) throw new CommandError("tsc found errors.");

  const peers = Object.keys(createRequire(join(library, "package.json"))("./package.json").peerDependencies);
  const wanted = [LIBRARY, ...dependenciesOf(library, false).filter((name) => peers.includes(name)), ...packages];
  const { builtIn, shared } = sortPackages(project, wanted);
  addCompileCache(dist, await bundle(project, dist, builtIn));
  for (const name of wanted.filter((name) => shared.has(findPackage(name, project) ?? ""))) {
    print(paint("gray", `${name} stays in node_modules, because a package that is not built in uses it too.`));
  }
}

/** Rewrites each module in place, so that paths, workers and computed imports work as they do after tsc alone. */
async function bundle(project: string, dist: string, builtIn: Set<string>): Promise<OutputChunk[]> {
  const names = readdirSync(dist, { recursive: true, encoding: "utf8" }).filter((name) => /\.m?js$/.test(name));
  const own = new Set(names.map((name) => join(dist, name)));
  const externals: Plugin = {
    name: "externals",
    resolveId(id, importer) {
      if (!importer || importer.startsWith("\0") || id.startsWith("\0")) return null;
      if (isBuiltin(id) && !own.has(importer)) return BUILTIN + id;
      const name = /^(@[^/]+\/)?[^./#][^/]*/.exec(id)?.[0];
      const folder = name && !isBuiltin(id) && findPackage(name, dirname(importer));
      // The emulator reads the inspector's files from its own folder.
      if (folder && builtIn.has(folder) && id !== `${LIBRARY}/emulator`) return null;
      // What dist/ could not find by the same name has to come along.
      const isPrivate = !own.has(importer) && (!name || (folder && folder !== findPackage(name, project)));
      return isPrivate ? null : { id, external: true };
    },
    // An import would also load each part that one of Node's modules keeps behind a getter.
    load: (id) =>
      id.startsWith(BUILTIN) ? `module.exports = process.getBuiltinModule("${id.slice(BUILTIN.length)}");` : null,
  };
  const rolldown: typeof import("rolldown") = await import(
    pathToFileURL(createRequire(join(project, "package.json")).resolve("rolldown")).href
  );
  const { output } = await rolldown.build({
    input: Object.fromEntries(names.map((name) => [name, join(dist, name)])),
    platform: "node",
    tsconfig: false,
    plugins: [externals],
    resolve: { mainFields: ["module", "main"] },
    makeAbsoluteExternalsRelative: false,
    preserveEntrySignatures: "strict",
    output: {
      dir: dist,
      entryFileNames: "[name]",
      chunkFileNames: "_packages/[name].mjs",
      codeSplitting: {
        groups: [
          { name: "builtins", test: (id) => id.startsWith(BUILTIN) },
          { name: "start", test: (id) => !own.has(id), tags: ["$initial"] },
        ],
      },
      minifyInternalExports: false,
    },
  });
  return output.filter((file) => file.type === "chunk");
}
