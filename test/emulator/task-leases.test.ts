import { setTimeout as sleep } from "node:timers/promises";
import { createHost } from "foundry-agent-host";
import { expect, test, vi } from "vitest";
import { inline, startProgram } from "../support/process.ts";
import { startServices } from "../support/services.ts";
import { emulate } from "./support/emulator.ts";
import { taskClient } from "./support/task-client.ts";

const ID = "session-1";
const LEASE = [`agent|session:${ID}`, "first", 60];
const RECORD = { id: "t1", agent_name: "agent", session_id: ID, title: "turn", status: "in_progress" };

/** Starts a sandbox, and takes a lease for it with its own token. */
async function start(options) {
  const emulator = await emulate(options);
  const { env, pid } = (await emulator.invoke(`agent_session_id=${ID}`)).body;
  const identity = await fetch(`${env.IDENTITY_ENDPOINT}?resource=https://ai.azure.com`, {
    headers: { "x-identity-header": env.IDENTITY_HEADER },
  });
  const call = taskClient(env.FOUNDRY_PROJECT_ENDPOINT, (await identity.json()).access_token);
  await call("POST", "", { body: RECORD, lease: LEASE });
  const sandbox = () => emulator.sandboxes()[0];
  const reaches = (status) => vi.waitFor(() => expect(sandbox().status).toBe(status), 5000);
  const starts = () =>
    emulator.events.filter((event) => event.type === "sandbox" && event.sandbox.status === "starting").length;
  return { ...emulator, call, pid, sandbox, reaches, starts };
}

test("a lease keeps a sandbox awake until its record is deleted", async () => {
  const { call, pid, sandbox, reaches } = await start({ idleSeconds: 0.4 });
  await sleep(800);
  expect(sandbox()).toMatchObject({ status: "running", pid });
  await call("DELETE", "/t1", { query: { force: "true" } });
  await reaches("stopped");
});

test("a killed sandbox is restarted once its lease has lapsed, and the old process is then refused", async () => {
  const { kill, storage, call, starts, reaches } = await start();
  await kill(ID);
  await sleep(300);
  expect(starts()).toBe(1);
  storage.clock.advance(60);
  await reaches("running");
  expect((await call("PATCH", "/t1", { lease: LEASE })).outcome).toBe("409 binding_mismatch");
});

test("a program that never reclaims its record is restarted ever more rarely", async () => {
  const { kill, storage, starts, reaches } = await start();
  for (const seconds of [60, 2, 4]) {
    storage.clock.advance(seconds);
    await kill(ID);
    await reaches("running");
  }
  await kill(ID);
  await sleep(300);
  expect(starts()).toBe(4);
});

test("after :stop nothing restarts a sandbox, and deleting its session deletes its records", async () => {
  const { ask, storage, starts, tasks } = await start();
  await ask(`sessions/${ID}:stop`, { body: {} });
  storage.clock.advance(60);
  await sleep(300);
  expect([starts(), tasks.list().length]).toEqual([1, 1]);
  await ask(`sessions/${ID}`, { method: "DELETE" });
  expect(tasks.list()).toEqual([]);
});

test("a sandbox with a lease does not lose its place to another session", async () => {
  const { invoke, sandbox, pid } = await start({ maxSandboxes: 1 });
  expect([(await invoke()).status, sandbox().pid]).toEqual([429, pid]);
});

test("a plain hosted process deletes a record that its session's last process left", async () => {
  const { projectEndpoint, sessionEnv, tasks } = await startServices();
  const body = { ...RECORD, source: { type: "foundry-agent-host" } };
  expect((await taskClient(projectEndpoint, "test-token")("POST", "", { body, lease: LEASE })).outcome).toBe("201");
  const program = `import { defineAgent, serve } from "foundry-agent-host";
    await serve(defineAgent({ name: "echo", description: "Echoes.", run: (text) => text }));`;
  await startProgram(inline(program), sessionEnv(ID));
  await vi.waitFor(() => expect(tasks.list()).toEqual([]), 15_000);
});

test("the emulator's kill comes after the host's drain, and its 5 s for settling what is left", async () => {
  const mount = vi.fn(() => ({ routes: [] }));
  await createHost({ protocols: [{ name: "test", mount }] }).close();
  expect((await emulate()).settings.stopSeconds).toBeGreaterThan(mount.mock.calls[0][0].limits.shutdownSeconds + 5);
});
