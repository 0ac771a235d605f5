// Node takes over half a millisecond for each file that it loads, so the package ships as a few large ones.
// Nothing is minified, so that stack traces stay readable.
import { readFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { build } from "rolldown";

const { exports, imports, bin, dependencies, peerDependencies } = JSON.parse(readFileSync("package.json", "utf8"));

/** Only packages whose types or state an application shares with this one are installed. The rest are built in. */
export const isInstalled = (id) =>
  Object.keys({ ...dependencies, ...peerDependencies }).some((name) => `${id}/`.startsWith(`${name}/`));

/** The name in `imports` by which each shared package is found. */
const SHARED = { "@azure/identity": "#azure-identity", pino: "#pino" };

const { "./emulator": emulator, "./package.json": __, ...library } = exports;
/** Built with the library, the tools would cut it into more files. They share no state with it. */
const PARTS = {
  library: {
    entries: Object.values(library),
    // Each group takes along what it imports, unless an earlier one has that.
    groups: [
      { name: "core", test: /src[\\/](host|foundry|storage|runs|agent)[\\/](?!index)/ },
      { name: "recorder", test: /src[\\/]telemetry[\\/]recorder/ },
      { name: "providers", test: /src[\\/]telemetry[\\/]providers/ },
      { name: "otlp", test: /src[\\/]telemetry[\\/]otlp-exporters/ },
      { name: "azure-monitor", test: /src[\\/]telemetry[\\/]azure-exporters/ },
    ],
  },
  // They need one function of the A2A SDK, which would load some fifty files at each start.
  tools: { entries: [emulator, ...Object.values(bin)], groups: [], builtIn: ["@a2a-js/sdk"] },
  // The packages that both of the above need are built once.
  shared: { entries: Object.values(imports), groups: [] },
};

/**
 * Leaves out Node's own modules and installed packages. A `require` of one is served without `createRequire`, which
 * needs the import.meta.url that an application's bundler can lose. An import would load a built-in's lazy parts too.
 */
const externalsBut = (builtIn) => ({
  name: "externals",
  resolveId(id, _, { kind }) {
    if (builtIn.includes(id) || (!isBuiltin(id) && !isInstalled(id))) return null;
    if (kind === "require-call") return `\0require-${id}`;
    // An unused import of a built-in is dropped. Kept, it leaves bare imports that an application's bundler warns of.
    return { id, external: true, moduleSideEffects: !isBuiltin(id) };
  },
  load(path) {
    const id = /^\0require-(.*)/.exec(path)?.[1];
    if (!id) return null;
    return isBuiltin(id) ? `module.exports = process.getBuiltinModule("${id}");` : `export * from "${id}";`;
  },
});

/** Returns the path of each module that went in. */
export async function bundle(dir, plugins = []) {
  const modules = [];
  for (const [part, { entries, groups, builtIn = [] }] of Object.entries(PARTS)) {
    const names = entries.map((path) => /dist\/(.*)\.js$/.exec(path)[1]);
    const { output } = await build({
      input: Object.fromEntries(names.map((name) => [name, `src/${name}.ts`])),
      platform: "node",
      external: part === "shared" ? [] : Object.keys(SHARED),
      // OpenTelemetry's ES modules can be cut down to what is used, and its CommonJS cannot.
      resolve: { mainFields: ["module", "main"] },
      plugins: [externalsBut(builtIn), ...plugins],
      preserveEntrySignatures: "strict",
      output: {
        dir,
        chunkFileNames: `chunks/${part}/[name].js`,
        codeSplitting: { groups },
        paths: SHARED,
        comments: { jsdoc: false },
        minifyInternalExports: false,
        polyfillRequire: false,
      },
    });
    modules.push(...output.flatMap((chunk) => chunk.moduleIds));
  }
  return modules;
}
