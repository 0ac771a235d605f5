import { resolve } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { folderWith } from "../support/folder.ts";
import { inline, spawnNode } from "../support/process.ts";
import { BARE_AGENT, callerOf, DESK_AGENT, isRunning } from "./support/emulator.ts";

function dev(...args) {
  const running = spawnNode([resolve("dist/cli/main.js"), "dev", "--port", "0", ...args], {
    cwd: folderWith({ ".env": "SAVED=1\nAZURE_CLIENT_SECRET=real" }),
  });
  // Unlike SIGKILL, this lets it remove the sessions' files.
  onTestFinished(async () => void (running.child.kill() && (await running.exited)));
  return running;
}

async function started(...args) {
  const running = dev(...args);
  await expect.poll(running.output).toContain("Ctrl-C stops.");
  const endpoint = /Endpoint +(\S+)/.exec(running.stdout())[1];
  return { ...running, endpoint, ...callerOf({ endpoint }, "alice") };
}

test("it says where things are and what happens, and Ctrl-C leaves nothing behind", async () => {
  const options = ["--name", "triage", "--no-identity", "--env", "A=b=c", "--a2a", "refused"];
  const { endpoint, stdout, invoke, say, child, exited } = await started(...options, "--", ...BARE_AGENT);
  expect(endpoint).toMatch(/^http:\/\/127.0.0.1:\d+\/api\/projects\/local\/agents\/triage\/endpoint$/);
  const { pid, env, headers } = (await invoke("agent_session_id=session-1")).body;
  expect([env.A, headers["x-agent-user-id"]]).toEqual(["b=c", undefined]);
  expect(env.SAVED).toBe("1");
  expect(stdout()).toMatch(/note: Not taken from .env.*: AZURE_CLIENT_SECRET.\n/);
  await say("Hi");
  await invoke("agent_session_id=session-2&do=crash");
  await expect.poll(stdout).toMatch(/424 POST invocations/);
  expect(stdout()).toMatch(/sandbox session-1 running. It was ready in \d+ ms/);
  expect(stdout()).toMatch(/200 POST invocations {2}alice, session session-1, \d+ ms\n/);
  expect(stdout()).toMatch(/200 SendMessage .* -32099 /);
  expect(stdout()).toContain("sandbox session-2 failed. The program exited with code 3.");
  expect(stdout().match(/session-2 \| The disk is on fire./g)).toHaveLength(1);

  child.kill("SIGINT");
  expect([await exited, isRunning(pid)]).toEqual([0, false]);
});

test("a program that cannot start shows its output, without its control codes", async () => {
  const source = "console.log('\\x1b]0;title\\x07\\x1b[31mLoading'); throw new Error('No key.')";
  const { stdout, invoke } = await started("--", process.execPath, "-e", source);
  expect((await invoke()).status).toBe(424);
  await expect.poll(stdout).toMatch(/424 POST invocations/);
  expect(stdout()).toMatch(/failed. The program exited with code 1. It was never ready.\n.*\| Error: No key./s);
  expect(stdout()).toMatch(/\| .*Loading\n/);
  expect(stdout()).not.toMatch(/[^\P{Cc}\n]/u);
});

test("it says which variables only Foundry can fill in, and which are empty", async () => {
  const variables = ["--env", "KEY=$" + "{{connections.c.credentials.key}}", "--env", "STYLE="];
  const { stdout } = await started(...variables, "--", ...BARE_AGENT);
  expect(stdout()).toMatch(/note: KEY refers to a connection.*note: STYLE is empty/s);
});

test("a command can be one quoted argument, and a failed task is marked", async () => {
  const { say, stdout } = await started("--", DESK_AGENT.command.map((word) => `"${word}"`).join(" "));
  await say("fail");
  await expect.poll(stdout).toMatch(/200 SendMessage .* The task ended as failed./);
});

test.each([
  [[], /no package.json.*agent-host dev -- node/],
  [["--a2a", "on"], /native, bridge, refused/],
  [["--port", "http"], /whole number/],
  [["--env", "PORT=9", "--", "node"], /sets PORT itself/],
  [["--env", "A"], /NAME=VALUE/],
])("%j is a usage error", async (args, message) => {
  const { exited, output } = dev(...args);
  expect(await exited).toBe(2);
  expect(output()).toMatch(message);
});

test("--help has examples", async () => {
  const { exited, stdout } = dev("--help");
  expect(await exited).toBe(0);
  expect(stdout()).toMatch(/Examples:\n.*\n {2}agent-host dev/);
});

test("an emulator that is imported after a host has started prints no errors", async () => {
  const program = `
    import { defineAgent, serve } from "foundry-agent-host";
    const host = await serve(defineAgent({ name: "a", description: "A.", run() {} }), { port: 0, hostname: "127.0.0.1" });
    const { startEmulator } = await import("foundry-agent-host/emulator");
    const emulator = await startEmulator({ command: ${JSON.stringify(BARE_AGENT)} });
    console.log((await fetch(emulator.endpoint, { headers: { authorization: "Bearer ann" } })).status);
    await Promise.all([emulator.close(), host.close()]);`;
  const running = spawnNode(inline(program), { env: { LOG_LEVEL: "silent" } });
  await running.exited;
  expect(running.output()).toMatch(/^\d+\n$/);
});
