// What only the OpenAI Agents SDK has. The cases that every framework shares are in table.test.ts.
import {
  Agent,
  getAllMcpTools,
  handoff,
  MCPServerStreamableHttp,
  OpenAIChatCompletionsModel,
  OpenAIProvider,
  Runner,
  setDefaultModelProvider,
  setTraceProcessors,
  setTracingDisabled,
  shellTool,
  tool,
} from "@openai/agents";
import { foundryOpenAI, foundryToolbox } from "foundry-agent-host";
import { fromOpenAIAgents } from "foundry-agent-host/openai-agents";
import OpenAI from "openai";
import { expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { startToolbox } from "../support/toolbox.js";
import { DEFINITION, hostOnScript } from "./hosting.js";

// No test here may reach the SDK's own exporter.
setTraceProcessors([]);

const calls = (name, input = {}) => ({ toolCall: { name, input } });
const PAY = calls("pay", { amount: 5 });
const agentWith = (config) => new Agent({ name: "Shop", model: "test-model", ...config });
const payTool = (execute, more) =>
  tool({ name: "pay", description: "Pays.", parameters: z.object({ amount: z.number() }), execute, ...more });

function start(script, agent, definition) {
  return hostOnScript(script, async (services) => {
    const made = typeof agent === "function" ? await agent(services) : agent;
    setDefaultModelProvider(new OpenAIProvider({ openAIClient: new OpenAI(foundryOpenAI()) }));
    return fromOpenAIAgents(made, { ...DEFINITION, ...definition });
  });
}

test("an agent that is handed off to can ask, and can hand back", async () => {
  const pay = vi.fn(() => "paid");
  const billing = agentWith({ name: "Billing", instructions: "Bill.", tools: [payTool(pay, { needsApproval: true })] });
  const triage = agentWith({ instructions: "Sort.", handoffs: [billing] });
  billing.handoffs.push(handoff(triage, { toolNameOverride: "back" }));
  const started = vi.fn();
  billing.on("agent_start", started);
  const script = [calls("transfer_to_Billing"), PAY, calls("back"), { text: "Paid." }, { text: "Bye." }];
  const { send, requests, prompts } = await start(script, triage);
  const paid = await send("yes", { after: await send("Pay.") });
  expect([paid.text, (await send("Thanks.", { after: paid })).text]).toEqual(["Paid.", "Bye."]);
  expect(requests.map(({ instructions }) => instructions)).toEqual(["Sort.", "Bill.", "Bill.", "Sort.", "Sort."]);
  expect(prompts()[4]).toContain("paid");
  expect([pay.mock.calls.length, started.mock.calls.length > 0]).toEqual([1, true]);
});

test("structured output is the result, and dynamic instructions get the run context", async () => {
  const agent = agentWith({
    instructions: ({ context }) => `Help ${context.user}.`,
    outputType: z.object({ queue: z.string() }),
  });
  const context = ({ userId }) => ({ user: userId });
  const { send, requests } = await start([{ text: '{"queue": "billing"}' }], agent, { context });
  expect(JSON.parse((await send("Twice.")).text)).toEqual({ queue: "billing" });
  expect(requests[0].instructions).toBe("Help ann.");
});

test("a guardrail's own model call is not paid for again after a question", async () => {
  const check = async () => ({
    tripwireTriggered: (await new Runner().run(agentWith(), "Safe?")).finalOutput !== "safe",
  });
  const agent = agentWith({
    inputGuardrails: [{ name: "check", execute: check }],
    tools: [payTool(() => "paid", { needsApproval: true })],
  });
  const { send, requests } = await start([{ text: "safe" }, PAY, { text: "Paid." }, { text: "unsafe" }], agent);
  expect((await send("yes", { after: await send("Pay.") })).text).toBe("Paid.");
  expect((await send("Steal.")).failure.code).toBe("INPUT_BLOCKED");
  expect(requests).toHaveLength(4);
});

test.each(["agent", "runConfig"])("no text gets past an output guardrail of the %s", async (owner) => {
  const execute = async ({ agentOutput }) => ({ tripwireTriggered: agentOutput.includes("secret") });
  const guarded = { outputGuardrails: [{ name: "check", execute }] };
  const script = [{ text: "The secret is 7." }, { text: "No comment." }];
  const { send } = await (owner === "agent"
    ? start(script, agentWith(guarded))
    : start(script, agentWith(), { runConfig: guarded }));
  const blocked = await send("Tell me.");
  expect([blocked.failure.code, blocked.wire.includes("secret")]).toEqual(["OUTPUT_BLOCKED", false]);
  expect((await send("Tell me.")).text).toBe("No comment.");
});

test("a no holds even if the approval rule would now decide otherwise", async () => {
  const [pay, needsApproval] = [vi.fn(), vi.fn().mockResolvedValueOnce(true).mockResolvedValue(false)];
  const { send } = await start([PAY, { text: "Not paid." }], agentWith({ tools: [payTool(pay, { needsApproval })] }));
  expect((await send("no", { after: await send("Pay.") })).text).toBe("Not paid.");
  expect(pay).not.toHaveBeenCalled();
});

test("a tool's output is the result if the agent stops at it", async () => {
  const { send } = await start(
    [PAY],
    agentWith({ tools: [payTool(() => "paid")], toolUseBehavior: "stop_on_first_tool" }),
  );
  expect((await send("Pay.")).text).toBe("paid");
});

test("an agent that is used as a tool runs once, silently, and its tokens count", async () => {
  const helper = agentWith({ name: "Helper" }).asTool({ toolName: "ask" });
  const agent = agentWith({ tools: [helper, payTool(() => "paid", { needsApproval: true })] });
  const script = [calls("ask", { input: "How much?" }), { text: "x".repeat(400) }, PAY, { text: "Paid." }];
  const { send, requests } = await start(script, agent, { showTools: false });
  const paused = await send("Pay.");
  expect([paused.text, paused.usage.outputTokens > 100]).toEqual(["", true]);
  expect((await send("yes", { after: paused })).text).toBe("Paid.");
  expect(requests).toHaveLength(4);
});

test("an approval inside an agent that is used as a tool fails the turn, and the log says what to do", async () => {
  const pay = vi.fn();
  const helper = agentWith({ name: "Helper", tools: [payTool(pay, { needsApproval: true })] });
  const { send, logs } = await start(
    [calls("ask", { input: "Pay." }), PAY],
    agentWith({ tools: [helper.asTool({ toolName: "ask" })] }),
  );
  expect([(await send("Pay.")).state, pay.mock.calls]).toEqual(["failed", []]);
  expect(JSON.stringify(logs)).toContain("Use a handoff");
});

test.each([
  ["is refused", false, []],
  ["is refused after a yes to the outer call, which did not show its input", true, []],
])("a marked tool inside an agent that is used as a tool %s", async (_, needsApproval, ran) => {
  let toolbox;
  const inner = [calls("shop___lookup", { order: "1" }), calls("shop___refund", { order: "1" }), { text: "Tried." }];
  const { send } = await start([calls("ask", { input: "Refund." }), ...inner, { text: "Done." }], async (services) => {
    toolbox = await startToolbox({ services });
    const server = new MCPServerStreamableHttp(foundryToolbox("shop"));
    await server.connect();
    const helper = agentWith({ name: "Helper", mcpServers: [server] });
    return agentWith({ tools: [helper.asTool({ toolName: "ask", needsApproval })] });
  });
  const first = await send("Refund it.");
  expect((needsApproval ? await send("yes", { after: first }) : first).text).toBe("Done.");
  expect(toolbox.calls.map(({ name }) => name)).toEqual(["shop___lookup", ...ran]);
});

test("a marked tool is held back under a prefixed name, on a cached server that the application connected", async () => {
  let toolbox;
  const script = [calls("mcp_box__shop___refund", { order: "1" }), { text: "Refunded." }];
  const { send } = await start(script, async (services) => {
    toolbox = await startToolbox({ services });
    const server = new MCPServerStreamableHttp({ ...foundryToolbox("shop"), name: "box", cacheToolsList: true });
    await server.connect();
    await getAllMcpTools([server]);
    return agentWith({ mcpServers: [server], mcpConfig: { includeServerInToolNames: true } });
  });
  const paused = await send("Refund it.");
  expect([paused.state, toolbox.calls]).toEqual(["input_required", []]);
  expect([(await send("yes", { after: paused })).text, toolbox.calls.length]).toEqual(["Refunded.", 1]);
  expect(toolbox.requests.filter(({ method }) => method === "initialize")).toHaveLength(1);
});

test("a model object and Chat Completions work, and too many turns fail with a code", async () => {
  const agent = () =>
    agentWith({
      model: new OpenAIChatCompletionsModel(new OpenAI(foundryOpenAI()), "test-model"),
      tools: [payTool(() => "paid", { needsApproval: async (_, { amount }) => amount > 1 })],
    });
  const small = calls("pay", { amount: 1 });
  const { send, requests } = await start([PAY, { text: "Paid." }, small, small], agent, { maxTurns: 2 });
  expect((await send("yes", { after: await send("Pay.") })).text).toBe("Paid.");
  expect(requests[1].messages.at(-1)).toMatchObject({ role: "tool", content: "paid" });
  expect((await send("Again.")).failure.code).toBe("REPLY_INCOMPLETE");
});

test("a local tool that cannot be a step is refused before the model is called", async () => {
  const { send, requests, logs } = await start([], agentWith({ tools: [shellTool({ shell: { run: vi.fn() } })] }));
  expect([(await send("List.")).state, requests]).toEqual(["failed", []]);
  expect(JSON.stringify(logs)).toContain("Use a function tool");
});

test.each([undefined, false])("the SDK traces only if asked to (tracingDisabled: %s)", async (tracingDisabled) => {
  const seen = vi.fn(async () => {});
  const idle = async () => {};
  setTraceProcessors([
    { onTraceStart: seen, onSpanStart: seen, onTraceEnd: idle, onSpanEnd: idle, shutdown: idle, forceFlush: idle },
  ]);
  setTracingDisabled(false);
  onTestFinished(() => setTracingDisabled(true));
  // A run that the application's own code starts inside a turn counts too.
  const inputGuardrails = [
    { name: "check", execute: async () => ({ tripwireTriggered: !(await new Runner().run(agentWith(), "Safe?")) }) },
  ];
  const { send } = await start([{ text: "safe" }, { text: "Hi." }], agentWith({ inputGuardrails }), {
    runConfig: { tracingDisabled },
  });
  expect((await send("Hello.")).text).toBe("Hi.");
  expect(seen.mock.calls.length > 0).toBe(tracingDisabled === false);
});

test("the output guardrail of an agent that is handed off to holds its text back too", async () => {
  const execute = async ({ agentOutput }) => ({ tripwireTriggered: agentOutput.includes("secret") });
  const billing = agentWith({ name: "Billing", outputGuardrails: [{ name: "check", execute }] });
  const script = ["The secret is 7.", "No comment."].flatMap((text) => [calls("transfer_to_Billing"), { text }]);
  const { send } = await start(script, agentWith({ handoffs: [billing] }));
  expect((await send("Tell me.")).wire).not.toContain("secret");
  expect((await send("Tell me.")).text).toBe("No comment.");
});

test.each([
  ["is whole", (events) => events, undefined],
  ["meets the token limit", (events) => events.replace('"stop"', '"length"'), "REPLY_INCOMPLETE"],
  ["breaks off", (events) => events.slice(0, events.indexOf("\n\n", events.indexOf("first")) + 2), "REPLY_INCOMPLETE"],
])("a Chat Completions reply that %s", async (_, edit, code) => {
  const { send } = await start([{ text: "The first half and the second." }], () => {
    const options = foundryOpenAI();
    async function fetch(...request) {
      const reply = await options.fetch(...request);
      return new Response(edit(await reply.text()), reply);
    }
    return agentWith({ model: new OpenAIChatCompletionsModel(new OpenAI({ ...options, fetch }), "test-model") });
  });
  expect((await send("Hello.")).failure?.code).toBe(code);
});
