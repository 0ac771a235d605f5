import { once } from "node:events";
import { createOpenAI } from "@ai-sdk/openai";
import { generateText, stepCountIs, streamText, tool } from "ai";
import { foundryOpenAI } from "foundry-agent-host";
import { scriptedModel, startEmulator } from "foundry-agent-host/emulator";
import OpenAI from "openai";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { startRecorder } from "../foundry/recorder.ts";
import { deferred } from "../support/deferred.ts";
import { startHost } from "../support/host.ts";
import { startServices } from "../support/services.ts";
import { startToolbox } from "../support/toolbox.ts";
import { DESK_AGENT, emulate } from "./support/emulator.ts";

const CALL = { toolCall: { name: "weather", input: { city: "Oslo" } } };
const ANSWER = { text: "It rains in Oslo." };

/** The host lends its credential to `foundryOpenAI()`. */
async function start(models) {
  const services = await startServices({ models });
  await startHost({});
  const post = (path, body, { token = "test-token", ...init } = {}) =>
    fetch(`${services.projectEndpoint}/openai/v1/${path}`, {
      method: "POST",
      headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
      body: JSON.stringify(body),
      ...init,
    });
  return { ...services, post, openai: new OpenAI({ ...foundryOpenAI(), maxRetries: 0 }) };
}

describe.each([false, true])("scriptedModel, with stream %s,", (stream) => {
  test("serves the openai client's Responses", async () => {
    const model = scriptedModel([CALL, ANSWER]);
    const { responses } = (await start(model)).openai;
    const body = { model: "m", input: [{ role: "user", content: "Rain?" }] };
    const ask = () => (stream ? responses.stream(body).finalResponse() : responses.create(body));
    expect((await ask()).output).toMatchObject([
      { type: "function_call", name: "weather", arguments: '{"city":"Oslo"}' },
    ]);
    const { output, usage } = await ask();
    expect(output).toMatchObject([{ type: "message", content: [ANSWER] }]);
    expect(usage).toMatchObject({ output_tokens: 5, total_tokens: usage.input_tokens + 5 });
    expect(model.requests[0].input).toEqual([{ type: "message", role: "user", content: "Rain?" }]);
  });

  test("serves the openai client's Chat Completions", async () => {
    const { completions } = (await start(scriptedModel([{ toolCall: [CALL.toolCall, { name: "time" }] }, ANSWER])))
      .openai.chat;
    const body = { model: "m", messages: [{ role: "user", content: "Rain?" }] };
    const streamed = { ...body, stream_options: { include_usage: true } };
    const ask = () => (stream ? completions.stream(streamed).finalChatCompletion() : completions.create(body));
    const calls = (await ask()).choices[0].message.tool_calls.map((call) => call.function);
    expect(calls).toMatchObject([
      { name: "weather", arguments: '{"city":"Oslo"}' },
      { name: "time", arguments: "{}" },
    ]);
    expect(await ask()).toMatchObject({
      choices: [{ message: { content: ANSWER.text } }],
      usage: { completion_tokens: 5 },
    });
  });

  test.each(["responses", "chat"])("serves the AI SDK's tool loop on %s", async (api) => {
    const model = scriptedModel([CALL, ANSWER]);
    await start(model);
    const weather = tool({ inputSchema: z.object({ city: z.string() }), execute: ({ city }) => `wet ${city}` });
    const settings = { model: createOpenAI(foundryOpenAI())[api]("m"), tools: { weather }, stopWhen: stepCountIs(3) };
    const result = await (stream ? streamText : generateText)({ ...settings, system: "Be brief.", prompt: "Rain?" });
    expect(await result.text).toBe(ANSWER.text);
    expect((await result.totalUsage).outputTokens).toBe(9);
    expect(JSON.stringify(model.requests[1])).toContain("wet Oslo");
  });
});

test("a scripted status fails one request, and a script that has run out says so", async () => {
  const { responses } = (await start(scriptedModel([{ status: 429 }, ANSWER]))).openai;
  const ask = () => responses.create({ model: "m", input: "Hi" });
  await expect(ask()).rejects.toBeInstanceOf(OpenAI.RateLimitError);
  expect((await ask()).output_text).toBe(ANSWER.text);
  await expect(ask()).rejects.toThrow("400 The scripted model has used all of its 2 replies.");
});

test.each([["Hi"], [["Hi"]], [[{ txt: "Hi" }]], [[{ status: 200 }]], [[{ toolCall: {} }]]])(
  "the script %j is refused",
  (script) => {
    expect(() => scriptedModel(script)).toThrow("scriptedModel() takes a list");
  },
);

test.each([
  ["a message without its type", "responses", { model: "m", input: [{ role: "user", content: "Hi" }] }, 400],
  ["a hosted response's id", "responses", { model: "m", input: "Hi", previous_response_id: "caresp_1" }, 400],
  ["no model", "chat/completions", { messages: [] }, 400],
  ["an api-version", "responses?api-version=v1", { model: "m", input: "Hi" }, 400],
  ["embeddings", "embeddings", { model: "m", input: "Hi" }, 404],
  ["another token", "responses", { model: "m", input: "Hi" }, 401, "sk-mine"],
])("the route refuses %s, and the model hears nothing", async (_name, path, body, status, token) => {
  const upstream = await startRecorder();
  const { post } = await start(upstream.origin);
  expect((await post(path, body, { token })).status).toBe(status);
  expect(upstream.received).toEqual([]);
});

test.each([
  ["", "/v1"],
  ["/v1/", "/v1"],
  ["/api/projects/p", "/api/projects/p/openai/v1"],
])("a URL with the path %j is called under %s, with no token or call id", async (path, base) => {
  const upstream = await startRecorder((response) => response.writeHead(429, { "retry-after": "7" }).end('{"a":1}'));
  const { post, as } = await start(upstream.origin + path);
  const reply = await post(
    "responses",
    { model: "m" },
    { headers: { authorization: "Bearer test-token", ...as("ada") } },
  );
  expect([reply.status, reply.headers.get("retry-after"), await reply.json()]).toEqual([429, "7", { a: 1 }]);
  expect(upstream.received).toMatchObject([{ url: `${base}/responses`, body: '{"model":"m"}' }]);
  expect(Object.keys(upstream.received[0].headers).join()).not.toMatch(/authorization|x-agent/);
});

test("a model server that drops the connection gives 502", async () => {
  const { post } = await start((await startRecorder((response) => response.destroy())).origin);
  const reply = await post("responses", { model: "m" });
  expect([reply.status, (await reply.json()).error.message]).toEqual([502, expect.stringContaining("Is it running?")]);
});

test.each([false, true])("a caller that leaves (in mid-stream: %s) stops the model, quietly", async (hasBegun) => {
  const printed = vi.spyOn(console, "error");
  onTestFinished(() => printed.mockRestore());
  const asked = deferred();
  const upstream = await startRecorder((response) => {
    if (hasBegun) response.writeHead(200, { "content-type": "text/event-stream" }).write("data: {}\n\n");
    asked.resolve({ closed: once(response, "close") });
  });
  const { post } = await start(upstream.origin);
  const caller = new AbortController();
  const replying = post("responses", { model: "m", stream: true }, { signal: caller.signal }).catch(() => {});
  const { closed } = await asked.promise;
  if (hasBegun) await (await replying).body.getReader().read();
  caller.abort();
  await closed;
  expect(printed).not.toHaveBeenCalled();
});

test.each(["localhost:11434", "", "http://me:secret@localhost/v1", {}])(
  "the option models refuses %j",
  async (models) => {
    await expect(startEmulator({ command: "node", models })).rejects.toThrow(/^models must be a URL/);
  },
);

test("a sandbox reaches the model with foundryOpenAI()", async () => {
  const { respond } = await emulate({ ...DESK_AGENT, models: scriptedModel([ANSWER]) });
  expect(JSON.stringify((await respond({ input: "model" })).body.output)).toContain(ANSWER.text);
});

test("a sandbox reaches the toolboxes of the project that models names", async () => {
  const toolbox = await startToolbox({ needsToken: false });
  const { respond } = await emulate({ ...DESK_AGENT, models: toolbox.projectEndpoint });
  expect(JSON.stringify((await respond({ input: "toolbox" })).body.output)).toContain("serverInfo");
});

test.each([
  ["before the reply", () => {}],
  ["in mid-stream", (response) => response.write("data: {}\n\n")],
])("a sandbox that dies %s closes the model's connection", async (_when, answer) => {
  let closed;
  const upstream = await startRecorder((response) => {
    closed = once(response, "close");
    answer(response);
  });
  const { respond, kill } = await emulate({ ...DESK_AGENT, models: upstream.origin });
  const asking = respond({ input: "model", agent_session_id: "session-1" });
  await vi.waitFor(() => expect(upstream.received).toHaveLength(1), 10_000);
  await kill("session-1");
  await closed;
  expect((await asking).status).toBe(424);
});

test("a Foundry project is called with the developer's token, not the agent's", async () => {
  const { post, credential } = await start("https://example.services.ai.azure.com/api/projects/p");
  const [realFetch, sent] = [fetch, []];
  // Nothing leaves the machine: the project is this stub, and the developer's login is the emulated identity endpoint.
  vi.stubGlobal("fetch", async (url, init) => {
    if (url.startsWith("http://127.0.0.1:")) return realFetch(url, init);
    sent.push([url, init.headers.get("authorization")]);
    return Response.json({});
  });
  onTestFinished(() => vi.unstubAllGlobals());
  await post("responses", { model: "m" });
  const url = "https://example.services.ai.azure.com/api/projects/p/openai/v1/responses";
  expect(sent).toEqual([[url, `Bearer ${(await credential.getToken([])).token}`]]);
});
