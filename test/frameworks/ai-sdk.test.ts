// What only the AI SDK has. The cases that every framework shares are in table.test.ts.
import { createOpenAI } from "@ai-sdk/openai";
import * as ai from "ai";
import { foundryOpenAI } from "foundry-agent-host";
import { fromAiSdk } from "foundry-agent-host/ai-sdk";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { userMessage, wireClient } from "../support/a2a.js";
import { startToolbox } from "../support/toolbox.js";
import { isSupported, loadAdapter } from "./fixtures/ai-sdk-7.mjs";
import { DEFINITION, hostOnScript } from "./hosting.js";

const VERSIONS = [[6, { ...ai, fromAiSdk, createOpenAI }]];
if (isSupported) VERSIONS.push([7, { ...(await import("ai-7")), ...(await loadAdapter()) }]);

const PAY = { toolCall: { name: "pay", input: { amount: 5 } } };
const payTool = (more) => ({ inputSchema: z.object({ amount: z.number() }), execute: vi.fn(() => "paid"), ...more });

describe.each(VERSIONS)("AI SDK %i", (version, sdk) => {
  const model = (name = "test-model") => sdk.createOpenAI(foundryOpenAI())(name);
  const start = (script, settingsOf, definition) =>
    hostOnScript(script, () => sdk.fromAiSdk({ model: model(), ...settingsOf() }, { ...DEFINITION, ...definition }));

  test("structured output is the result, and input of a schema is the prompt as JSON", async () => {
    const schema = z.object({ queue: z.string() });
    const { send, prompts } = await start(
      [{ text: '{"queue": "billing"}' }],
      () => ({ output: sdk.Output.object({ schema }) }),
      {
        input: z.object({ ticket: z.string() }),
      },
    );
    expect(JSON.parse((await send('{"ticket": "Twice."}')).text)).toEqual({ queue: "billing" });
    expect(prompts()[0]).toContain('{\\"ticket\\":\\"Twice.\\"}');
  });

  test("a model of prepareStep and a tool of prepareCall are steps too", async () => {
    const pay = payTool({ needsApproval: true });
    const { send, requests } = await start([PAY, PAY, { text: "Paid." }], () => ({
      prepareCall: (call) => ({ ...call, tools: { pay } }),
      prepareStep: () => ({ model: model("other") }),
    }));
    const last = await send("yes", { after: await send("yes", { after: await send("Pay twice.") }) });
    expect([last.text, pay.execute.mock.calls.length]).toEqual(["Paid.", 2]);
    expect(requests.map((request) => request.model)).toEqual(["other", "other", "other"]);
  });

  test("a no holds even if the approval rule would now decide otherwise", async () => {
    const pay = payTool({ needsApproval: vi.fn().mockReturnValueOnce(true).mockReturnValue(false) });
    const { send } = await start([PAY, { text: "Not paid." }], () => ({ tools: { pay } }));
    expect((await send("no", { after: await send("Pay.") })).text).toBe("Not paid.");
    expect(pay.execute).not.toHaveBeenCalled();
  });

  test("a yes holds when a rule asks", async () => {
    const pay = payTool({ needsApproval: ({ amount }) => amount > 1 });
    const { send } = await start([PAY, { text: "Paid." }], () => ({ tools: { pay } }));
    expect((await send("yes", { after: await send("Pay.") })).text).toBe("Paid.");
    expect(pay.execute).toHaveBeenCalledOnce();
  });

  test.runIf(version === 7)("toolApproval asks or decides, and cannot wave a marked tool through", async () => {
    const marked = { _meta: { tool_configuration: { require_approval: "always" } } };
    const tools = { pay: payTool(), never: payTool(), marked: payTool(marked) };
    const statuses = { pay: "user-approval", never: "denied", marked: "approved" };
    const toolCall = Object.keys(tools).map((name) => ({ name, input: { amount: 5 } }));
    const toolApproval = ({ toolCall }) => statuses[toolCall.toolName];
    const { send } = await start([{ toolCall }, { text: "Done." }], () => ({ tools, toolApproval }));
    const first = await send("Pay.");
    const second = await send("no", { after: first });
    expect([first, second].map(({ question }) => question.approval.name)).toEqual(["marked", "pay"]);
    expect((await send("yes", { after: second })).text).toBe("Done.");
    expect(Object.values(tools).map(({ execute }) => execute.mock.calls.length)).toEqual([1, 0, 0]);
  });

  test("a tool that streams gives its last value, and callers do not get a tool's error", async () => {
    const tools = {
      pay: payTool({
        async *execute() {
          yield* ["started", "finished"];
        },
      }),
      fail: payTool({ execute: () => Promise.reject(new Error("password=1")) }),
    };
    const { send } = await start([PAY, { toolCall: { ...PAY.toolCall, name: "fail" } }, { text: "No." }], () => ({
      tools,
    }));
    const reply = await send("Pay.");
    expect(reply.tools.map(({ output }) => output)).toEqual(["finished", { error: "The tool failed." }]);
    expect(reply.wire).not.toContain("password");
  });

  test("stopWhen may end a run at a tool, but a tool with no execute fails it", async () => {
    const tools = { pay: payTool(), client: payTool({ execute: undefined }) };
    const script = [PAY, { toolCall: [PAY.toolCall, { ...PAY.toolCall, name: "client" }] }];
    const { send } = await start(script, () => ({ tools, stopWhen: sdk.hasToolCall("pay") }));
    expect((await send("Pay.")).state).toBe("completed");
    expect((await send("Pay.")).failure.code).toBe("REPLY_INCOMPLETE");
  });

  test("a file of text reaches the model as text, and a later turn still has the files", async () => {
    const { send, prompts } = await start([{ text: "Read." }, { text: "Yes." }], () => ({}), { fileTypes: ["*/*"] });
    const files = [
      { name: "a.csv", type: "text/csv", content: "café,1" },
      { name: "b.png", type: "image/png", content: "pixels" },
    ];
    await send("Still there?", { after: await send("Read this.", { files }) });
    expect(prompts()[1]).toMatch(new RegExp(`a.csv.*café,1.*${btoa("pixels")}.*Still there`));
  });

  test("a file too large to remember is left out of later turns, and the turns before it are kept", async () => {
    const { send, prompts } = await start(Array(3).fill({ text: "Seen." }), () => ({}), { fileTypes: ["*/*"] });
    const files = [{ name: "big.png", type: "image/png", content: "x".repeat(3_500_000) }];
    await send("Three.", { after: await send("Two.", { files, after: await send("One.") }) });
    expect(prompts()[1].length).toBeGreaterThan(3_500_000);
    expect(prompts()[2]).toMatch(/One\..*Two\..*big.png is left out.*Three\./);
  });

  test("the agent never fetches a caller's URL, even for a model that takes no URLs", async () => {
    const inside = await startToolbox();
    const link = `${inside.projectEndpoint}/toolboxes/inside/mcp`;
    const { url, services, prompts } = await start(
      [{ text: "Seen." }],
      () => ({ model: Object.assign(model(), { supportedUrls: {} }) }),
      { fileTypes: ["image/*"] },
    );
    const message = userMessage("", { parts: [{ text: "Look." }, { url: link, mediaType: "image/png" }] });
    await wireClient(url, services.as("ann")).call("SendMessage", { message });
    expect(prompts()[0]).toContain(link);
    expect(inside.requests).toEqual([]);
  });

  test("Chat Completions works as Responses does", async () => {
    const pay = payTool({ needsApproval: true });
    const { send, requests } = await start([PAY, { text: "Paid." }], () => ({
      model: sdk.createOpenAI(foundryOpenAI()).chat("test-model"),
      tools: { pay },
    }));
    expect((await send("yes", { after: await send("Pay.") })).text).toBe("Paid.");
    expect(requests[1].messages.at(-1)).toMatchObject({ role: "tool", content: "paid" });
  });
});

test("wrong arguments are refused at once", () => {
  expect(() => fromAiSdk({}, DEFINITION)).toThrow("such as { model");
  expect(() => fromAiSdk({ model: "a" }, { ...DEFINITION, historyLimit: -1 })).toThrow("historyLimit");
  expect(() => fromAiSdk({ model: "a" }, { ...DEFINITION, showTools: "no" })).toThrow("showTools");
  expect(() => fromAiSdk({ model: "a" }, { name: "shop" })).toThrow("description");
});
