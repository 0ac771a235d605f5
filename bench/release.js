// The last release as a baseline, and projects as `agent-host init` makes them.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const RELEASE_COMMIT = "63d52da";

export const CHECKOUT = fileURLToPath(new URL("..", import.meta.url));
const CACHE = join(CHECKOUT, "node_modules/.cache/bench");

const sh = (command, cwd) => execFileSync("sh", ["-c", command], { cwd, stdio: ["ignore", "ignore", "inherit"] });

/** The folder of the built release: `BENCH_RELEASE`, else one that is made once from this repository's history. */
export function release() {
  if (process.env.BENCH_RELEASE) return process.env.BENCH_RELEASE;
  const folder = join(CACHE, RELEASE_COMMIT);
  if (existsSync(join(folder, "dist/THIRD-PARTY-NOTICES.md"))) return folder;
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  sh(`git archive ${RELEASE_COMMIT} | tar -x -C "${folder}"`, CHECKOUT);
  sh("npm ci --loglevel error --no-audit --no-fund", folder);
  return folder;
}

/** Makes, installs and builds a project in `folder` with the command of a built library. Gives its main file. */
export function generateProject(library, folder) {
  sh(`node dist/cli/main.js init "${folder}"`, library);
  sh("npm install --loglevel error --no-audit --no-fund --prefer-offline && npm run -s build", folder);
  return join(folder, "dist/main.js");
}
