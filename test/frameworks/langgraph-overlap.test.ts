// Turns of one conversation that overlap. Each message is the JSON of what the graph's node writes.
import { setTimeout as sleep } from "node:timers/promises";
import { AIMessage } from "@langchain/core/messages";
import { FakeListChatModel } from "@langchain/core/utils/testing";
import {
  Annotation,
  DeltaChannel,
  interrupt,
  MemorySaver,
  MessagesAnnotation,
  ReducedValue,
  START,
  StateGraph,
  StateSchema,
} from "@langchain/langgraph";
import fc from "fast-check";
import { a2a } from "foundry-agent-host/a2a";
import { invocations } from "foundry-agent-host/invocations";
import { fromLangGraph, StateStoreSaver } from "foundry-agent-host/langgraph";
import { responses } from "foundry-agent-host/responses";
import { createAgent, createMiddleware } from "langchain";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { callers } from "../agent/callers.ts";
import { deferred } from "../support/deferred.ts";
import { startHost } from "../support/host.ts";
import { startServices } from "../support/services.ts";
import { DEFINITION } from "./hosting.ts";

const reduced = (reducer, start) => Annotation({ reducer, default: () => structuredClone(start) });
const joined = (a, b) => ({ ...a, ...b });
const State = Annotation.Root({
  ...MessagesAnnotation.spec,
  sum: reduced((a, b) => a + b, 0),
  list: reduced((a, b) => a.push(...b) >= 0 && a, []),
  most: reduced((a, b) => Math.max(a, b), 0),
  stock: reduced((a, b) => Math.max(0, a + b), 0),
  keys: reduced(joined, {}),
  log: new DeltaChannel((all, writes) => [...all, ...writes.flat()]),
  x: Annotation(),
  y: Annotation(),
});
const graphOf = (node, checkpointer) =>
  new StateGraph(State).addNode("work", node).addEdge(START, "work").compile({ checkpointer });

async function start(way, makeGraph) {
  const gates = new Map();
  let state;
  async function node(given) {
    state = given;
    const { text } = given.messages.findLast(({ type }) => type === "human");
    gates.get(text)?.began.resolve();
    await gates.get(text)?.ends.promise;
    const { ask, note: _, ...writes } = JSON.parse(text);
    if (ask) interrupt("Sure?");
    return { ...writes, messages: [new AIMessage("Done.")] };
  }
  const headers = (await startServices()).as("ann");
  const agent = fromLangGraph(makeGraph(node), DEFINITION);
  const { url } = await startHost({ protocols: [a2a, invocations, responses].map((make) => make({ agent })) });
  const say = (text, after = { conversationId: "c", outcome: {} }) => callers[way](url, text, { after, headers });
  async function send(writes) {
    const reply = await say(JSON.stringify(writes));
    expect(reply.outcome.envelope).toBeUndefined();
    return reply;
  }
  /** Gives a function that lets the turn end. */
  async function begin(writes) {
    const gate = { began: deferred(), ends: deferred() };
    gates.set(JSON.stringify(writes), gate);
    const reply = send(writes);
    await gate.began.promise;
    return () => gate.ends.resolve() ?? reply;
  }
  /** The state that the next turn gets. The one after it must get the same. */
  async function read() {
    const [{ messages, ...first }, { messages: _, ...second }] = [(await send({})) && state, (await send({})) && state];
    expect(second).toEqual(first);
    return { ...first, said: messages.filter(({ type }) => type === "human").map(({ text }) => JSON.parse(text)) };
  }
  return {
    say,
    send,
    begin,
    read,
    remove: ({ raw }) => fetch(`${url}/responses/${raw.id}`, { method: "DELETE", headers }),
  };
}

describe.each([
  ["a2a", undefined],
  ["conversation", undefined],
  ["invocations", MemorySaver],
  ["invocations", StateStoreSaver],
])("on %s", (way, Saver) => {
  const plain = (node) => graphOf(node, Saver && new Saver());

  test.each(["first", "last"])("each adds to the state, if the first to begin ends %s", async (order) => {
    const { send, begin, read } = await start(way, plain);
    await send({ stock: 10, x: "old", y: "old", list: [0], log: [0] });
    const ends = [
      await begin({ stock: -3, sum: -1, list: [1], log: [1], most: 7, x: "a", y: "a" }),
      await begin({ sum: 5, list: [2], log: [2], most: 5, x: "old", y: "b" }),
      await begin({ stock: -4, sum: 1, list: [3], log: [3], most: 6, x: "old", y: "c" }),
    ];
    for (const end of order === "first" ? ends : ends.toReversed()) await end();
    const { said, list, log, ...rest } = await read();
    // A session has no order but that in which its turns end.
    expect(rest).toEqual({ stock: 3, sum: 5, most: 7, keys: {}, x: "a", y: Saver && order === "last" ? "a" : "c" });
    expect([said.length, list.toSorted(), log.toSorted()]).toEqual([5, [0, 1, 2, 3], [0, 1, 2, 3]]);
  });

  test("of two writes to one key of an object, the later turn's stands", async () => {
    const { send, begin, read } = await start(way, plain);
    await send({ keys: { old: 0 } });
    const ends = [await begin({ keys: { both: 1, a: 1 } }), await begin({ keys: { both: 2, b: 2 } })];
    for (const end of ends) await end();
    expect((await read()).keys).toEqual({ old: 0, both: 2, a: 1, b: 2 });
  });

  test.each([
    ["a subgraph", (node) => plain(graphOf(node))],
    [
      "middleware",
      (node) => {
        const keys = new ReducedValue(z.record(z.string(), z.number()).default({}), { reducer: joined });
        const beforeAgent = async (state) => ({ ...(await node(state)), messages: [] });
        const middleware = [createMiddleware({ name: "work", stateSchema: new StateSchema({ keys }), beforeAgent })];
        return createAgent({
          model: new FakeListChatModel({ responses: ["Done."] }),
          middleware,
          checkpointer: Saver && new Saver(),
        });
      },
    ],
  ])("what %s writes back as it was undoes nothing", async (_, makeGraph) => {
    const { send, begin, read } = await start(way, makeGraph);
    await send({ keys: { a: 0, b: 0 } });
    for (const end of [await begin({ keys: { a: 1 } }), await begin({ keys: { b: 1 } })]) await end();
    expect((await read()).keys).toEqual({ a: 1, b: 1 });
  });

  test.skipIf(Saver === StateStoreSaver)("a turn counts however many others have overtaken it", async () => {
    const { say, send, begin, read } = await start(way, plain);
    const asked = way === "a2a" && (await send({ sum: 1000, ask: true }));
    const end = await begin({ sum: 100 });
    // Past how far a run looks back, and on one protocol past the ids that a state keeps.
    const others = way === "conversation" ? 65 : 22;
    for (let note = 0; note < others; note++) await send({ sum: 1, note });
    await end();
    if (asked) await say("yes", asked);
    expect((await read()).sum).toBe((asked ? 1100 : 100) + others);
  });
});

test("a session's turn counts although its write lands after those of two later ones", async () => {
  const [sent, lands] = [deferred(), deferred()];
  class Slow extends MemorySaver {
    async put(config, checkpoint, ...rest) {
      if (checkpoint.channel_values.sum === 100) await (sent.resolve() ?? lands.promise);
      return super.put(config, checkpoint, ...rest);
    }
  }
  const { send, read } = await start("invocations", (node) => graphOf(node, new Slow()));
  const slow = send({ sum: 100 });
  await sent.promise;
  for (const note of [1, 2]) await send({ sum: 1, note });
  lands.resolve();
  await slow;
  expect((await read()).sum).toBe(102);
});

test.each([1, 2, 3])("a session loses no turn on a checkpointer with uneven delays (seed %i)", async (seed) => {
  const delays = fc.sample(fc.nat(8), { seed, numRuns: 101 });
  let calls = 0;
  const delay = () => sleep(delays[calls++ % delays.length]);
  class Distant extends MemorySaver {
    put = (...given) =>
      delay()
        .then(() => super.put(...given))
        .finally(delay);
    getTuple = (config) =>
      delay()
        .then(() => super.getTuple(config))
        .finally(delay);
  }
  const { send, read } = await start("invocations", (node) => graphOf(node, new Distant()));
  async function talk(caller) {
    for (let turn = 0; turn < 5; turn++) await send({ sum: 1, note: [caller, turn] });
  }
  await Promise.all([1, 2, 3, 4].map(talk));
  expect((await read()).sum).toBe(20);
});

test("a deleted response does not come back through the subgraph of a turn that overlapped", async () => {
  const { send, begin, read, remove } = await start("conversation", (node) => graphOf(graphOf(node, true)));
  const secret = await send({ note: "secret" });
  const end = await begin({ note: "slow" });
  await remove(secret);
  await send({ note: "quick" });
  await end();
  expect((await read()).said).not.toContainEqual({ note: "secret" });
});
