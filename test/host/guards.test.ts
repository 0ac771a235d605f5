import { setTimeout as sleep } from "node:timers/promises";
import { createHost } from "foundry-agent-host";
import { StorageError } from "foundry-agent-host/storage";
import { describe, expect, test, vi } from "vitest";
import { startAgent } from "../agent/callers.ts";
import { BODIES, PROTOCOLS, send } from "../input/wire.ts";
import { deferred } from "../support/deferred.ts";
import { serving, startHost } from "../support/host.ts";
import { inline, startProgram } from "../support/process.ts";

describe("Origin", () => {
  const statusFor = async (url, origin) => (await fetch(`${url}/readiness`, { headers: { origin } })).status;

  test.each(PROTOCOLS)("another site's page cannot run the agent on %s", async (protocol) => {
    const run = vi.fn();
    const { url } = await startAgent({ run });
    const { status, said } = await send(url, protocol, BODIES[protocol]("Hi"), { origin: "https://other.example" });
    expect([status, said, run.mock.calls]).toEqual([403, expect.stringContaining("allowedOrigins"), []]);
  });

  test("loopback, the public URL and allowedOrigins are admitted, and nothing that only looks like them", async () => {
    vi.stubEnv("AGENTSERVER_PUBLIC_URL", "https://public.example/agent");
    const { url } = await startHost({ allowedOrigins: ["https://App.example/", "chrome-extension://abc"] });
    const admitted = ["http://localhost:3000", "http://[::1]", "https://public.example", "https://app.example"];
    const refused = ["null", "http://localhost.other.example", "http://app.example", "chrome-extension://other"];
    for (const origin of [...admitted, "chrome-extension://abc"]) expect(await statusFor(url, origin)).toBe(200);
    for (const origin of refused) expect(await statusFor(url, origin)).toBe(403);
  });

  test("it is not checked when hosted", async () => {
    vi.stubEnv("FOUNDRY_HOSTING_ENVIRONMENT", "1");
    expect(await statusFor((await startHost({})).url, "https://other.example")).toBe(200);
  });

  test("an entry that is no origin throws", () => {
    expect(() => createHost({ protocols: [], allowedOrigins: ["app.example"] })).toThrow("allowedOrigins");
  });
});

test.each([
  [true, 503, "1"],
  [false, 500, null],
])("a storage error with transient: %s gives %i", async (transient, ...expected) => {
  const fail = () => Promise.reject(new StorageError("unavailable", "It is down.", { transient }));
  const { url } = await startHost({ protocols: [serving(fail)] });
  const { status, headers } = await fetch(`${url}/test`, { method: "POST" });
  expect([status, headers.get("retry-after")]).toEqual(expected);
});

describe("closing", () => {
  test("waits for onStart, and only then runs the shutdown callbacks", async () => {
    const order = [];
    const connected = deferred();
    const onStart = () => connected.promise.then(() => order.push("opened"));
    const { host } = await startHost({ onStart, onShutdown: () => order.push("closed") });
    const closing = host.close();
    await sleep(50);
    connected.resolve();
    await closing;
    expect(order).toEqual(["opened", "closed"]);
  });

  test("is for good", async () => {
    const host = createHost({ protocols: [], port: 0 });
    await host.close();
    await expect(host.listen()).rejects.toThrow("closed");
    await expect(host.run()).rejects.toThrow("closed");
    expect(host.address).toBeUndefined();
  });
});

const CARELESS = `
  import { setTimeout as sleep } from "node:timers/promises";
  import { createHost } from "foundry-agent-host";
  import { invocations } from "foundry-agent-host/invocations";
  async function invoke(request, { log }) {
    const text = await request.text();
    log.info({ text }, text);
    Promise.reject(new Error(text));
    return Response.json(await sleep(20, "done"));
  }
  await createHost({ protocols: [invocations({ invoke })] }).run();`;

test.each(["json", "text"])("as %s, a stray rejection is logged, with the caller's text escaped", async (format) => {
  const { url, stdout, logs } = await startProgram(inline(CARELESS), { LOG_FORMAT: format });
  const text = "a\u001b[2J\u009b\u007f\u0085\u202e\u2066\u200f\u2028\r\nforged";
  expect((await send(url, "invocations", text)).said).toBe('"done"');
  await expect.poll(stdout).toContain("Unhandled rejection");
  expect(stdout()).toMatch(/^[ -~\n]+$/);
  expect(stdout()).not.toMatch(/^\s*forged/m);
  if (format === "json") expect(logs().find(({ level }) => level === "error").err.message).toBe(text);
});

const LOGGING = `
  import { defineAgent, serve } from "foundry-agent-host";
  await serve(defineAgent({ name: "a", description: "Logs.", run: (text, { log }) => (log.info(text), "done") }));`;

test("a call's own lines have the members of any other, and each unsafe character is escaped when it is alone", async () => {
  const { url, stdout, logs } = await startProgram(inline(LOGGING), { FOUNDRY_AGENT_NAME: "a", LOG_FORMAT: "json" });
  const headers = { "x-client-correlation-id": 'a"\\b' };
  for (const body of ["plain", "a\u007f", "a\u0085", "a\u202e"]) {
    const reply = await fetch(`${url}/invocations`, { method: "POST", headers, body });
    const invocationId = reply.headers.get("x-agent-invocation-id");
    expect(invocationId).toMatch(/^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/);
    const lines = () => logs().filter((line) => line.invocationId === invocationId);
    await expect.poll(lines).toHaveLength(3);
    const [{ msg, time, ...members }, ...own] = lines();
    expect([msg, members.agentName, members.correlationId]).toEqual([body, "a", 'a"\\b']);
    expect(own).toMatchObject([
      { ...members, time: expect.stringMatching(/^20.{21}Z$/), msg: "A turn ended." },
      { ...members, status: 200, msg: "POST /invocations 200" },
    ]);
  }
  expect(stdout()).toMatch(/^[ -~\n]+$/);
});
