import { readdirSync, readFileSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import { isMap, parseDocument } from "yaml";
import { PACKAGE_ROOT } from "../../emulator/package-root.js";
import { library, TARBALL_NAME } from "./library.js";

const TEMPLATES = join(PACKAGE_ROOT, "templates");
/** The agent's name in the templates. */
const PLACEHOLDER = "my-agent";

/** What each template needs beside the library. Every other template is an overlay of `agent`. */
const PACKAGES = { agent: ["zod"], chat: ["@ai-sdk/openai", "ai", "zod"] };

export type Template = keyof typeof PACKAGES;

export const TARBALL_PATH: string = `vendor/${TARBALL_NAME}`;

/** The folder's name in a form that npm, azd and Foundry all take. */
export function agentName(folder: string, template: Template = "agent"): string {
  const letters = basename(folder).normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  const name = (letters.match(/[a-z\d]+/g) ?? []).join("-").slice(0, 63).replace(/-$/, "");
  if (!name) return PLACEHOLDER;
  const isTaken = name === "ai-project" || name in packageJson(name, template).dependencies;
  return name.length < 2 || isTaken ? `${name}-agent` : name;
}

/** The text of each file of a new project, by its path. */
export function projectFiles(name: string, template: Template): Map<string, string> {
  const files = new Map([["package.json", `${JSON.stringify(packageJson(name, template), undefined, 2)}\n`]]);
  for (const layer of new Set(["agent", template])) {
    for (const path of readdirSync(join(TEMPLATES, layer), { recursive: true, encoding: "utf8" })) {
      const source = join(TEMPLATES, layer, path);
      if (statSync(source).isDirectory()) continue;
      const text = readFileSync(source, "utf8").replaceAll(PLACEHOLDER, name);
      // npm leaves ignore files out of a package, so their templates start with an underscore.
      const target = path.replace(/^_/, ".");
      files.set(target, overlaid(target, files.get(target), text));
    }
  }
  return files;
}

/** An overlay adds to the manifest, replaces the README's introduction, and replaces any other file whole. */
function overlaid(path: string, base: string | undefined, overlay: string): string {
  if (base === undefined) return overlay;
  if (path === "README.md") return overlay + base.slice(base.indexOf("\n## "));
  if (path !== "azure.yaml") return overlay;
  const manifest = parseDocument(base);
  function merge(node: unknown, keys: string[]): void {
    if (!isMap(node)) manifest.setIn(keys, node);
    else for (const { key, value } of node.items) merge(value, [...keys, String(key)]);
  }
  merge(parseDocument(overlay).contents, []);
  return manifest.toString({ lineWidth: 0, flowCollectionPadding: false });
}

function packageJson(name: string, template: Template) {
  const asTested = (...names: string[]) => Object.fromEntries(names.map((key) => [key, library.devDependencies[key]]));
  const peers = Object.entries(library.peerDependencies).filter(
    ([key]) => !library.peerDependenciesMeta[key]?.optional,
  );
  return {
    name,
    private: true,
    type: "module",
    engines: library.engines,
    scripts: {
      start: "node --import tsx src/main.ts",
      test: "tsc --noEmit && node --import tsx --test test/*.test.ts",
      build: `agent-host build ${PACKAGES[template].join(" ")}`,
      dev: "agent-host dev",
      check: "agent-host check",
      call: "agent-host call",
      doctor: "agent-host doctor",
    },
    dependencies: {
      ...Object.fromEntries(peers),
      [library.name]: `file:${TARBALL_PATH}`,
      ...asTested(...PACKAGES[template]),
    },
    devDependencies: asTested("@types/node", "rolldown", "tsx", "typescript"),
  };
}
