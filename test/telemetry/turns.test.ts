import { trace } from "@opentelemetry/api";
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-base";
import { AgentError, foundryOpenAI, foundrySpanProcessor } from "foundry-agent-host";
import { scriptedModel } from "foundry-agent-host/emulator";
import { responses } from "foundry-agent-host/responses";
import OpenAI from "openai";
import { beforeEach, describe, expect, test, vi } from "vitest";
import { callers, PROTOCOLS, post, startAgent } from "../agent/callers.js";
import { deferred } from "../support/deferred.js";
import { startHost } from "../support/host.js";
import { startServices } from "../support/services.js";
import { DEPLOYMENT, PARENT_ID, TRACE_ID, TRACEPARENT } from "./support/agent.js";

const exporter = new InMemorySpanExporter();
const spanProcessors = [foundrySpanProcessor(), new SimpleSpanProcessor(exporter)];
trace.setGlobalTracerProvider(new BasicTracerProvider({ spanProcessors }));
beforeEach(() => exporter.reset());

const CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT";
const named = (start) => exporter.getFinishedSpans().filter(({ name }) => name.startsWith(start));
const turns = () => named("invoke_agent");
const idOf = (span) => span.spanContext().spanId;
const childrenOf = (span) => named("").filter(({ parentSpanContext }) => parentSpanContext?.spanId === idOf(span));
const namesUnder = (span) => childrenOf(span).map(({ name }) => name);
const tokens = (input, output) => ({ "gen_ai.usage.input_tokens": input, "gen_ai.usage.output_tokens": output });
const message = (role, content) => ({ role, parts: [{ type: "text", content }] });

async function shop(_, { step, emit }) {
  await step("plan", () => {
    trace.getTracer("own").startSpan("own").end();
    emit({ type: "usage", inputTokens: 3, outputTokens: 4, model: "small" });
    return "SECRET plan";
  });
  emit({ type: "tool_call", id: "c1", name: "find", input: { order: "SECRET order" } });
  emit({ type: "tool_result", id: "c1", output: "SECRET place" });
  emit({ type: "usage", inputTokens: 10, outputTokens: 20 });
  return "SECRET reply";
}

/** The callers' table reads only text, so these agents are called by hand on Responses. */
const senders = PROTOCOLS.map(([protocol, call]) => [
  protocol,
  protocol !== "responses"
    ? call
    : async (url, input, { after, headers } = {}) =>
        (await post(`${url}/responses`, { input, previous_response_id: after?.id }, { headers })).json(),
]);

describe.each(senders)("on %s", (protocol, send) => {
  test("a hosted turn has one span that the portal can list, with its work under it and no content", async () => {
    const services = await startServices();
    for (const [name, value] of Object.entries(DEPLOYMENT)) vi.stubEnv(name, value);
    const { url, records } = await startAgent({ run: shop }, { keepAwake: false });
    await send(url, "SECRET input", { headers: { ...services.as("ada"), traceparent: TRACEPARENT } });
    expect(turns().map(({ name }) => name)).toEqual(["invoke_agent deployed"]);
    const [turn] = turns();
    expect(turn.spanContext().traceId).toBe(TRACE_ID);
    if (protocol === "a2a") await expect.poll(() => named("SendMessage").flatMap(childrenOf)).toEqual([turn]);
    else expect(turn.parentSpanContext.spanId).toBe(PARENT_ID);
    expect(turn.attributes).toMatchObject({
      "gen_ai.operation.name": "invoke_agent",
      "gen_ai.agent.name": "deployed",
      "gen_ai.agent.version": "7",
      "gen_ai.agent.id": "deployed:7",
      "gen_ai.conversation.id": records[0].conversationId,
      "microsoft.foundry.project.id": DEPLOYMENT.FOUNDRY_PROJECT_ARM_ID,
      "azure.ai.agentserver.response_id": records[0].turnId,
      "agent_host.run.id": records[0].runId,
      "agent_host.turn.outcome": "completed",
      ...tokens(13, 24),
    });
    expect(namesUnder(turn)).toEqual(["chat small", "step plan", "execute_tool find", "chat"]);
    expect(namesUnder(named("step")[0])).toEqual(["own"]);
    expect(named("chat")[0].attributes).toMatchObject(tokens(3, 4));
    expect(named("execute_tool")[0].attributes).toMatchObject({ "gen_ai.tool.call.id": "c1" });
    expect(JSON.stringify(named("").map(({ attributes, events }) => [attributes, events]))).not.toContain("SECRET");
  });

  test("messages are recorded when the variable asks for them", async () => {
    vi.stubEnv(CAPTURE, " True");
    await send((await startAgent({ run: shop })).url, "Where?");
    const { attributes } = turns()[0];
    expect(JSON.parse(attributes["gen_ai.input.messages"])).toEqual([message("user", "Where?")]);
    expect(JSON.parse(attributes["gen_ai.output.messages"])).toEqual([
      {
        role: "assistant",
        parts: [{ type: "tool_call", id: "c1", name: "find", arguments: { order: "SECRET order" } }],
      },
      { role: "tool", parts: [{ type: "tool_call_response", id: "c1", response: "SECRET place" }] },
      message("assistant", "SECRET reply"),
    ]);
  });

  test("a failed turn has the code of its stored outcome", async () => {
    const fail = () => Promise.reject(new AgentError("OUT_OF_STOCK", "SECRET"));
    const run = (input, { step }) => (input === "large" ? "x".repeat(2000) : step("buy", fail));
    const { url } = await startAgent({ run }, { limits: { outputBytes: 1024 } });
    for (const input of ["buy", "large"]) await send(url, input);
    const failures = [...named("step"), ...turns()].map(({ status, attributes }) => [status, attributes["error.type"]]);
    expect(failures).toEqual(["OUT_OF_STOCK", "OUT_OF_STOCK", "OUTPUT_TOO_LARGE"].map((code) => [{ code: 2 }, code]));
  });

  test("an answer's turn links to the one that asked, and counts nothing twice", async () => {
    const { url } = await startAgent({
      async run(_, { step, emit, approve }) {
        await step("plan", () => emit({ type: "usage", inputTokens: 1, outputTokens: 2 }));
        emit({ type: "tool_call", id: "c1", name: "refund", input: {} });
        await approve({ name: "refund", input: {} });
        emit({ type: "tool_result", id: "c1", output: await step("refund", () => "done") });
        return "Refunded.";
      },
    });
    await send(url, "yes", { after: await send(url, "Refund it.") });
    const [asking, answered] = turns();
    expect(asking.attributes).toMatchObject({ "agent_host.turn.outcome": "paused", ...tokens(1, 2) });
    expect(asking.links).toEqual([]);
    expect(answered.links).toMatchObject([
      { context: { traceId: asking.spanContext().traceId, spanId: idOf(asking) } },
    ]);
    expect(answered.attributes["agent_host.run.id"]).toBe(asking.attributes["agent_host.run.id"]);
    expect(new Set(turns().map(({ attributes }) => attributes["azure.ai.agentserver.response_id"])).size).toBe(2);
    expect(answered.attributes["gen_ai.usage.input_tokens"]).toBeUndefined();
    expect(namesUnder(asking)).toEqual(["chat", "step plan"]);
    expect(namesUnder(answered)).toEqual(["step plan", "step refund", "execute_tool refund"]);
    const steps = named("step").map(({ attributes: a }) => [a["agent_host.step.name"], a["agent_host.step.replayed"]]);
    expect(steps).toEqual([
      ["plan", false],
      ["plan", true],
      ["refund", false],
    ]);
  });
});

test("a background turn's span lasts until its end, and a retry that joins it adds none", async () => {
  const go = deferred();
  const { url } = await startAgent({ run: () => go.promise.then(() => Promise.reject(new Error("SECRET"))) });
  const start = () =>
    post(`${url}/responses`, { input: "a", background: true }, { headers: { "idempotency-key": "k" } });
  await Promise.all([start(), start()]);
  expect(turns()).toEqual([]);
  go.resolve();
  await expect.poll(() => turns().map(({ attributes }) => attributes["error.type"])).toEqual(["INTERNAL_ERROR"]);
});

test("a long replay has a bounded number of spans, and long content is cut", async () => {
  vi.stubEnv(CAPTURE, "true");
  const { url } = await startAgent({
    async run(_, { step, ask }) {
      for (let count = 0; count < 1000; count++) await step("count", () => count);
      return (await ask("What?")).repeat(1_000_000);
    },
  });
  await callers.invocations(url, "x", { after: await callers.invocations(url, "go") });
  expect(turns().map((turn) => childrenOf(turn).length)).toEqual([1000, 200]);
  const { attributes } = turns()[1];
  expect(attributes["agent_host.steps.replayed"]).toBe(1000);
  const said = [message("user", "go"), message("assistant", "What?"), message("user", "x")];
  expect(JSON.parse(attributes["gen_ai.input.messages"])).toEqual(said);
  expect(JSON.parse(attributes["gen_ai.output.messages"])).toEqual([message("assistant", `${"x".repeat(32_000)}…`)]);
});

test("each call through foundryOpenAI() has one span with its tokens, also if the agent reports them", async () => {
  const models = scriptedModel([{ text: "a" }, { text: "b" }, { text: "c" }, { text: "d" }, { status: 429 }]);
  const services = await startServices({ models });
  const openai = new OpenAI({ ...foundryOpenAI(), maxRetries: 0 });
  const [model, input, messages] = ["small", "SECRET", [{ role: "user", content: "SECRET" }]];
  const usages = [];
  const { url } = await startAgent({
    async run(_, { step, emit }) {
      usages.push(await step("think", async () => (await openai.responses.create({ model, input })).usage));
      usages.push((await openai.responses.stream({ model, input }).finalResponse()).usage);
      usages.push((await openai.chat.completions.create({ model, messages })).usage);
      const streamed = openai.chat.completions.stream({ model, messages, stream_options: { include_usage: true } });
      usages.push((await streamed.finalChatCompletion()).usage);
      emit({ type: "usage", inputTokens: 1, outputTokens: 1 });
      return openai.responses.create({ model, input }).catch(() => "Busy.");
    },
  });
  await callers.invocations(url, "go", { headers: services.as("ada") });
  expect(namesUnder(named("step")[0])).toEqual(["chat small"]);
  expect(namesUnder(turns()[0])).toEqual(["step think", ...Array(4).fill("chat small")]);
  expect(named("chat").map(({ attributes }) => attributes)).toMatchObject([
    ...usages.map((u) => tokens(u.input_tokens ?? u.prompt_tokens, u.output_tokens ?? u.completion_tokens)),
    { "error.type": "429", "gen_ai.request.model": "small" },
  ]);
});

test("a respond handler's turn has a span too", async () => {
  vi.stubEnv(CAPTURE, "true");
  async function* respond({ inputText }) {
    if (inputText === "fail") throw new AgentError("OUT_OF_STOCK", "None left.");
    yield { type: "reasoning", summary: "Hmm." };
    yield "Hello.";
    yield { type: "usage", input_tokens: 1, output_tokens: 2 };
  }
  const { url } = await startHost({ protocols: [responses({ respond })] });
  const { id } = await (await post(`${url}/responses`, { input: "Hi", conversation: "c1" })).json();
  await post(`${url}/responses`, { input: "fail" });
  expect(turns().map(({ attributes }) => attributes)).toMatchObject([
    {
      "azure.ai.agentserver.response_id": id,
      "gen_ai.conversation.id": "c1",
      "gen_ai.input.messages": JSON.stringify([message("user", "Hi")]),
      "gen_ai.output.messages": JSON.stringify([message("assistant", "Hello.")]),
      ...tokens(1, 2),
    },
    { "error.type": "OUT_OF_STOCK" },
  ]);
});
