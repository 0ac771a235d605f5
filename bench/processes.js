import { fork, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, mkdtempSync, openSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { isAbsolute, join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { Connection, get } from "./connection.js";

export const serverPath = (name) =>
  isAbsolute(name) ? name : fileURLToPath(new URL(`servers/${name}.js`, import.meta.url));

async function freePort() {
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

async function ask(child, question) {
  child.send(question);
  return (await once(child, "message"))[0];
}

async function stop(child, signal = "SIGKILL") {
  if (child.kill(signal)) await once(child, "exit");
}

// Folders are removed only at the end, because ext4 is slow to create files just after many were deleted.
const root = mkdtempSync(join(tmpdir(), "bench-"));
process.once("exit", () => rmSync(root, { recursive: true }));

/** Runs `work` with a new folder. */
export function withFolder(work) {
  return work(mkdtempSync(join(root, "folder-")));
}

/** Runs `work` against a fresh process of one of the servers, or of a path, which has default settings and logs to a file. */
export function withServer(name, options, work) {
  const { env = {}, flags = [], args, cwd, probe = true, readiness = "/readiness", signal } = options;
  return withFolder(async (folder) => {
    const log = openSync(join(folder, "log"), "w");
    const port = await freePort();
    const preload = probe ? ["--expose-gc", "--import", new URL("servers/probe.js", import.meta.url).href] : [];
    const startedAt = performance.now();
    const child = spawn(process.execPath, [...flags, ...preload, serverPath(name), ...(args?.(port) ?? [])], {
      cwd,
      env: { PORT: port, AGENTSERVER_STATE_ROOT: folder, ...env },
      stdio: ["ignore", log, "inherit", ...(probe ? ["ipc"] : [])],
    });
    try {
      await untilReady(port, child, readiness);
      const readyMs = performance.now() - startedAt;
      const usage = (collect = false) => ask(child, { collect });
      return await work({ port, child, folder, startedAt, readyMs, usage });
    } finally {
      await stop(child, signal);
      closeSync(log);
    }
  });
}

async function untilReady(port, child, readiness) {
  for (const deadline = Date.now() + 30_000; Date.now() < deadline && child.exitCode === null; await sleep(2)) {
    const connection = new Connection(port);
    const answer = await connection.exchange(get(readiness)).catch(() => undefined);
    connection.close();
    if (answer?.status === 200) return;
  }
  throw new Error("The server did not get ready.");
}

/** Runs `work` with the emulated services. Their `state({ latencyMs })` sets the latency and gives the counters. */
export function withServices(work) {
  return withFolder(async (folder) => {
    const child = fork(serverPath("services"), [folder], { execArgv: ["--import", import.meta.resolve("tsx")] });
    const state = (settings = {}) => ask(child, settings);
    try {
      return await work({ ...(await state()), state });
    } finally {
      await stop(child);
    }
  });
}

/** Runs `work` with the URL of a throwaway PostgreSQL server. */
export async function withPostgres(work) {
  const script = fileURLToPath(new URL("../scripts/with-postgres.sh", import.meta.url));
  // The server lives as long as its command, which waits for the end of its input.
  const child = spawn(script, ["sh", "-c", 'echo "$TEST_POSTGRES_URL"; cat'], { stdio: ["pipe", "pipe", "inherit"] });
  const closed = once(child, "close");
  try {
    for await (const url of createInterface(child.stdout)) return await work(url);
    throw new Error("PostgreSQL did not start.");
  } finally {
    child.stdin.end();
    await closed;
  }
}
