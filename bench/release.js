// The last release and a peer as baselines, and projects as `agent-host init` makes them.
import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const RELEASE_COMMIT = "63d52da";
const AGENTCORE_VERSION = "0.4.4";

export const CHECKOUT = fileURLToPath(new URL("..", import.meta.url));

const sh = (command, cwd) => execFileSync("sh", ["-c", command], { cwd, stdio: ["ignore", "ignore", "inherit"] });

let built = process.env.BENCH_RELEASE;

/** The folder of the built release: `BENCH_RELEASE`, else one that is made for this run from the repository's history. */
export function release() {
  if (built) return built;
  built = mkdtempSync(join(tmpdir(), "bench-"));
  process.once("exit", () => rmSync(built, { recursive: true }));
  sh(`git archive ${RELEASE_COMMIT} | tar -x -C "${built}"`, CHECKOUT);
  sh("npm ci --loglevel error --no-audit --no-fund", built);
  return built;
}

/** Amazon's host. It brings the AWS SDK and wants Node 22, so it is installed on first use and is no dependency. */
export function agentCore() {
  const folder = join(CHECKOUT, `node_modules/.cache/agentcore-${AGENTCORE_VERSION}`);
  const runtime = join(folder, "node_modules/bedrock-agentcore/dist/src/runtime/index.js");
  const options = "--ignore-scripts --loglevel error --no-audit --no-fund --prefer-offline";
  if (!existsSync(runtime)) sh(`npm install --prefix "${folder}" ${options} bedrock-agentcore@${AGENTCORE_VERSION}`);
  return runtime;
}

/** Makes, installs and builds a project in `folder` with the command of a built library. Gives its main file. */
export function generateProject(library, folder) {
  sh(`node dist/cli/main.js init "${folder}"`, library);
  sh("npm install --loglevel error --no-audit --no-fund --prefer-offline && npm run -s build", folder);
  return join(folder, "dist/main.js");
}
