// Node takes over half a millisecond for each file that it loads, so the package ships as a few large ones.
// Nothing is minified, so that stack traces stay readable.
import { readFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { build } from "rolldown";

const { exports, bin, dependencies, peerDependencies } = JSON.parse(readFileSync("package.json", "utf8"));

// Pino's 30 files took a sixth of the start-up time. It is built in, and is a dependency only for its types.
const { pino: _, ...installed } = { ...dependencies, ...peerDependencies };
const external = Object.keys(installed).map((name) => new RegExp(`^${name}(/|$)`));

const { "./emulator": emulator, "./package.json": __, ...library } = exports;
/** Built with the library, the tools would cut it into more files. They share no state with it. */
const PARTS = {
  library: {
    entries: Object.values(library),
    groups: [{ name: "core", test: /src[\\/](host|foundry|storage|runs|agent)[\\/](?!index)/ }],
  },
  tools: { entries: [emulator, ...Object.values(bin)], groups: [] },
};

/**
 * Serves pino's `require` of Node's own modules. An import would load their lazy parts too, and `createRequire` needs
 * import.meta.url, which an application's bundler can lose.
 */
const requireBuiltins = {
  name: "require-builtins",
  resolveId: (id, _, { kind }) => (kind === "require-call" && isBuiltin(id) ? `\0builtin ${id}` : null),
  load: (id) => (id.startsWith("\0builtin ") ? `module.exports = process.getBuiltinModule("${id.slice(9)}");` : null),
};

/** Returns the path of each module that went in. */
export async function bundle(dir, plugins = []) {
  const modules = [];
  for (const [part, { entries, groups }] of Object.entries(PARTS)) {
    const names = entries.map((path) => /dist\/(.*)\.js$/.exec(path)[1]);
    const { output } = await build({
      input: Object.fromEntries(names.map((name) => [name, `src/${name}.ts`])),
      platform: "node",
      external,
      plugins: [requireBuiltins, ...plugins],
      preserveEntrySignatures: "strict",
      output: {
        dir,
        chunkFileNames: `chunks/${part}/[name].js`,
        codeSplitting: { groups },
        minifyInternalExports: false,
        polyfillRequire: false,
      },
    });
    modules.push(...output.flatMap((chunk) => chunk.moduleIds));
  }
  return modules;
}
