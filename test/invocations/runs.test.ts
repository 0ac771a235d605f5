import { once } from "node:events";
import { defineAgent, getRequestContext } from "foundry-agent-host";
import { invocations } from "foundry-agent-host/invocations";
import { expect, test, vi } from "vitest";
import { deferred } from "../support/deferred.js";
import { startHost } from "../support/host.js";
import { inline, startProgram } from "../support/process.js";
import { collect, sseEvents } from "../support/sse.js";

const start = (options, limits) => startHost({ protocols: [invocations(options)], limits });
const post = (url, init) => fetch(`${url}/invocations`, { method: "POST", ...init });
const events = (chunks) =>
  new Response(ReadableStream.from(chunks), { headers: { "content-type": "text/event-stream" } });

test("a stream arrives chunk by chunk, in its request's context, with keep-alives while it is idle", async () => {
  vi.stubEnv("SSE_KEEPALIVE_INTERVAL", "1");
  const goOn = deferred();
  async function* chunks() {
    yield "data: 1\n\n";
    await goOn.promise;
    yield `data: ${getRequestContext().sessionId}\n\n`;
  }
  const { url } = await start({ invoke: () => events(chunks()) });
  const response = await post(url);
  let text = "";
  for await (const chunk of response.body.pipeThrough(new TextDecoderStream())) {
    text += chunk;
    if (text.includes("keep-alive")) goOn.resolve();
  }
  expect(text).toMatch(
    new RegExp(`^data: 1\n\n(: keep-alive\n\n)+data: ${response.headers.get("x-agent-session-id")}`),
  );
});

test("a stream that fails midway does not end as a whole one would", async () => {
  async function* chunks() {
    yield "data: 1\n\n";
    throw new Error("midway");
  }
  const { url, logs } = await start({ invoke: () => events(chunks()) });
  await expect(post(url).then((response) => response.text())).rejects.toThrow();
  expect(logs.some((line) => line.err?.message === "midway")).toBe(true);
});

test("the signal aborts when the caller leaves, and stopping is not logged as a failure", async () => {
  const started = deferred();
  const { url, logs, host } = await start({
    async invoke({ signal }) {
      started.resolve(signal);
      await once(signal, "abort");
      throw signal.reason;
    },
  });
  const caller = new AbortController();
  post(url, { signal: caller.signal }).catch(() => {});
  const signal = await started.promise;
  caller.abort();
  await expect.poll(() => signal.reason?.code).toBe("caller_left");
  await host.close();
  expect(logs.filter((line) => line.err)).toEqual([]);
});

test("the signal still aborts after the request has been garbage-collected", async () => {
  const source = `
    import { createHost } from "foundry-agent-host";
    import { invocations } from "foundry-agent-host/invocations";
    const invoke = ({ signal }) => {
      signal.addEventListener("abort", () => console.log("aborted"));
      return new Response(new ReadableStream({ start: (body) => setTimeout(() => (gc(), body.enqueue("x")), 20) }));
    };
    await createHost({ protocols: [invocations({ invoke })] }).run();`;
  const program = await startProgram(["--expose-gc", ...inline(source)]);
  const reader = (await post(program.url)).body.getReader();
  await reader.read();
  await reader.cancel();
  await expect.poll(program.stdout).toContain("aborted\n");
});

test("a run counts until its body ends, and cancel is served while the host is full", async () => {
  const goOn = deferred();
  async function* chunks() {
    yield "data: 1\n\n";
    await goOn.promise;
  }
  function cancel() {
    goOn.resolve();
    return new Response(null, { status: 204 });
  }
  const { url } = await start({ invoke: () => events(chunks()), cancel }, { concurrentRuns: 1 });
  const first = await post(url);
  const refused = await post(url);
  expect([refused.status, (await refused.json()).error.code]).toEqual([429, "too_many_runs"]);
  expect((await fetch(`${url}/invocations/i1/cancel`, { method: "POST" })).status).toBe(204);
  await first.text();
  expect(await collect(sseEvents(await post(url)))).toEqual([{ data: 1 }]);
});

test("shutdown waits for a handler whose caller has left", async () => {
  const [started, goOn, order] = [deferred(), deferred(), []];
  async function invoke({ signal }) {
    started.resolve(signal);
    await goOn.promise;
    order.push("handler");
    return new Response("late");
  }
  const { url, host } = await start({ invoke }, { shutdownSeconds: 30 });
  host.onShutdown(() => order.push("shutdown"));
  const caller = new AbortController();
  post(url, { signal: caller.signal }).catch(() => {});
  const signal = await started.promise;
  caller.abort();
  await once(signal, "abort");
  setTimeout(goOn.resolve, 200);
  await host.close();
  expect(order).toEqual(["handler", "shutdown"]);
});

test("at the shutdown deadline the signal aborts, and the caller gets a 503", async () => {
  const started = deferred();
  const { url, host } = await start({
    async invoke({ signal }) {
      started.resolve(signal);
      await once(signal, "abort");
      signal.throwIfAborted();
    },
  });
  const response = post(url);
  const signal = await started.promise;
  await host.close();
  expect(signal.reason.code).toBe("shutdown");
  expect((await response).status).toBe(503);
});

test.each([
  ["handler", { invoke: () => new Response() }],
  ["agent", { agent: defineAgent({ name: "a", description: "b", run: () => "c" }) }],
])("a draining host's refusal has the invocation's ids: %s", async (_name, options) => {
  const { host } = await start(options);
  const closing = host.close();
  async function ask(method, path) {
    const init = { method, headers: { "x-agent-invocation-id": "i1" } };
    const { status, headers } = await host.fetch(new Request(`http://localhost/invocations${path}`, init));
    return [status, headers.get("x-agent-invocation-id"), headers.get("x-agent-session-id")];
  }
  expect(await ask("POST", "?agent_session_id=s1")).toEqual([503, "i1", "s1"]);
  expect(await ask("GET", "/i2")).toEqual([503, "i2", null]);
  expect(await ask("POST", "/i3/cancel")).toEqual([503, "i3", null]);
  expect(await ask("GET", "/docs/openapi.json")).toEqual([503, null, null]);
  await closing;
});
