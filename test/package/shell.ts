import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { promisify } from "node:util";
import { expect, onTestFinished } from "vitest";
import { freePort } from "../support/process.ts";

// What `npm run` adds would let a project find this checkout's tools and settings.
const own = Object.entries(process.env).filter(
  ([name]) => !/^npm_(package_|lifecycle_|config_local_prefix)/.test(name),
);
const PATH = process.env.PATH.split(":")
  .filter((folder) => !folder.includes("node_modules"))
  .join(":");
const ENV = {
  ...Object.fromEntries(own),
  PATH,
  npm_config_audit: "false",
  npm_config_fund: "false",
  npm_config_prefer_offline: "true",
};

/** Runs a shell command, and gives its standard output. A failure throws with all of its output. */
export async function sh(command, cwd, env = {}) {
  const running = promisify(execFile)("sh", ["-c", command], { cwd, env: { ...ENV, ...env } });
  const { stdout } = await running.catch((error) => Promise.reject(new Error(error.message + error.stdout)));
  return stdout;
}

/** Starts an agent on a free loopback port, and waits until it is ready. `stop` gives its exit code after SIGTERM. */
export async function startAgent([program, ...args], cwd, env = {}) {
  const PORT = String(await freePort());
  const child = spawn(program, args, {
    cwd,
    env: { ...ENV, ...env, PORT, AGENTSERVER_HOST: "127.0.0.1" },
    stdio: ["ignore", "ignore", "inherit"],
    detached: true,
  });
  const exited = once(child, "exit");
  onTestFinished(
    () => void (child.exitCode === null && child.signalCode === null && process.kill(-child.pid, "SIGKILL")),
  );
  const url = `http://127.0.0.1:${PORT}`;
  await expect.poll(async () => (await fetch(`${url}/readiness`)).status).toBe(200);
  return {
    url,
    invoke: async (body) => (await fetch(`${url}/invocations`, { method: "POST", body })).json(),
    stop: async () => child.kill("SIGTERM") && (await exited)[0],
  };
}
