import { once } from "node:events";
import { connect } from "node:net";
import { expect, onTestFinished, test, vi } from "vitest";
import { echo, outline, startA2A, userMessage, wireClient } from "../support/a2a.js";
import { deferred } from "../support/deferred.js";
import { serving, startHost } from "../support/host.js";
import { freePort, inline, spawnNode, startProgram } from "../support/process.js";

// "finish" ends once the host is stopping, "hang" never does, and "flood" sends more than a socket holds.
const AGENT = inline(`
  import { once } from "node:events";
  import { setTimeout as sleep } from "node:timers/promises";
  import { createHost, getRequestContext } from "foundry-agent-host";
  import { a2a, MemoryTaskStore } from "foundry-agent-host/a2a";
  const say = (text) => getRequestContext().log.info({ step: text }, text);
  const stopping = once(process, "SIGTERM");
  const taskStore = new (class extends MemoryTaskStore {
    save = (task, context) => super.save(task, context).then(() => task.status.state > 2 && say("stored " + task.status.state));
    close = () => say("store closed");
  })();
  async function execute({ userMessage }, bus) {
    const text = userMessage.parts[0].content.value;
    const setState = (state) => bus.publish({ kind: "statusUpdate", data: { status: { state } } });
    bus.publish({ kind: "task", data: { status: { state: 2 } } });
    const parts = [{ content: { $case: "text", value: "x".repeat(12_000_000) } }];
    if (text === "flood") bus.publish({ kind: "artifactUpdate", data: { artifact: { artifactId: "a", parts } } });
    if (text === "finish") await stopping.then(() => sleep(200));
    if (text === "hang") await new Promise(() => {});
    setState(text === "pause" ? 6 : 3);
  }
  const card = { name: "a", capabilities: { streaming: true } };
  const host = createHost({ protocols: [a2a({ card, executor: { execute }, taskStore })], onShutdown: () => say("first") });
  host.onShutdown(() => Promise.reject(new Error("broken callback")));
  host.onShutdown(() => sleep(20).then(() => say("last")));
  setInterval(() => {}, 1000);
  await host.run();`);

const steps = (agent) => agent.logs().flatMap(({ step }) => step ?? []);
const missedDeadline = (agent) => agent.output().includes("deadline has passed");

test("SIGTERM drains requests and background runs, runs the callbacks in order, and exits 0", async () => {
  const agent = await startProgram(AGENT);
  const client = wireClient(agent.url);
  await client.start("finish");
  const events = client.stream("finish");
  await events.next();
  agent.child.kill("SIGTERM");
  expect([await outline(events), await agent.exited]).toEqual([["status COMPLETED"], 0]);
  expect(steps(agent)).toEqual(["stored 3", "stored 3", "first", "last"]);
  expect(missedDeadline(agent)).toBe(false);
});

test("a run that misses the deadline is stored as FAILED, and its caller is told why", async () => {
  const agent = await startProgram(AGENT, { AGENTSERVER_GRACEFUL_SHUTDOWN_TIMEOUT_SECONDS: "1" });
  const events = wireClient(agent.url).stream("hang");
  await events.next();
  agent.child.kill("SIGTERM");
  expect((await events.next()).value.statusUpdate.status.message.parts[0].text).toContain("shut down");
  expect([await agent.exited, steps(agent)]).toEqual([0, ["stored 4", "first", "last"]]);
});

test("neither a subscriber that never reads nor one of a paused task holds it up", async () => {
  const agent = await startProgram(AGENT);
  const client = wireClient(agent.url);
  const waiting = client.subscribe((await client.send("pause")).id);
  await waiting.next();
  const body = JSON.stringify({
    jsonrpc: "2.0",
    id: 1,
    method: "SendStreamingMessage",
    params: { message: userMessage("flood") },
  });
  const [deaf, mute] = [connect(agent.port, "127.0.0.1").pause(), connect(agent.port, "127.0.0.1")];
  for (const socket of [deaf, mute]) onTestFinished(() => socket.on("error", () => {}).destroy());
  await once(deaf, "connect");
  deaf.write(`POST /a2a HTTP/1.1\r\nhost: a\r\na2a-version: 1.0\r\ncontent-length: ${body.length}\r\n\r\n${body}`);
  await expect.poll(() => steps(agent)).toContain("stored 3");

  agent.child.kill("SIGTERM");
  expect([await outline(waiting), await agent.exited, missedDeadline(agent)]).toEqual([["error -32603"], 0, false]);
});

test("while draining, new work is refused and readiness does not change", async () => {
  const finish = deferred();
  const script = (agent) => [agent.task(), finish.promise.then(() => echo(agent))];
  const { client, host, url } = await startA2A(script, {}, { limits: { shutdownSeconds: 30 } });
  await client.start("hi");
  const closed = host.close();
  const refused = await host.fetch(new Request(`${url}/a2a`, { method: "POST", body: "{}" }));
  expect([refused.status, (await refused.json()).error.code]).toEqual([503, -32603]);
  expect((await host.fetch(new Request(`${url}/readiness`))).status).toBe(200);
  finish.resolve();
  await closed;
  await expect(fetch(`${url}/readiness`)).rejects.toThrow();
});

test("a protocol is closed after the callbacks, once, even if a callback hangs", async () => {
  const order = [];
  const protocols = [serving(vi.fn(), { close: () => order.push("protocol") })];
  const { host } = await startHost({ protocols, onShutdown: () => new Promise(() => order.push("callback")) });
  await Promise.all([host.close(), host.close()]);
  expect(order).toEqual(["callback", "protocol"]);
});

test("onStart is given the host, because it runs before serve() has returned that", async () => {
  const source = `
    import { defineAgent, serve } from "foundry-agent-host";
    let token;
    await serve(defineAgent({ name: "test", description: "A test.", run: () => token }), {
      credential: { getToken: async () => "a token" },
      onStart: async (host) => (token = await host.credential.getToken()),
    });`;
  const { url } = await startProgram(inline(source));
  expect(await (await fetch(`${url}/invocations`, { method: "POST", body: "Hi" })).json()).toBe("a token");
});

test("a failed onStart exits 1 with the cause", async () => {
  const source = `
    import { createHost } from "foundry-agent-host";
    await createHost({ protocols: [], onStart: () => Promise.reject(new Error("No vault.")) }).run();`;
  const agent = spawnNode(inline(source), { env: { PORT: `${await freePort()}` } });
  expect(await agent.exited).toBe(1);
  expect(agent.logs().at(-1)).toMatchObject({ level: "fatal", err: { message: "No vault." } });
});
