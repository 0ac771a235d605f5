import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { Annotation, Command, interrupt, MemorySaver, START, StateGraph } from "@langchain/langgraph";
import { emptyCheckpoint } from "@langchain/langgraph-checkpoint";
import { StateStoreSaver } from "foundry-agent-host/langgraph";
import { StateStore } from "foundry-agent-host/storage";
import { expect, test } from "vitest";
import { startRequestRunner, startServices } from "../support/services.ts";
import { collect } from "../support/sse.ts";

const State = Annotation.Root({ log: Annotation({ reducer: (all, more) => all.concat(more), default: () => [] }) });
const thread = { configurable: { thread_id: "a thread with a long name ".repeat(20) } };

/** Three tasks finish beside a subgraph that asks twice. */
function build(checkpointer, ran) {
  const work = (name) => () => ran.push(name) && { log: [name] };
  const ask = new StateGraph(State)
    .addNode("twice", () => ({ log: [interrupt("First?"), interrupt("Second?")] }))
    .addEdge(START, "twice")
    .compile();
  const graph = new StateGraph(State).addNode({ a: work("a"), b: work("b"), c: work("c"), ask });
  for (const name of ["a", "b", "c", "ask"]) graph.addEdge(START, name);
  return graph.compile({ checkpointer });
}

test.each(["sync", "async", "exit"])("with %s durability it acts as LangGraph's own saver", async (durability) => {
  async function play(newSaver) {
    const ran = [];
    const states = [];
    for (const input of [{ log: ["start"] }, new Command({ resume: "one" }), new Command({ resume: "two" })]) {
      states.push((await build(newSaver(), ran).invoke(input, { ...thread, durability })).log);
    }
    const history = await collect(build(newSaver(), ran).getStateHistory(thread));
    return { ran, states, history: history.map(({ values, next, metadata }) => [values, next, metadata.step]) };
  }
  const [name, memory] = [randomUUID(), new MemorySaver()];
  const played = await play(() => new StateStoreSaver(name));
  expect(played).toEqual(await play(() => memory));
  expect([played.ran.sort(), played.states[2]]).toEqual([["a", "b", "c"], expect.arrayContaining(["a", "one", "two"])]);
});

test("writes can come before their checkpoint, and only special ones are replaced", async () => {
  const saver = new StateStoreSaver(randomUUID());
  const checkpoint = emptyCheckpoint();
  const place = { configurable: { ...thread.configurable, checkpoint_id: checkpoint.id } };
  const write = (value) =>
    saver.putWrites(place, Object.entries({ result: Uint8Array.of(value), __resume__: value }), "task");
  await Promise.all([write(200), write(201)]);
  expect(await saver.getTuple(thread)).toBeUndefined();
  await saver.put(thread, checkpoint, { step: 0 });
  expect((await saver.getTuple(thread)).pendingWrites).toEqual([
    ["task", "__resume__", 201],
    ["task", "result", Uint8Array.of(200)],
  ]);
});

test("a thread is listed newest first, is its user's own, and can be deleted", async () => {
  const { inRequest } = await startRequestRunner();
  const saver = new StateStoreSaver(randomUUID());
  const as = (user, work) => inRequest({ "x-agent-user-id": user }, work);
  const steps = async (user, options) =>
    (await as(user, () => collect(saver.list(thread, options)))).map(({ metadata }) => metadata.step);
  const saved = [];
  for (const step of [0, 1, 2]) saved.push(await as("ann", () => saver.put(thread, emptyCheckpoint(), { step })));
  await as("bob", () => saver.put(thread, emptyCheckpoint(), { step: 9 }));

  expect(await steps("ann")).toEqual([2, 1, 0]);
  expect(await steps("ann", { before: saved[2], limit: 1 })).toEqual([1]);
  expect(await steps("ann", { filter: { step: 0 } })).toEqual([0]);
  await as("ann", () => saver.deleteThread(thread.configurable.thread_id));
  expect([await steps("ann"), await steps("bob")]).toEqual([[], [9]]);
});

const counter = (checkpointer) =>
  new StateGraph(State)
    .addNode("add", ({ log }) => ({ log: [log.length] }))
    .addEdge(START, "add")
    .compile({ checkpointer });

test.each(["sync", "async", "exit"])(
  "with %s durability a simple turn takes at most 12 requests",
  async (durability) => {
    const services = await startServices();
    const { inRequest } = await startRequestRunner();
    const graph = counter(new StateStoreSaver());
    const turn = () => inRequest(services.as("ann"), () => graph.invoke({ log: ["hi"] }, { ...thread, durability }));
    await turn();
    await turn();
    services.requests.clear();
    expect((await turn()).log).toEqual(["hi", 1, "hi", 3, "hi", 5]);
    console.log(durability, services.requests.count);
    expect(services.requests.count).toBeLessThanOrEqual(12);
  },
);

test("users who write a thread of one name at once stay apart, with states of 3 MB that are deleted whole", async () => {
  const services = await startServices();
  const { inRequest } = await startRequestRunner();
  const saver = new StateStoreSaver("large");
  const as = (user, work) => inRequest(services.as(user), work);
  const texts = { ann: "é€".repeat(600_000), bob: "b" };
  await Promise.all(
    Object.entries(texts).map(([user, text]) => as(user, () => counter(saver).invoke({ log: [text] }, thread))),
  );
  for (const [user, text] of Object.entries(texts)) {
    const { values } = await as(user, () => counter(new StateStoreSaver("large")).getState(thread));
    expect([values.log[0] === text, values.log.length]).toEqual([true, 2]);
  }
  await as("ann", () => saver.deleteThread(thread.configurable.thread_id));
  expect(await as("ann", () => new StateStore("large").listAll())).toEqual([]);
});

test("a paused thread that the example of release 0.1 stored goes on", async () => {
  const name = randomUUID();
  const items = JSON.parse(readFileSync(new URL("langgraph-0.1-thread.json", import.meta.url), "utf8"));
  for (const { key, value, tags } of items) await new StateStore(name).put(key, value, { tags });
  const graph = new StateGraph(State)
    .addNode({ done: () => ({ log: ["ran again"] }), ask: () => ({ log: [interrupt("Why?")] }) })
    .addEdge(START, "done")
    .addEdge(START, "ask")
    .compile({ checkpointer: new StateStoreSaver(name) });
  const config = { configurable: { thread_id: "old" } };
  expect((await graph.invoke(new Command({ resume: "because" }), config)).log).toEqual(["start", "because", "done"]);
  expect(await collect(graph.getStateHistory(config))).toHaveLength(3);
});
