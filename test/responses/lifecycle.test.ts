import { getEventListeners } from "node:events";
import { responses } from "foundry-agent-host/responses";
import { describe, expect, test, vi } from "vitest";
import { deferred } from "../support/deferred.ts";
import { startHost } from "../support/host.ts";
import { inline, spawnNode, startProgram } from "../support/process.ts";
import { startServices } from "../support/services.ts";
import { collect, sseEvents } from "../support/sse.ts";
import { caller, echo, heldHandler, memoryStore, newId, outputText, PLACES, startAgent } from "./setup.ts";

const PROGRAM = `
  import { once } from "node:events";
  import { createHost } from "foundry-agent-host";
  import { responses } from "foundry-agent-host/responses";

  async function* respond({ inputText }, { signal, stopping }) {
    yield "begun";
    signal.addEventListener("abort", () => console.log("aborted:", signal.reason.code));
    await (inputText === "polite" ? once(stopping, "abort") : new Promise(() => {}));
    yield " and done";
  }
  await createHost({ protocols: [responses({ respond })], limits: { shutdownSeconds: 0.5 } }).run();
`;

describe.each(PLACES)("SIGTERM, %s", (place) => {
  test("leaves every run in a stored state", async () => {
    const services = place === "hosted" ? await startServices() : undefined;
    const identity = () => services?.as("alice") ?? {};
    const program = await startProgram(inline(PROGRAM));
    const { post, request } = caller(program.url, identity);
    const polite = (await post({ input: "polite", background: true })).body;
    const stubborn = (await post({ background: true })).body;
    const streamed = collect(sseEvents(await request("POST", "", { stream: true })));
    program.child.kill("SIGTERM");
    expect(await program.exited).toBe(0);
    expect(program.output().match(/^aborted: .*/gm)).toEqual(["aborted: shutdown", "aborted: shutdown"]);

    const { get } = caller((await startHost({ protocols: [responses({ respond: echo })] })).url, identity);
    const ids = [polite.id, stubborn.id, (await streamed).at(-1).data.response.id];
    const stored = await Promise.all(ids.map(async (id) => (await get(id)).body));
    expect(stored.map((body) => [body.status, body.error?.code, outputText(body)])).toEqual([
      ["completed", undefined, "begun and done"],
      ["failed", "server_error", "begun"],
      ["failed", "server_error", "begun"],
    ]);
  });
});

test("a draining host refuses new responses", async () => {
  const held = heldHandler();
  const { host, post } = await startAgent("local", held.respond, { limits: { shutdownSeconds: 30 } });
  await post({ background: true });
  const closing = host.close();
  const refused = await host.fetch(new Request("http://localhost/responses", { method: "POST", body: "{}" }));
  expect([refused.status, (await refused.json()).error.code]).toEqual([503, "service_unavailable"]);
  held.release();
  await closing;
});

test("a request that is still waiting for storage at the shutdown deadline ends as failed", async () => {
  const respond = vi.fn(echo);
  const { host, post, services, logs } = await startAgent("hosted", respond);
  const [asked, answered] = [deferred(), deferred()];
  const before = () => {
    asked.resolve();
    return answered.promise;
  };
  services.faults.inject({ before });
  const response_id = newId();
  post({ response_id, conversation: "c", background: true }).catch(() => {});
  await asked.promise;
  void host.close();
  await expect.poll(() => logs.some(({ msg }) => msg.includes("deadline"))).toBe(true);
  answered.resolve();
  const stored = async () => (await services.request("GET", `responses/${response_id}`, { user: "alice" })).body;
  await expect.poll(stored).toMatchObject({ status: "failed" });
  expect(respond).not.toHaveBeenCalled();
});

test("listeners on a response's stopping signal end with the response", async () => {
  let hostSignal;
  const respond = (_, { stopping }) => {
    stopping.addEventListener("abort", () => {});
    return String(getEventListeners(hostSignal, "abort").length);
  };
  const mount = (host) => {
    hostSignal = host.stopping;
    return responses({ respond }).mount(host);
  };
  const { post } = caller((await startHost({ protocols: [{ name: "responses", mount }] })).url);
  expect([outputText((await post({})).body), outputText((await post({})).body)]).toEqual(["1", "1"]);
});

test("a response whose output is over replayBytes is not replayed, and stays", async () => {
  const { post, get } = await startAgent("local", echo, { store: memoryStore(), replayBytes: 2000 });
  const create = async (length) => (await post({ input: "x".repeat(length), background: true, stream: true })).body.id;
  const [small, large] = [await create(1000), await create(3000)];
  expect([(await get(`${small}?stream=true`)).status, (await get(`${large}?stream=true`)).status]).toEqual([200, 400]);
  expect((await get(large)).body.status).toBe("completed");
});

test("a handler that never waits keeps neither /readiness nor its own cancellation waiting", async () => {
  const { url, post, call } = await startAgent("local", function* () {
    for (;;) yield "x";
  });
  const response_id = newId();
  await post({ background: true, response_id });
  expect((await fetch(`${url}/readiness`)).status).toBe(200);
  expect((await call("POST", `/${response_id}/cancel`)).body.status).toBe("cancelled");
});

test("a burst of 100,000 deltas arrives whole and in order", async () => {
  const deltas = Array.from({ length: 100_000 }, (_, n) => `${n} `);
  const { events, body } = await (await startAgent("local", () => deltas)).post({ stream: true });
  expect(events.every((event, n) => event.sequence_number === n)).toBe(true);
  expect([events.map(({ delta }) => delta).join(""), outputText(body)]).toEqual([deltas.join(""), deltas.join("")]);
});

test("a subscriber that does not read is dropped, and its background run goes on", async () => {
  const { request, get, logs } = await startAgent(
    "local",
    async function* () {
      while (!logs.some(({ msg }) => msg.includes("limits.subscriberBytes"))) {
        yield "x".repeat(100_000);
        await new Promise((resolve) => setTimeout(resolve, 10));
      }
    },
    { store: memoryStore(), limits: { subscriberBytes: 1000 } },
  );
  const response_id = newId();
  const unread = await request("POST", "", { background: true, stream: true, response_id });
  await expect.poll(async () => (await get(response_id)).body.status, { interval: 500 }).toBe("completed");
  await expect(unread.text()).rejects.toThrow();
});

test("Responses and Invocations do not load the A2A SDK", async () => {
  const hook = `export const resolve = (name, context, next) => {
    if (name.startsWith("@a2a-js/")) throw new Error("loaded the SDK");
    return next(name, context);
  }`;
  const { exited, output } = spawnNode(
    inline(`
      import { register } from "node:module";
      register(${JSON.stringify(`data:text/javascript,${encodeURIComponent(hook)}`)});
      const { createHost } = await import("foundry-agent-host");
      const { invocations } = await import("foundry-agent-host/invocations");
      const { responses } = await import("foundry-agent-host/responses");
      const protocols = [invocations({ invoke: () => new Response() }), responses({ respond: () => "Hi" })];
      const answer = await createHost({ protocols }).fetch(new Request("http://localhost/responses", { method: "POST", body: "{}" }));
      console.log("served", answer.status, await import("@a2a-js/sdk").catch((error) => error.message));
    `),
  );
  expect(await exited).toBe(0);
  expect(output()).toContain("served 200 loaded the SDK");
});
