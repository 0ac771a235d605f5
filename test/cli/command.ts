import { resolve } from "node:path";
import { spawnNode } from "../support/process.ts";

export const MAIN = resolve("dist/cli/main.js");

/** Starts `agent-host`. `node` holds arguments for Node itself. */
export function startCommand(args, { input = "", node = [], env, cwd } = {}) {
  const running = spawnNode([...node, MAIN, ...args], { cwd, env: { AGENT_HOST_TOKEN: "", ...env } });
  running.child.stdin.end(input);
  return running;
}

/** Runs `agent-host` to its end. With `--json`, `json` is its parsed output. */
export async function agentHost(args, options) {
  const running = startCommand(args, options);
  const code = await running.exited;
  const stdout = running.stdout();
  const stderr = running.output().slice(stdout.length);
  return { code, stdout, stderr, json: args.includes("--json") ? JSON.parse(stdout) : undefined };
}
