import { readdirSync, readFileSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import { PACKAGE_ROOT } from "../../emulator/package-root.js";
import { library, TARBALL_NAME } from "./library.js";

const TEMPLATES = join(PACKAGE_ROOT, "templates", "agent");
/** The agent's name in the templates. */
const PLACEHOLDER = "my-agent";

export const TARBALL_PATH: string = `vendor/${TARBALL_NAME}`;

/** The folder's name in a form that npm, azd and Foundry all take. */
export function agentName(folder: string): string {
  const letters = basename(folder).normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  const name = (letters.match(/[a-z\d]+/g) ?? []).join("-").slice(0, 63).replace(/-$/, "");
  if (!name) return PLACEHOLDER;
  const isTaken = name === "ai-project" || name in packageJson(name).dependencies;
  return name.length < 2 || isTaken ? `${name}-agent` : name;
}

/** The text of each file of a new project, by its path. */
export function projectFiles(name: string): Map<string, string> {
  const files = new Map([["package.json", `${JSON.stringify(packageJson(name), undefined, 2)}\n`]]);
  for (const path of readdirSync(TEMPLATES, { recursive: true, encoding: "utf8" })) {
    const template = join(TEMPLATES, path);
    if (statSync(template).isDirectory()) continue;
    // npm leaves ignore files out of a package, so their templates start with an underscore.
    files.set(path.replace(/^_/, "."), readFileSync(template, "utf8").replaceAll(PLACEHOLDER, name));
  }
  return files;
}

function packageJson(name: string) {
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
      build: "agent-host build zod",
      dev: "agent-host dev",
      check: "agent-host check",
      call: "agent-host call",
      doctor: "agent-host doctor",
    },
    dependencies: { ...Object.fromEntries(peers), [library.name]: `file:${TARBALL_PATH}`, ...asTested("zod") },
    devDependencies: asTested("@types/node", "rolldown", "tsx", "typescript"),
  };
}
