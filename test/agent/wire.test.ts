// What is particular to each protocol's form of an agent.
import { ClientFactory } from "@a2a-js/sdk/client";
import { Ajv2020 } from "ajv/dist/2020.js";
import { AgentError, defineAgent, needsInput, serve } from "foundry-agent-host";
import { a2a } from "foundry-agent-host/a2a";
import { invocations } from "foundry-agent-host/invocations";
import { responses } from "foundry-agent-host/responses";
import OpenAI from "openai";
import * as v from "valibot";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { memoryStore } from "../responses/setup.js";
import { outline, stateOf, wireClient } from "../support/a2a.js";
import { deferred } from "../support/deferred.js";
import { collect } from "../support/sse.js";
import { callers, post, startAgent } from "./callers.js";

async function* narrator(text, { progress }) {
  if (text === "early") throw new AgentError("BUSY", "Later.", { status: 429 });
  progress("thinking");
  yield "a\n";
  yield "[DONE]";
  if (text === "late") throw new AgentError("BUSY", "Later.");
  if (text === "ask") return needsInput("More?");
}
const adder = {
  input: z.object({ a: z.number() }),
  output: z.object({ sum: z.number() }),
  run: ({ a }) => ({ sum: a + 1 }),
};
const getJson = async (url) => (await fetch(url)).json();

describe("Invocations", () => {
  const invoke = (url, body, headers) => fetch(`${url}/invocations`, { method: "POST", body, headers });
  const events = { accept: "text/event-stream", "x-client-correlation-id": "c1" };
  const START = 'event: progress\ndata: "thinking"\n\nevent: delta\ndata: "a\\n"\n\nevent: delta\ndata: "[DONE]"\n\n';
  const ERROR =
    '{"detail":"Later.","correlationId":"c1","errorCode":"BUSY","error":{"code":"BUSY","message":"Later."}}';
  const PAUSE = '{"status":"input_required","question":"More?","questionId":"ID","text":"a\\n[DONE]"}';

  test.each([
    ["fine", 200, `${START}data: [DONE]\n\n`],
    ["ask", 200, `${START}event: input_required\ndata: ${PAUSE}\n\ndata: [DONE]\n\n`],
    ["late", 200, `${START}event: error\ndata: ${ERROR}\n\n`],
    ["early", 429, '{"detail":"Later.","correlationId":"c1","errorCode":"BUSY"}'],
  ])("events for %s", async (text, status, body) => {
    const response = await invoke((await startAgent({ run: narrator })).url, text, events);
    expect([response.status, (await response.text()).replace(/(?<=questionId":")[^"]+/, "ID")]).toEqual([status, body]);
  });

  test("a value is one event, and bad input is a 400 also when events are asked for", async () => {
    const { url } = await startAgent(adder);
    expect(await (await invoke(url, '{"a":1}', events)).text()).toBe(
      'event: result\ndata: {"sum":2}\n\ndata: [DONE]\n\n',
    );
    const { status, headers } = await invoke(url, "{}", events);
    expect([status, headers.get("x-platform-error-source")]).toEqual([400, "user"]);
  });

  test("a silent agent's caller gets keep-alives", async () => {
    vi.stubEnv("SSE_KEEPALIVE_INTERVAL", "1");
    const goOn = deferred();
    const response = await invoke((await startAgent({ run: () => goOn.promise })).url, "Hi", events);
    const { value } = await response.body.getReader().read();
    goOn.resolve("");
    expect(Buffer.from(value).toString()).toContain(": keep-alive");
  });

  test.each([
    ["application/json", '"Hi"', "Hi"],
    ["application/json", '{"a": 1}', '{"a": 1}'],
    ["application/x-www-form-urlencoded", "a+b=c", "a+b=c"],
    ["text/plain", '"Hi"', '"Hi"'],
    ["text/markdown", "# Hi", "# Hi"],
    ["text/csv; charset=utf-8", "a,b", "text/csv"],
  ])("%s %s", async (type, body, expected) => {
    const { url } = await startAgent({
      fileTypes: ["text/csv"],
      run: (text, { files }) => files[0]?.mediaType ?? text,
    });
    expect(await (await invoke(url, body, { "content-type": type })).json()).toBe(expected);
  });

  test.each([
    [413, "x".repeat(101), "text/plain", /limits\.bodyBytes/],
    [400, Uint8Array.of(0xff), "text/plain", /not UTF-8/],
    [400, "x", "multipart/form-data; boundary=b", /not a valid multipart/],
    [400, "x", "application/pdf", /takes no files/],
  ])("an unreadable body is an audited %i with the envelope", async (status, body, type, detail) => {
    const { url, records } = await startAgent({ run: () => "" }, { limits: { bodyBytes: 100 } });
    const response = await invoke(url, body, { "content-type": type });
    expect(response.status).toBe(status);
    expect(await response.json()).toMatchObject({
      errorCode: "VALIDATION_ERROR",
      detail: expect.stringMatching(detail),
    });
    expect(records).toMatchObject([{ outcome: "rejected" }]);
  });

  test("a full host refuses with the envelope", async () => {
    const [started, goOn] = [deferred(), deferred()];
    const { url } = await startAgent(
      { run: () => started.resolve() ?? goOn.promise },
      { limits: { concurrentRuns: 1 } },
    );
    const first = invoke(url, "1");
    await started.promise;
    const second = await invoke(url, "2");
    goOn.resolve("");
    expect([(await first).status, second.status]).toEqual([200, 429]);
    expect((await second.json()).detail).toContain("limits.concurrentRuns");
  });

  test("the OpenAPI document's schemas judge as the agent does, recursive ones included", async () => {
    const Leaf = z.object({ name: z.string() }).meta({ id: "Leaf" });
    const Tree = z.object({ leaf: Leaf, children: z.lazy(() => z.array(Tree)).optional() });
    const { url } = await startAgent({ ...adder, input: Tree, version: "2.0" });
    const document = await getJson(`${url}/invocations/docs/openapi.json`);
    expect(document).toMatchObject({ openapi: "3.1.0", info: { title: "test", version: "2.0" } });
    const { requestBody, responses } = document.paths["/invocations"].post;
    const fits = ({ content }, value) =>
      new Ajv2020({ strict: false }).validate({ ...content["application/json"].schema, ...document }, value);
    const tree = (name) => ({ leaf: { name: "a" }, children: [{ leaf: { name } }] });
    expect([fits(requestBody, tree("b")), fits(requestBody, tree(1))]).toEqual([true, false]);
    expect([fits(responses[200], { sum: 1 }), fits(responses[200], { sum: "1" })]).toEqual([true, false]);
    expect(fits(responses[400], await (await invoke(url, "{}")).json())).toBe(true);
  });

  test.each([v.object({}), z.object({ day: z.date() })])(
    "a schema without a JSON Schema allows anything",
    async (input) => {
      const { url } = await startAgent({ input, run: () => "" });
      expect((await getJson(`${url}/invocations/docs/openapi.json`)).components.schemas.Input).toEqual({});
    },
  );
});

describe("A2A", () => {
  test("the card comes from the definition, and a stock client can use it", async () => {
    const skills = [{ id: "add", name: "Add", description: "Adds one.", examples: ['{"a":1}'] }];
    const { url } = await startAgent({ ...adder, skills, fileTypes: ["image/*"] });
    expect(await getJson(`${url}/a2a/.well-known/agent-card.json`)).toMatchObject({
      name: "test",
      version: "1.0.0",
      supportedInterfaces: [{ url: `${url}/a2a` }],
      capabilities: { streaming: true },
      defaultInputModes: ["application/json", "text/plain", "image/*"],
      skills: [{ ...skills[0], tags: ["add"] }],
    });
    const client = await new ClientFactory().createFromUrl(url);
    const parts = [{ content: { $case: "data", value: { a: 1 } } }];
    const task = await client.sendMessage({ message: { messageId: "m", role: 1, parts } });
    expect(task.artifacts[0].parts.map(({ content }) => content.value)).toEqual(['{"sum":2}']);
  });

  test("a caller that lists JSON also gets a data part", async () => {
    const client = wireClient((await startAgent(adder)).url);
    const { artifacts } = await client.send('{"a":1}', {}, { acceptedOutputModes: ["application/json"] });
    expect(artifacts).toMatchObject([{ parts: [{ text: '{"sum":2}' }, { data: { sum: 2 } }] }]);
  });

  test("data comes before text, and two different data parts are rejected", async () => {
    const client = wireClient((await startAgent(adder)).url);
    const parts = [{ text: "Please add:" }, { data: { a: 1 } }];
    expect(stateOf(await client.send("", { parts }))).toBe("COMPLETED");
    expect(stateOf(await client.send("", { parts: [...parts, { data: { a: 2 } }] }))).toBe("REJECTED");
  });

  test("chunks and progress reach a stream", async () => {
    const client = wireClient((await startAgent({ run: narrator })).url);
    expect(await outline(client.stream("fine"))).toEqual([
      "task WORKING",
      "status WORKING",
      "chunk a\n",
      "chunk [DONE]",
      "chunk ",
      "status COMPLETED",
    ]);
  });

  test("neither makes the stored task grow", async () => {
    async function* run(_text, { progress }) {
      for (let step = 0; step < 2000; step++) yield progress(`step ${step}`) ?? "x";
    }
    const { history, artifacts } = await wireClient((await startAgent({ run })).url).send("Go");
    expect(history).toHaveLength(1);
    expect(artifacts).toMatchObject([{ parts: [{ text: "x".repeat(2000) }] }]);
  });

  test("history goes past one page of tasks", async () => {
    const run = async (text, { history }) => (text === "show" ? (await history()).map(({ content }) => content) : "");
    const client = wireClient((await startAgent({ run })).url);
    const texts = Array.from({ length: 105 }, (_, index) => `turn ${index}`);
    for (const text of texts) await client.send(text, { contextId: "long" });
    const { artifacts } = await client.send("show", { contextId: "long" });
    expect(JSON.parse(artifacts[0].parts[0].text).filter(Boolean)).toEqual(texts);
  });
});

describe("Responses", () => {
  const clientOf = ({ url }) => new OpenAI({ baseURL: url, apiKey: "none" }).responses;

  test("text streams as deltas, and a failure adds the envelope as the last message", async () => {
    const client = clientOf(await startAgent({ run: narrator }));
    expect((await client.stream({ input: "fine" }).finalResponse()).output[0].content[0].text).toBe("a\n[DONE]");
    const events = await collect(await client.create({ input: "late", stream: true }));
    expect(events.flatMap(({ delta }) => delta ?? []).slice(0, 2)).toEqual(["a\n", "[DONE]"]);
    const { status, error, output } = events.at(-1).response;
    expect([status, error]).toMatchObject(["failed", { code: "BUSY", message: "Later." }]);
    expect(JSON.parse(output.at(-1).content[0].text)).toMatchObject({ errorCode: "BUSY" });
  });

  test("a conversation that the client sends along is history, not input", async () => {
    const client = clientOf(await startAgent({ run: async (text, { history }) => [text, await history()] }));
    const earlier = [
      { role: "user", content: "one" },
      { role: "assistant", content: "two" },
    ];
    const input = [{ role: "system", content: "Be brief." }, ...earlier, { role: "user", content: "three" }];
    expect(JSON.parse((await client.create({ input })).output_text)).toEqual(["three", earlier]);
  });

  test("a canceled turn is no part of the history", async () => {
    const run = (text, { history }) => (text === "wait" ? new Promise(() => {}) : history());
    const client = clientOf(await startAgent({ run }));
    const { id } = await client.create({ input: "wait", background: true });
    await client.cancel(id);
    expect((await client.create({ input: "show", previous_response_id: id })).output_text).toBe("[]");
  });

  test.each([
    [{ type: "input_image", image_url: "https://example.com/a" }, '"mediaType":"image/*"'],
    [{ type: "input_file", filename: "A.PDF", file_data: "aGk=" }, '"mediaType":"application/pdf"'],
    [{ type: "input_file", filename: "a.pdf", file_data: "100% text" }, "not base64"],
    [{ type: "input_file", file_id: "file-1" }, "VALIDATION_ERROR"],
  ])("the part %j", async (part, expected) => {
    const { url } = await startAgent({
      fileTypes: ["*/*"],
      run: (_text, { files }) => files.map((file) => ({ ...file, bytes: undefined })),
    });
    const { output } = await (await post(`${url}/responses`, { input: [{ role: "user", content: [part] }] })).json();
    expect(output[0].content[0].text).toContain(expected);
  });
});

describe("serve", () => {
  const agent = defineAgent({ name: "test", description: "A test.", ...adder });

  test("it returns a listening host, and passes its options on", async () => {
    const audit = vi.fn();
    const host = await serve(agent, { port: 0, audit, health: { db: () => false }, a2a: { viaInvocations: true } });
    onTestFinished(() => host.close());
    const { url } = host.address;
    const message = { messageId: "m", role: "ROLE_USER", parts: [{ data: { a: 1 } }] };
    await post(`${url}/invocations`, { a: 1 });
    await post(`${url}/responses`, { input: '{"a":1}' });
    await post(`${url}/invocations`, { jsonrpc: "2.0", id: 1, method: "SendMessage", params: { message } });
    expect(audit.mock.calls).toMatchObject(
      ["invocations", "responses", "a2a"].map((protocol) => [{ protocol, outcome: "completed" }]),
    );
    expect((await fetch(`${url}/health`)).status).toBe(503);
  });

  test.each([
    () => serve(undefined),
    () => serve(agent, { protocols: [] }),
    () => serve(agent, { audit: "log" }),
    () => a2a({ agent, executor: { execute() {} } }),
    () => invocations({ agent, invoke() {} }),
    () => invocations({ invoke() {}, audit() {} }),
    () => responses({ agent, respond() {} }),
    () => responses({ agent: { run() {} } }),
  ])("misuse %# throws", (misuse) => expect((async () => misuse())()).rejects.toMatchObject({ name: "ConfigError" }));
});

test("a response that the host fails has the envelope as its last message", async () => {
  const store = memoryStore();
  async function* run() {
    yield "begun";
    await new Promise(() => {});
  }
  async function start() {
    const host = await serve(defineAgent({ name: "a", description: "b", run }), {
      port: 0,
      limits: { shutdownSeconds: 0 },
      responses: { store },
    });
    onTestFinished(() => host.close());
    const defaultHeaders = { "x-client-correlation-id": crypto.randomUUID() };
    const { responses } = new OpenAI({ baseURL: host.address.url, apiKey: "unused", defaultHeaders });
    return { host, responses, correlationId: defaultHeaders["x-client-correlation-id"] };
  }
  const [first, second] = [await start(), await start()];
  const { correlationId } = first;
  function expectEnvelope({ status, error, output }, cause, errorCode = "INTERNAL_ERROR") {
    const envelope = JSON.parse(output.at(-1).content[0].text);
    expect(envelope).toEqual({ detail: expect.stringContaining(cause), correlationId, errorCode });
    expect([status, error]).toMatchObject(["failed", { code: errorCode, message: envelope.detail }]);
  }

  const lost = await first.responses.create({ input: "Hi", background: true });
  expect(lost.metadata).toEqual({ correlationId, conversationId: lost.id });
  const clock = vi.spyOn(Date, "now").mockReturnValue(Date.now() + 121_000);
  expectEnvelope(await second.responses.retrieve(lost.id).finally(() => clock.mockRestore()), "stopped", "WORKER_LOST");

  const stream = first.responses.stream({ input: "Hi" });
  await stream.emitted("response.output_text.delta");
  await first.host.close();
  const interrupted = await stream.finalResponse();
  expectEnvelope(interrupted, "shut down");
  expect(interrupted.output.map(({ status }) => status)).toEqual(["incomplete", "completed"]);
});

test("a response without a user's message is bad input, not an empty turn", async () => {
  const run = vi.fn(() => "ran");
  const { url } = await startAgent({ run });
  const messages = [{ role: "user", content: "Hi" }];
  for (const body of [{ messages }, { input: [{ role: "system", content: "Hello" }] }]) {
    const { error } = await (await post(`${url}/responses`, body)).json();
    expect(error).toMatchObject({ code: "VALIDATION_ERROR", message: expect.stringContaining("input must end with") });
  }
  expect(run).not.toHaveBeenCalled();
});

test("metadata that a caller passes on from a paused response does not mark the next as paused", async () => {
  const { url } = await startAgent({ run: (_text, { resumed }) => resumed?.answer ?? needsInput("Sure?") });
  const { id, metadata } = (await callers.responses(url, "Hi")).raw;
  const body = { input: "yes", previous_response_id: id, metadata: { ...metadata, mine: "kept" } };
  expect((await (await post(`${url}/responses`, body)).json()).metadata).toEqual({
    correlationId: expect.any(String),
    conversationId: id,
    mine: "kept",
  });
});

test("an A2A task that the host fails has the envelope too", async () => {
  const started = deferred();
  const run = () => new Promise(() => started.resolve());
  const { url, host } = await startAgent({ run });
  const client = wireClient(url, { "x-client-correlation-id": "c-1" });
  const [interrupted] = await Promise.all([client.send("wait"), started.promise.then(() => host.close())]);
  const envelope = (cause) => ({
    errorCode: "INTERNAL_ERROR",
    correlationId: "c-1",
    detail: expect.stringContaining(cause),
  });
  expect(JSON.parse(interrupted.status.message.parts[0].text)).toEqual(envelope("shut down"));
});
