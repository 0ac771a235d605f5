// What is particular to LangGraph. The rest is in the table.
import { setTimeout as sleep } from "node:timers/promises";
import { AIMessage, ToolMessage } from "@langchain/core/messages";
import { fakeModel } from "@langchain/core/testing";
import { tool } from "@langchain/core/tools";
import {
  Annotation,
  Command,
  DeltaChannel,
  getCurrentTaskInput,
  interrupt,
  MemorySaver,
  MessagesAnnotation,
  START,
  StateGraph,
} from "@langchain/langgraph";
import { createReactAgent, ToolNode } from "@langchain/langgraph/prebuilt";
import { runAgent } from "foundry-agent-host";
import { a2a } from "foundry-agent-host/a2a";
import { scriptedModel } from "foundry-agent-host/emulator";
import { invocations } from "foundry-agent-host/invocations";
import { fromLangGraph, StateStoreSaver } from "foundry-agent-host/langgraph";
import { responses } from "foundry-agent-host/responses";
import { createAgent, humanInTheLoopMiddleware, toolStrategy } from "langchain";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { callers } from "../agent/callers.ts";
import { deferred } from "../support/deferred.ts";
import { startHost } from "../support/host.ts";
import { startServices } from "../support/services.ts";
import { connectToolbox, startToolbox } from "../support/toolbox.ts";
import { callerOf, PROTOCOLS } from "./callers.ts";
import { chatModel, toolboxTools, toolOf } from "./langchain.mjs";
import { toolsFor } from "./tools.mjs";

const DEFINITION = { name: "shop", description: "A test." };
const say = (text) => ({ messages: [new AIMessage(text)] });
const call = (name, order) => ({ name, input: { order } });
const sum = () => Annotation({ reducer: (a, b) => a + b, default: () => 100 });

/** The nodes run one after the other. */
function chain(nodes, fields = {}, options = {}) {
  const State = Annotation.Root({ ...MessagesAnnotation.spec, ...fields });
  return new StateGraph(State).addSequence(nodes).addEdge(START, Object.keys(nodes)[0]).compile(options);
}

async function host(graph, definition) {
  const agent = fromLangGraph(graph, { ...DEFINITION, ...definition });
  return startHost({ protocols: [a2a, invocations, responses].map((make) => make({ agent })) });
}

/** Runs a graph with no server, for a model that gives `script`. */
async function withModel(script, graphOf, definition) {
  const models = scriptedModel(script);
  const services = await startServices({ models });
  const ran = [];
  const { url } = await host(graphOf(toolsFor((call) => ran.push(call)).map(toolOf)), definition);
  return { send: callerOf("responses", url, services.as("ann")), requests: models.requests, ran };
}

test("a simple hosted turn takes at most 12 storage requests on each protocol", async () => {
  const services = await startServices();
  const { url } = await host(chain({ answer: ({ messages }) => say(`${messages.length}`) }));
  const counts = {};
  for (const name of ["invocations", "responses", "conversation", "a2a"]) {
    const headers = services.as("ann");
    // The first turn of all also creates the stores.
    await callers[name](url, "Hello.", { headers });
    let after;
    for (let turn = 1; turn <= 7; turn++) {
      services.requests.clear();
      after = await callers[name](url, "Hello.", { after, headers });
      counts[`${name} ${turn}`] = services.requests.count;
    }
    expect(after.outcome.text).toBe(name === "invocations" ? "1" : "13");
  }
  expect(Object.entries(counts).filter(([, count]) => count > 12)).toEqual([]);
});

describe.each(["local", "hosted"])("%s", (place) => {
  test.each(["responses", "conversation"])("a delete on %s takes a run's messages from the state", async (way) => {
    const headers = place === "hosted" ? (await startServices()).as("ann") : {};
    function answer({ messages, turns }) {
      const said = messages.filter(({ type }) => type === "human").map(({ text }) => text);
      return { ...say(said.at(-1) === "Ask." ? interrupt("Word?") : `${said} ${messages.length} ${turns}`), turns: 1 };
    }
    const { url } = await host(chain({ answer }, { turns: sum() }));
    const replies = [];
    const send = async (text) => replies.push(await callers[way](url, text, { after: replies.at(-1), headers }));
    for (const text of ["A", "Secret.", "Ask.", "Hush.", "B"]) await send(text);
    for (const { raw } of [replies[1], replies[3]])
      await fetch(`${url}/responses/${raw.id}`, { method: "DELETE", headers });
    await send("C");
    expect(replies.at(-1).outcome.text).toBe("A,B,C 5 104");
  });
});

describe.each(PROTOCOLS)("on %s", (protocol) => {
  test("a state of 3 MB lasts over a question and into the next turn, and is its caller's own", async () => {
    const services = await startServices();
    const big = "é€".repeat(600_000);
    const fill = ({ notes }) => ({ notes: notes ?? big });
    const ask = ({ notes, turns }) => ({ ...say(`${interrupt("Colour?")} ${notes === big} ${turns}`), turns: 1 });
    const { url } = await host(chain({ fill, ask }, { notes: Annotation(), turns: sum() }));
    const [ann, bob] = ["ann", "bob"].map((user) => callerOf(protocol, url, services.as(user)));
    const asked = await ann("Start.");
    expect(asked.question.text).toBe("Colour?");
    const first = await ann("red", { after: asked });
    expect(first.text).toBe("red true 100");
    if (protocol === "invocations") return;
    expect((await ann("blue", { after: await ann("Again.", { after: first }) })).text).toBe("blue true 101");
    const after = protocol === "a2a" ? first : undefined;
    expect((await bob("green", { after: await bob("Mine.", { after }) })).text).toBe("green true 100");
  });

  test.skipIf(protocol === "invocations")("a state of 3 MB lasts into the next turn without a question", async () => {
    const services = await startServices();
    const fill = ({ notes = "" }) => ({ notes: notes || "x".repeat(3_000_000), ...say(`${notes.length}`) });
    const send = callerOf(protocol, (await host(chain({ fill }, { notes: Annotation() }))).url, services.as("ann"));
    expect((await send("Again.", { after: await send("Start.") })).text).toBe("3000000");
  });

  test.skipIf(protocol === "invocations")("a failed turn leaves nothing for the next", async () => {
    const services = await startServices();
    function answer({ messages, turns }) {
      if (messages.at(-1).text === "Fail.") throw new Error("It failed.");
      return say(`${messages.map(({ text }) => text)} ${turns}`);
    }
    const { url } = await host(chain({ count: () => ({ turns: 1 }), answer }, { turns: sum() }));
    const send = callerOf(protocol, url, services.as("ann"));
    const failed = await send("Fail.", { after: await send("A") });
    expect(failed.state).toBe("failed");
    expect((await send("B", { after: failed })).text).toBe("A,A 101,B 102");
  });
});

describe.each([
  ["StateStoreSaver", () => new StateStoreSaver()],
  ["MemorySaver", () => new MemorySaver()],
  ["no checkpointer", () => undefined],
])("a graph with %s", (kind, make) => {
  test.runIf(make())("a simple turn of a session takes at most 12 storage requests", async () => {
    const services = await startServices();
    const { url } = await host(chain({ answer: () => say("Hi.") }, {}, { checkpointer: make() }));
    const send = (after) => callers.invocations(url, "Hello.", { after, headers: services.as("ann") });
    const after = await send(await send(await send()));
    services.requests.clear();
    await send(after);
    expect(services.requests.count).toBeLessThanOrEqual(12);
  });

  test.each(PROTOCOLS)("on %s keeps a caller's state from turn to turn, if it can", async (protocol) => {
    const services = await startServices();
    const inner = chain({ count: () => ({ visits: 1 }) }, { visits: sum() }, { checkpointer: true });
    async function answer({ messages }) {
      const { visits } = await inner.invoke({ messages: [] });
      if (messages.at(-1).text === "Fail.") throw new Error("It failed.");
      return say(`${messages.at(-1).text === "Ask." ? interrupt("Sure?") : "-"} ${messages.length} ${visits}`);
    }
    const { url } = await host(chain({ answer }, {}, { checkpointer: make() }));
    const [ann, bob] = ["ann", "bob"].map((user) => callerOf(protocol, url, services.as(user)));
    const first = await ann("One.");
    const second = await ann("Two.", { after: await ann("Fail.", { after: first }) });
    const forgets = protocol === "invocations" && kind === "no checkpointer";
    expect(second.text).toBe(forgets ? "- 1 101" : "- 3 102");
    const third = await ann("yes", { after: await ann("Ask.", { after: second }) });
    expect(third.text).toMatch(forgets ? "yes 1" : "yes 5");
    expect((await bob("Mine.", { after: protocol === "responses" ? undefined : first })).text).toBe("- 1 101");
  });
});

test("a LangGraph that lacks the parts which the adapter needs is refused before any node runs", async () => {
  const ran = [];
  const graph = chain({ pay: () => ran.push("pay") && {} });
  const invoke = (input, config) => graph.invoke(input, { ...config, configurable: {}, durability: undefined });
  await expect(runAgent(fromLangGraph({ invoke }, DEFINITION), "Hi")).rejects.toThrow("lacks __pregel_checkpointer");
  expect(ran).toEqual([]);
  const tools = Object.assign(new ToolNode([]), { runTool: undefined });
  expect(() => fromLangGraph(chain({ tools }), DEFINITION)).toThrow("lacks ToolNode.runTool");
  expect(() => fromLangGraph(chain({ pay() {} }, {}, { checkpointer: false }), DEFINITION)).toThrow("true or false");
});

test("a DeltaChannel and a subgraph with a checkpointer of its own last from turn to turn", async () => {
  const inner = chain(
    { count: ({ visits }) => ({ visits: 1, ...say(`${visits}`) }) },
    { visits: sum() },
    { checkpointer: true },
  );
  const log = new DeltaChannel((all, writes) => [...all, ...writes.flat()]);
  const visit = async ({ log }) => ({ log: ["x"], ...say(`${log} ${(await inner.invoke({ messages: [] })).visits}`) });
  const send = callerOf("responses", (await host(chain({ visit }, { log }))).url);
  expect((await send("3", { after: await send("2", { after: await send("1") }) })).text).toBe("x,x 103");
});

test("plain values, schemas and parallel interrupts are asked one at a time, and no finished node runs again", async () => {
  const ran = [];
  const responseSchema = z.object({ seats: z.number() });
  const inner = chain({
    twice: () => say(`${interrupt({ pick: 1 })} ${interrupt("Seats?", { responseSchema }).seats}`),
  });
  const graph = new StateGraph(MessagesAnnotation)
    .addNode({
      a: () => ran.push("a") && {},
      b: () => say(`${interrupt("Go?", { responseSchema: z.boolean() })}`),
      inner,
    })
    .addNode("end", ({ messages }) => say(messages.map(({ text }) => text).join("|")));
  for (const name of ["a", "b", "inner"]) graph.addEdge(START, name);
  const agent = fromLangGraph(graph.addEdge(["a", "b", "inner"], "end").compile(), DEFINITION);
  expect((await runAgent(agent, "Hi", { answers: ["false"] })).question).toBe('{"pick":1}');
  expect((await runAgent(agent, "Hi", { answers: ["false", "x", { seats: "2" }] })).question).toMatch(
    /^Seats\?.*number/s,
  );
  ran.length = 0;
  expect(await runAgent(agent, "Hi", { answers: ["false", "x", "many", { seats: 2 }] })).toBe("Hi|false|x 2");
  expect(ran).toEqual(["a"]);
});

test("after a crash at any step, each node has run once and each answer goes to its own question", async () => {
  for (let step = 0; step < 6; step++) {
    const ran = [];
    const work = (name) => () => ran.push(name) && {};
    const ask = () => say(`${interrupt("First?")} ${interrupt("Second?")}`);
    const agent = fromLangGraph(chain({ a: work("a"), ask, b: work("b"), c: work("c") }), {
      ...DEFINITION,
      durable: true,
    });
    expect(await runAgent(agent, "Hi", { answers: ["1", "2"], crashAfter: `checkpoint ${step}` })).toBe("1 2");
    expect(ran).toEqual(["a", "b", "c"]);
  }
});

test.each([[[]], [["checkpoint 0"]]])("a breakpoint is an approval, with crashes after %j", async (crashAfter) => {
  const ran = [];
  const graph = chain(
    { plan: () => ({}), pay: () => ran.push("pay") && say("Paid.") },
    {},
    { interruptBefore: ["pay"] },
  );
  const run = (...answers) =>
    runAgent(fromLangGraph(graph, { ...DEFINITION, durable: true }), "Hi", { answers, crashAfter });
  expect((await run()).question).toContain("call pay");
  await expect(run(false)).rejects.toMatchObject({ errorCode: "NOT_APPROVED" });
  expect([ran.length, await run(true), ran]).toEqual([0, "Paid.", ["pay"]]);
});

test("the middleware's per_call mode asks for approval", async () => {
  const middleware = [humanInTheLoopMiddleware({ interruptOn: { refund: true }, interruptMode: "per_call" })];
  const script = [{ toolCall: [call("refund", "1"), call("refund", "2")] }, { text: "Done." }];
  const { send, ran } = await withModel(script, (tools) => createAgent({ model: chatModel(), tools, middleware }));
  const last = await send("yes", { after: await send("no", { after: await send("Refund.") }) });
  expect([last.text, ran]).toEqual(["Done.", ["refund 2"]]);
});

test("parallel tools in one node read the state, and their commands last over a question", async () => {
  const schema = z.object({ order: z.string() });
  function note(_, { toolCallId }) {
    const message = new ToolMessage({
      content: `Saw ${getCurrentTaskInput().messages[0].text}`,
      tool_call_id: toolCallId,
    });
    return new Command({ update: { messages: [message] } });
  }
  const tools = [tool(note, { name: "note", schema }), tool(() => interrupt("Why?"), { name: "ask", schema })];
  const script = [{ toolCall: [call("note", "1"), call("ask", "2")] }, { text: "Done." }];
  const { send, requests } = await withModel(script, () => createReactAgent({ llm: chatModel(), tools }));
  const asked = await send("Hello");
  expect(asked.tools).toContainEqual(expect.objectContaining({ name: "note", output: "Saw Hello" }));
  expect((await send("Because.", { after: asked })).text).toBe("Done.");
  expect(JSON.stringify(requests[1])).toMatch(/Saw Hello.*Because\./);
});

test("a model inside a tool, or tagged nostream, is paid for but not heard", async () => {
  const script = [{ text: "secret" }, { toolCall: call("helper", "1") }, { text: "secret" }, { text: "Done." }];
  const { send } = await withModel(script, () => {
    const inner = createAgent({ model: chatModel() });
    const consult = async () => (await inner.invoke({ messages: ["Hi"] })) && "ok";
    const helper = tool(consult, { name: "helper", schema: z.object({ order: z.string() }) });
    const route = async () => (await chatModel().invoke("Route.", { tags: ["nostream"] })) && {};
    return chain({ route, agent: createAgent({ model: chatModel(), tools: [helper] }).graph });
  });
  const reply = await send("Hello");
  expect([reply.text, reply.usage.outputTokens]).toEqual(["Done.", 2 + 4 + 2 + 2]);
  expect(reply.wire).not.toContain("secret");
});

test("a structured response is the result", async () => {
  const output = z.object({ order: z.string() }).meta({ title: "answer" });
  const graphOf = () => createAgent({ model: chatModel(), responseFormat: toolStrategy(output) });
  const { send } = await withModel([{ toolCall: call("answer", "7") }], graphOf, { output });
  expect(JSON.parse((await send("Which?")).text)).toEqual({ order: "7" });
});

test("a marked toolbox tool is held back even when a node calls it by itself", async () => {
  const services = await startServices();
  const toolbox = await startToolbox({ services });
  async function refund() {
    const tools = await toolboxTools("tools");
    return say(await tools.find(({ name }) => name.endsWith("refund")).invoke({ order: "7" }));
  }
  const send = callerOf("responses", (await host(chain({ refund }))).url, services.as("ann"));
  const asked = await send("Refund.");
  expect([asked.question.approval, toolbox.calls]).toMatchObject([call("shop___refund", "7"), []]);
  expect((await send("yes", { after: asked })).text).toBe("Order 7 is refunded.");
});

test.each(["throws", "catches"])("a node that %s a consent error pauses only after the one beside it", async (what) => {
  const services = await startServices();
  const toolbox = await startToolbox({ services });
  const [ran, refused] = [[], deferred()];
  async function find() {
    const found = (await connectToolbox()).callTool({ name: "shop___lookup", arguments: { order: "7" } });
    const { content } = await (what === "throws" ? found : found.catch(() => ({}))).finally(refused.resolve);
    return say(content?.[0].text ?? "Not found.");
  }
  const pay = () => refused.promise.then(() => sleep(50)).then(() => ran.push("pay") && {});
  const graph = new StateGraph(MessagesAnnotation).addNode({ pay, find }).addEdge(START, "pay").addEdge(START, "find");
  const send = callerOf("responses", (await host(graph.compile())).url, services.as("ann"));
  toolbox.refuse("tools/call");
  const again = await send("ok", { after: await send("Go.") });
  expect(again.question.consent).toBeDefined();
  toolbox.consent();
  expect([(await send("ok", { after: again })).text, ran]).toEqual(["Order 7 is shipped.", ["pay"]]);
});

test("a catch around a subgraph, and a question after it, do not undo the pause for consent", async () => {
  const services = await startServices();
  const toolbox = await startToolbox({ services });
  const find = async () =>
    say(
      (await (await connectToolbox()).callTool({ name: "shop___lookup", arguments: { order: "7" } })).content[0].text,
    );
  const outer = (state) =>
    chain({ find })
      .invoke(state)
      .catch(() => say(interrupt("Go on without it?")));
  const send = callerOf("responses", (await host(chain({ outer }))).url, services.as("ann"));
  toolbox.refuse("tools/call");
  const paused = await send("Go.");
  expect(paused.question.consent).toBeDefined();
  toolbox.consent();
  expect((await send("ok", { after: paused })).text).toBe("Order 7 is shipped.");
});

test("a cut-off reply that was not heard, and has waited for an answer, still fails the turn", async () => {
  const reply = new AIMessage({ content: "The first", response_metadata: { finish_reason: "length" } });
  const model = fakeModel().respond(reply);
  const write = async () => ({ messages: [await model.invoke("Write.", { tags: ["nostream"] })] });
  const agent = fromLangGraph(chain({ write, check: () => interrupt("Send it?") && {} }), DEFINITION);
  await expect(runAgent(agent, "Hi", { answers: ["yes"] })).rejects.toMatchObject({ errorCode: "REPLY_INCOMPLETE" });
});

/** Answers with what its user has said so far, and asks at "Ask.". */
function recite({ messages }) {
  const said = messages.filter(({ type }) => type === "human").map(({ text }) => text);
  return say(said.at(-1) === "Ask." ? interrupt("Word?") : said.join());
}

test("a task that waited beside another is in the state once", async () => {
  const send = callerOf("a2a", (await host(chain({ recite }))).url);
  const first = await send("A");
  const paused = await send("Ask.", { after: first });
  await send("B", { after: first });
  await send("Yes.", { after: paused });
  expect((await send("C", { after: first })).text).toBe("A,B,Ask.,C");
});

test("old turns do not come back after many deletes, and one that came in as text can be deleted", async () => {
  const { url } = await host(chain({ recite }), { historyLimit: 4 });
  const send = (text) => callers.conversation(url, text, { after: { conversationId: "long" } });
  const remove = ({ raw }) => fetch(`${url}/responses/${raw.id}`, { method: "DELETE" });
  const replies = [];
  for (let turn = 0; turn < 63; turn++) replies.push(await send(`${turn}`));
  await Promise.all(replies.slice(10, -1).map(remove));
  expect((await send("A")).outcome.text).toBe("62,A");
  const asked = await send("Ask.");
  await remove(await send("Yes."));
  expect((await send("B")).outcome.text).toBe("62,A,Ask.,B");
  await remove(asked);
  expect((await send("C")).outcome.text).toBe("B,C");
});

test("a task that waits for an answer takes no state from the context's next one", async () => {
  const answer = ({ messages, turns }) => ({
    ...say(messages.at(-1).text === "Ask." ? interrupt("Word?") : `${turns}`),
    turns: 1,
  });
  const send = callerOf("a2a", (await host(chain({ answer }, { turns: sum() }))).url);
  const first = await send("One.");
  await send("Ask.", { after: first });
  expect((await send("Two.", { after: first })).text).toBe("101");
});

test("a graph that passes its recursion limit fails with REPLY_INCOMPLETE", async () => {
  const graph = new StateGraph(MessagesAnnotation)
    .addNode("loop", () => ({}))
    .addEdge(START, "loop")
    .addEdge("loop", "loop");
  await expect(runAgent(fromLangGraph(graph.compile(), DEFINITION), "Hi")).rejects.toMatchObject({
    errorCode: "REPLY_INCOMPLETE",
  });
});

test("a graph that is not compiled is refused with advice", () => {
  expect(() => fromLangGraph(new StateGraph(MessagesAnnotation), DEFINITION)).toThrow("compile()");
});

test("after a crash between the parallel calls of one node, only the unfinished call runs again", async () => {
  const ran = [];
  function work({ order }) {
    ran.push(order);
    return ran.length === 2 ? new Promise(() => {}) : `Did ${order}.`;
  }
  const tools = new ToolNode([tool(work, { name: "work", schema: z.object({ order: z.string() }) })]);
  const tool_calls = ["fast", "slow"].map((order) => ({ id: order, name: "work", args: { order } }));
  const plan = () => ({ messages: [new AIMessage({ content: "", tool_calls })] });
  const end = ({ messages }) => say(`${messages.slice(-2).map(({ text }) => text)}`);
  const agent = fromLangGraph(chain({ plan, tools, end }), { ...DEFINITION, durable: true });
  expect(await runAgent(agent, "Hi", { crashAfter: "checkpoint 1" })).toBe("Did fast.,Did slow.");
  expect(ran).toEqual(["fast", "slow", "slow"]);
});
