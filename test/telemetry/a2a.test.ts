import { context, trace } from "@opentelemetry/api";
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-base";
import { AgentError, defineAgent } from "foundry-agent-host";
import { a2a, MemoryTaskStore } from "foundry-agent-host/a2a";
import { beforeEach, expect, test, vi } from "vitest";
import { echo, startA2A, testCard, userMessage, wireClient } from "../support/a2a.ts";
import { deferred } from "../support/deferred.ts";
import { startHost } from "../support/host.ts";
import { collect } from "../support/sse.ts";
import { post } from "./support/agent.ts";

// These spans go to the application's own provider, which makes the cases quick. a2a-export.test.ts has the host's.
const exporter = new InMemorySpanExporter();
trace.setGlobalTracerProvider(new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }));
beforeEach(() => exporter.reset());

async function spans(count) {
  await expect.poll(() => exporter.getFinishedSpans().length).toBe(count);
  return exporter.getFinishedSpans();
}

const ERROR = { code: 2 };
const UNSET = { code: 0 };

test("each call has one span, with the ids of the request or else the task that it returned", async () => {
  const { client, port } = await startA2A(echo);
  const { id } = await client.send("hello", { messageId: "m1", referenceTaskIds: ["earlier"] });
  await client.get(id);
  await client.list({ context_id: "c1" });
  await client.list({});
  const [send, get, filtered, list] = await spans(4);

  expect(send).toMatchObject({ name: "SendMessage", kind: 1, status: UNSET });
  expect(send.instrumentationScope.name).toBe("Azure.AI.AgentServer.A2A");
  expect(send.attributes).toEqual({
    "a2a.method.name": "SendMessage",
    "a2a.protocol.version": "1.0",
    "a2a.message.id": "m1",
    "a2a.message.reference_task_ids": ["earlier"],
    "a2a.task.id": id,
    "gen_ai.agent.name": "test-agent",
    "gen_ai.agent.description": "An agent for tests.",
    "gen_ai.agent.version": "1.2.3",
    "server.address": "127.0.0.1",
    "server.port": port,
    "client.address": "127.0.0.1",
    "client.port": expect.any(Number),
    correlationId: expect.any(String),
  });
  expect(get).toMatchObject({ name: "GetTask", attributes: { "a2a.task.id": id } });
  expect(filtered.attributes["gen_ai.conversation.id"]).toBe("c1");
  expect(list.attributes["a2a.task.id"]).toBeUndefined();
});

test.each([
  ["GetTask", { id: "missing" }, "1.0", "GetTask", "-32001"],
  ["SubscribeToTask", { id: "missing" }, "1.0", "SubscribeToTask", "-32001"],
  ["SendMessage", { message: { messageId: { nested: 1 }, referenceTaskIds: [1] } }, "1.0", "SendMessage", "-32602"],
  ["SendMessage", [], "1.0", "SendMessage", "-32602"],
  ["GetTask", { id: "x" }, "2.0", "GetTask", "-32009"],
  ["made-up", {}, "1.0", "A2A", "-32601"],
  ["made-up", {}, "2.0", "A2A", "-32009"],
])("%s with %j as version %s fails its span under HTTP 200", async (method, params, version, name, code) => {
  const { client } = await startA2A(echo);
  expect((await client.with({ "a2a-version": version }).post(method, params)).status).toBe(200);
  const [span] = await spans(1);
  expect([span.name, span.status, span.attributes["error.type"]]).toEqual([name, ERROR, code]);
  expect(span.attributes["a2a.protocol.version"]).toBe(version === "1.0" ? "1.0" : undefined);
  expect(JSON.stringify(span.attributes)).not.toMatch(/made-up|nested/);
});

test("the card and a body that is no JSON-RPC call have no span", async () => {
  const { client, url } = await startA2A(echo);
  await fetch(`${url}/a2a/.well-known/agent-card.json`);
  await post(`${url}/a2a`, { hello: 1 });
  await client.list({});
  expect((await spans(1))[0].name).toBe("ListTasks");
});

test("a stream's span lasts until its end, and a caller that leaves is no error", async () => {
  const go = deferred();
  const { client } = await startA2A(async ({ task, status }) => {
    task();
    await go.promise;
    status("COMPLETED");
  });
  const stream = client.stream("hello");
  const { task } = (await stream.next()).value;
  const leave = new AbortController();
  await client.subscribe(task.id, leave.signal).next();
  leave.abort();
  expect(await spans(1)).toMatchObject([{ name: "SubscribeToTask", status: UNSET }]);
  go.resolve();
  await collect(stream);
  const expected = { name: "SendStreamingMessage", status: UNSET, attributes: { "a2a.task.id": task.id } };
  expect((await spans(2))[1]).toMatchObject(expected);
});

test("when hosted, an error in mid-stream fails both spans without its text, and other calls have one span", async () => {
  vi.stubEnv("FOUNDRY_HOSTING_ENVIRONMENT", "1");
  vi.stubEnv("FOUNDRY_AGENT_NAME", "deployed");
  const requestHandler = {
    getAgentCard: async () => testCard(),
    sendMessage() {},
    getTask: () => Promise.reject(new Error("SECRET")),
    async *sendMessageStream() {
      yield { payload: { $case: "task", value: { id: "t1", contextId: "c1", artifacts: [], history: [] } } };
      throw new Error("SECRET");
    },
  };
  const client = wireClient((await startHost({ protocols: [a2a({ card: testCard(), requestHandler })] })).url).as(
    "ada",
  );
  await collect(client.stream("hello"));
  await client.get("t1");
  const ended = await spans(3);
  expect(ended.map(({ name }) => name)).toEqual(["SendStreamingMessage", "invoke_agent deployed", "GetTask"]);
  for (const { status, attributes, events } of ended) {
    expect([status, attributes["error.type"], attributes["a2a.task.id"], events]).toEqual([ERROR, "-32603", "t1", []]);
  }
});

test.each([
  ["an AgentError", new AgentError("OUT_OF_STOCK", "SECRET"), "OUT_OF_STOCK"],
  ["any other error", new Error("SECRET"), "INTERNAL_ERROR"],
  ["nothing", undefined, undefined],
])("a defineAgent turn that throws %s marks both spans accordingly, without its text", async (_, error, errorType) => {
  vi.stubEnv("FOUNDRY_HOSTING_ENVIRONMENT", "1");
  const agent = defineAgent({
    name: "shop",
    description: "Sells.",
    async *run() {
      yield "Looking";
      if (error) throw error;
    },
  });
  const { url } = await startHost({ protocols: [a2a({ agent, taskStore: new MemoryTaskStore() })] });
  const client = wireClient(url).as("ada");
  await client.send("hello");
  await collect(client.stream("hello"));
  const ended = await spans(4);
  expect(ended.map(({ name }) => name)).toEqual([
    "invoke_agent shop",
    "SendMessage",
    "invoke_agent shop",
    "SendStreamingMessage",
  ]);
  for (const { status, attributes, events } of ended) {
    expect([status, attributes["error.type"], events]).toEqual([error ? ERROR : UNSET, errorType, []]);
    expect(JSON.stringify(attributes)).not.toContain("SECRET");
  }
});

test("a call that ends in HTTP 500 fails its span with that status", async () => {
  const task = { id: "t1", contextId: "c1", artifacts: [], history: [], metadata: { notJson: 1n } };
  const requestHandler = { getAgentCard: async () => testCard(), sendMessage() {}, getTask: async () => task };
  const { url } = await startHost({ protocols: [a2a({ card: testCard(), requestHandler })] });
  expect((await wireClient(url).post("GetTask", { id: "t1" })).status).toBe(500);
  expect(await spans(1)).toMatchObject([{ status: ERROR, attributes: { "error.type": "500" } }]);
});

test("a 0.3 call has its span and its task id", async () => {
  const { client } = await startA2A(echo, { legacyCompat: true });
  const message = { kind: "message", messageId: "m1", role: "user", parts: [{ kind: "text", text: "hello" }] };
  const { id } = await client.with({ "a2a-version": "0.3" }).call("message/send", { message });
  const attributes = { "a2a.task.id": id, "a2a.protocol.version": "0.3" };
  expect(await spans(1)).toMatchObject([{ name: "message/send", status: UNSET, attributes }]);
});

test("an id that is too long is left out", async () => {
  const { client } = await startA2A(echo);
  await client.send("hello", { messageId: "m".repeat(5000) });
  expect((await spans(1))[0].attributes["a2a.message.id"]).toBeUndefined();
});

test("a span of the application's that is open around the request becomes the parent", async () => {
  const { client, host } = await startA2A(echo);
  await client.list({});
  const outer = trace.getTracer("application").startSpan("outer");
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "SendMessage", params: { message: userMessage("a") } });
  const headers = { "a2a-version": "1.0", "content-type": "application/json" };
  const request = new Request("http://127.0.0.1/a2a", { method: "POST", headers, body });
  await context.with(trace.setSpan(context.active(), outer), () => host.fetch(request));
  expect((await spans(2))[1].parentSpanContext).toEqual(outer.spanContext());
});
