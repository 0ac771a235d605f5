// However an adapter's agent reaches a toolbox's tool that needs approval, only a yes to that input lets it through.
import { readdirSync } from "node:fs";
import { fromLangGraph } from "foundry-agent-host/langgraph";
import { createAgent, humanInTheLoopMiddleware } from "langchain";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { connectToolbox, startToolbox, tool } from "../support/toolbox.js";
import { DEFINITION, hostOnScript } from "./hosting.js";
import { chatModel, toolboxTools } from "./langchain.mjs";

const calls = (name, order = "1") => ({ toolCall: { name, input: { order } } });

/** Says yes to every question, and gives the orders that were refunded. */
async function play(script, make, tools) {
  let toolbox;
  const { send } = await hostOnScript([...script, { text: "Done." }], async (services) => {
    toolbox = await startToolbox({ services, tools });
    return make();
  });
  let questions = 0;
  let reply = await send("Refund it.");
  for (; reply.question; questions++) reply = await send("yes", { after: reply });
  expect(reply.text).toBe("Done.");
  return { questions, refunded: toolbox.calls.map(({ input }) => input.order) };
}

for (const file of readdirSync(new URL("fixtures/", import.meta.url))) {
  const { makeAgent, isSupported = true } = await import(new URL(`fixtures/${file}`, import.meta.url).href);

  /** Its client never lists the toolbox's tools. */
  const wrapper = (name, needsApproval, ordersOf = (order) => [order]) => ({
    name,
    description: "Pays back.",
    schema: z.object({ order: z.string() }),
    needsApproval,
    async execute({ order }) {
      const client = await connectToolbox();
      for (const each of ordersOf(order))
        await client.callTool({ name: "shop___refund", arguments: { order: each, shop: "north" } });
      return "Paid.";
    },
  });
  const withTools = (script, ...tools) => play(script, () => makeAgent({ tools, definition: DEFINITION }));

  describe.runIf(isSupported)(`${file}: a tool that calls a marked tool`, () => {
    test.each([
      ["is refused without a yes", wrapper("pay", false), []],
      ["gets one call for a yes", wrapper("pay", true, (order) => [order, order]), ["1"]],
      ["is refused another input", wrapper("pay", true, () => ["2"]), []],
    ])("%s", async (_, wrapped, refunded) => {
      expect((await withTools([calls("pay")], wrapped)).refunded).toEqual(refunded);
    });

    test("cannot use a yes that an earlier turn has used", async () => {
      const tools = [wrapper("shop___refund", true), wrapper("wait", true, () => []), wrapper("pay", false)];
      const { refunded } = await withTools([calls("shop___refund"), calls("wait"), calls("pay")], ...tools);
      expect(refunded).toEqual(["1"]);
    });
  });

  test.runIf(isSupported)(`${file}: tool search's call_tool needs a yes, as it can call a marked tool`, async () => {
    const make = () => makeAgent({ tools: [], toolbox: "searched", definition: DEFINITION });
    const played = await play([calls("call_tool")], make, [tool("call_tool", "Calls a tool that was found.")]);
    expect(played).toEqual({ questions: 1, refunded: ["1"] });
  });
}

test.each([
  ["give_back", false, { questions: 0, refunded: [] }],
  ["give_back", true, { questions: 1, refunded: ["1"] }],
  ["shop___refund", true, { questions: 1, refunded: ["1"] }],
])("LangGraph: the tool named %s, with middleware that asks: %s", async (name, asks, outcome) => {
  async function graph() {
    const refund = (await toolboxTools("shop")).find((tool) => tool.name.endsWith("refund"));
    const middleware = [humanInTheLoopMiddleware({ interruptOn: { [name]: asks } })];
    return createAgent({ model: chatModel(), tools: [Object.assign(refund, { name })], middleware });
  }
  expect(await play([calls(name)], () => fromLangGraph(graph, DEFINITION))).toEqual(outcome);
});
