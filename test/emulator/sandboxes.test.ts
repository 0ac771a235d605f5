import { existsSync, rmSync } from "node:fs";
import { homedir } from "node:os";
import { dirname } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { inline, spawnNode } from "../support/process.ts";
import { BARE_AGENT, callerOf, emulate, isRunning } from "./support/emulator.ts";

test("a sandbox has the hosted variables, and none of the developer's cloud", async () => {
  const own = {
    AZURE_CLIENT_SECRET: "real",
    AZURE_CONFIG_DIR: "/real/.azure",
    FOUNDRY_PROJECT_ENDPOINT: "https://real.example/api/projects/p",
    APPLICATIONINSIGHTS_CONNECTION_STRING: "InstrumentationKey=real",
    OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: "https://real.example",
    OTEL_EXPORTER_OTLP_HEADERS: "key=real",
    MSI_ENDPOINT: "https://real.example",
    OPENAI_BASE_URL: "https://real.openai.azure.com/openai/v1",
    AGENTSERVER_STATE_ROOT: "/real/state",
    AGENTSERVER_HOST: "real.example",
  };
  for (const [name, value] of Object.entries({ ...own, INHERITED: "yes" })) vi.stubEnv(name, value);
  const { invoke, projectEndpoint } = await emulate({ name: "triage", env: { GIVEN: "yes" } });
  const { session, body } = await invoke();

  expect(Object.keys(own).filter((name) => body.env[name]?.includes("real"))).toEqual([]);
  expect(body.env).toMatchObject({
    FOUNDRY_HOSTING_ENVIRONMENT: "emulator",
    FOUNDRY_AGENT_NAME: "triage",
    FOUNDRY_AGENT_SESSION_ID: session,
    FOUNDRY_PROJECT_ENDPOINT: projectEndpoint,
    AGENTSERVER_HOST: "127.0.0.1",
    INHERITED: "yes",
    GIVEN: "yes",
  });
  expect(body.env.HOME).not.toBe(homedir());
});

test("an idle sandbox stops, and the next request gets a new process with the same files", async () => {
  const { invoke, sandboxes } = await emulate({ idleSeconds: 0.05 });
  const first = (await invoke("agent_session_id=session-1")).body;
  await expect.poll(() => sandboxes()[0]).toMatchObject({ status: "stopped", reason: "It was idle for 0.05 s." });
  const second = (await invoke("agent_session_id=session-1")).body;
  expect([isRunning(first.pid), second.pid === first.pid, second.visits]).toEqual([false, false, 2]);
});

describe("the limit", () => {
  const running = (sandboxes) => sandboxes().flatMap(({ pid, sessionId }) => (pid ? sessionId : []));

  test("the least recently used idle sandbox makes room", async () => {
    const { invoke, sandboxes } = await emulate({ maxSandboxes: 2 });
    for (const id of ["a", "b", "a", "c"]) expect((await invoke(`agent_session_id=session-${id}`)).status).toBe(200);
    expect(running(sandboxes)).toEqual(["session-a", "session-c"]);
  });

  test("polling a task does not push out the sandbox that runs it", async () => {
    const { say, rpc, sandboxes } = await emulate({ maxSandboxes: 2 });
    const { session } = await say("Work");
    for (let poll = 0; poll < 3; poll++) expect((await rpc("GetTask", { id: "t" })).status).toBe(200);
    expect(running(sandboxes)).toContain(session);
  });

  test("a burst never has more processes than the limit, and the rest get 429", async () => {
    const { send, invoke, sandboxes } = await emulate({ maxSandboxes: 2 });
    await Promise.all([invoke(), invoke()]);
    const burst = await Promise.all([1, 2, 3, 4, 5].map(() => send("protocols/invocations?do=stream", { body: {} })));
    expect(burst.map(({ status }) => status).sort()).toEqual([200, 200, 429, 429, 429]);
    expect((await burst.find(({ ok }) => !ok).json()).error.code).toBe("session_quota_exceeded");
    expect([running(sandboxes).length, sandboxes().length]).toEqual([2, 4]);
  });
});

describe("424", () => {
  const node = (source) => ({ command: [process.execPath, "-e", source] });

  test.each([
    ["throws at start", node("throw new Error('No key.')"), /exited with code 1/, "Error: No key."],
    ["does not exist", { command: "no-such-program" }, /code 127/, "no-such-program"],
    ["ignores PORT", { env: { WRONG_PORT: "1" }, readySeconds: 0.5 }, /Nothing listens on port \d+/, ""],
    ["is unhealthy", { env: { READINESS: "503" }, readySeconds: 3 }, /not ready within 3 s.*503/, ""],
  ])("for a program that %s", async (_name, options, reason, output) => {
    const { invoke, events } = await emulate(options);
    const { status, body } = await invoke();
    expect([status, body.error.code]).toEqual([424, "session_not_ready"]);
    expect(body.error.message).toMatch(reason);
    const failure = events.find(({ type, sandbox }) => type === "sandbox" && sandbox.status === "failed");
    expect(failure.sandbox.reason).toMatch(reason);
    expect(failure.output.join("\n")).toContain(output);
  });

  test("for a crash during a request, after which the session starts again", async () => {
    const { invoke, sandboxes } = await emulate();
    const { status, body } = await invoke("agent_session_id=session-1&do=crash");
    expect([status, body.error.message]).toEqual([424, expect.stringContaining("code 3")]);
    expect(sandboxes()[0]).toMatchObject({ status: "failed", output: ["The disk is on fire."] });
    expect((await invoke("agent_session_id=session-1")).status).toBe(200);
  });
});

describe("nothing outlives the emulator", () => {
  test("close ends a program that ignores SIGTERM, its children and its files", async () => {
    const { invoke, close, sandboxes, url } = await emulate({ env: { ON_SIGTERM: "ignore" }, stopSeconds: 1 });
    const { env } = (await invoke("agent_session_id=session-1")).body;
    const { pid, child } = (await invoke("agent_session_id=session-1&do=spawn")).body;
    await close();
    expect([isRunning(pid), existsSync(env.HOME), sandboxes()[0].output]).toEqual([false, false, ["ignored SIGTERM"]]);
    await expect.poll(() => isRunning(child)).toBe(false);
    await expect(fetch(url)).rejects.toThrow();
  });

  test("close ends a sandbox that is still starting", async () => {
    const { invoke, close, sandboxes } = await emulate({ env: { READINESS: "503" } });
    const waiting = invoke().catch(() => {});
    await expect.poll(() => sandboxes()[0]?.pid).toBeDefined();
    const { pid } = sandboxes()[0];
    await Promise.all([close(), waiting]);
    expect(isRunning(pid)).toBe(false);
  });

  test("a crash takes the program's children with it", async () => {
    const { invoke } = await emulate();
    const { child } = (await invoke("agent_session_id=session-1&do=spawn")).body;
    await invoke("agent_session_id=session-1&do=crash");
    await expect.poll(() => isRunning(child)).toBe(false);
  });

  test("so does SIGKILL to the emulator", async () => {
    const parent = spawnNode(
      inline(`import { startEmulator } from "foundry-agent-host/emulator";
        const options = { command: ${JSON.stringify(BARE_AGENT)}, env: { ON_SIGTERM: "ignore" } };
        console.log((await startEmulator(options)).endpoint);`),
    );
    await expect.poll(parent.stdout).toContain("\n");
    const { invoke } = callerOf({ endpoint: parent.stdout().trim() }, "alice");
    const { env } = (await invoke("agent_session_id=session-1")).body;
    onTestFinished(() => rmSync(dirname(env.HOME), { recursive: true, force: true }));
    const { pid, child } = (await invoke("agent_session_id=session-1&do=spawn")).body;
    expect([pid, child].map(isRunning)).toEqual([true, true]);
    parent.child.kill("SIGKILL");
    await expect.poll(() => [pid, child].map(isRunning)).toEqual([false, false]);
  });
});
