import { spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:net";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { onTestFinished } from "vitest";
import { built } from "./built.ts";
import { request } from "./request.ts";

const QUICK_FETCH = resolve("test/support/quick-fetch.cjs");

// Until its program listens, a port that the system chose could go to any `listen(0)`. So each worker goes round ports
// of its own, below those of the system and of the emulator.
const PORT_COUNT = 400;
const FIRST_PORT = 12_000 + (Number(process.env.VITEST_POOL_ID) % 20) * PORT_COUNT;
let nextPort = randomInt(PORT_COUNT);

export async function freePort() {
  for (;;) {
    const port = FIRST_PORT + (nextPort++ % PORT_COUNT);
    const server = createServer().listen(port, "127.0.0.1");
    try {
      await once(server, "listening");
    } catch (error) {
      if (error.code === "EADDRINUSE") continue;
      throw error;
    }
    await new Promise((resolve) => server.close(resolve));
    return port;
  }
}

/** Runs Node with these arguments, and kills it after the test. A `.ts` file is built first. */
export function spawnNode(args, { env = {}, cwd } = {}) {
  const [first, ...rest] = args;
  const child = spawn(process.execPath, ["-r", QUICK_FETCH, first.endsWith(".ts") ? built(first) : first, ...rest], {
    cwd,
    env: { ...process.env, LOG_LEVEL: "info", ...env },
  });
  let stdout = "";
  let stderr = "";
  child.stdout.setEncoding("utf8").on("data", (text) => (stdout += text));
  child.stderr.setEncoding("utf8").on("data", (text) => (stderr += text));
  const exited = once(child, "close").then(([code, signal]) => code ?? signal);
  onTestFinished(async () => {
    child.kill("SIGKILL");
    await exited;
  });
  return {
    child,
    /** Resolves to the exit code, or the signal's name. */
    exited,
    stdout: () => stdout,
    output: () => stdout + stderr,
    logs: () => (stdout.match(/^\{.*\}$/gm) ?? []).map((line) => JSON.parse(line)),
  };
}

/** The arguments that run a module given as text. It can import the package by name. */
export function inline(source) {
  return ["--input-type=module", "--eval", source];
}

/** Starts an agent's program (a path, or Node's arguments) on a free loopback port and waits for `/readiness`. */
export async function startProgram(program, env = {}, { cwd } = {}) {
  const port = Number(env.PORT ?? (await freePort()));
  const args = typeof program === "string" ? [program] : program;
  const running = spawnNode(args, { cwd, env: { AGENTSERVER_HOST: "127.0.0.1", ...env, PORT: String(port) } });
  const url = `http://127.0.0.1:${port}`;
  while (!(await isReady(url))) {
    if (running.child.exitCode !== null) throw new Error(`The program ended before it was ready:\n${running.output()}`);
    await sleep(50);
  }
  return { ...running, url, port };
}

function isReady(url) {
  return request(`${url}/readiness`).then(
    async (response) => (await response.text()) && response.ok,
    () => false,
  );
}
