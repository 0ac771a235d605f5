// Callers and a failing store in every order that a seed can find.
import { setImmediate, setTimeout as sleep } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import fc from "fast-check";
import { getRequestContext } from "foundry-agent-host";
import { a2a } from "foundry-agent-host/a2a";
import { expect, test } from "vitest";
import { ObservedStore, scripted, stateOf, streamedText, testCard, textOf, wireClient } from "../support/a2a.js";
import { startHost } from "../support/host.js";

setFlagsFromString("--expose-gc");
const collectGarbage = runInNewContext("gc");
const TERMINAL = ["COMPLETED", "FAILED", "CANCELED"];

const user = fc.constantFrom("ada", "bob");
const work = fc.record({ chunks: fc.nat(6), end: fc.constantFrom("COMPLETED", "INPUT_REQUIRED", "throw") });
const action = fc.oneof(
  fc.record({ do: fc.constantFrom("send", "start", "stream", "answer", "answer"), user, work, pick: fc.nat() }),
  fc.record({ do: fc.constantFrom("subscribe", "cancel", "get"), user, pick: fc.nat() }),
  fc.record({ do: fc.constantFrom("disconnect", "wait", "failSave", "loseReply"), pick: fc.nat() }),
);

/** Counts on from the chunks that the task has, so the text of any whole task is 0,1,2,... */
async function count({ text, request, task, chunk, status }) {
  const { chunks, end } = JSON.parse(text);
  const { signal, userId } = getRequestContext();
  const first = request.task?.artifacts[0]?.parts.length ?? 0;
  task("WORKING", { metadata: { owner: userId } });
  for (let index = first; index < first + chunks; index++) {
    chunk(`${index},`);
    await (index % 2 ? setImmediate() : sleep(2, undefined, { signal }));
  }
  if (end === "throw") throw new Error("planned");
  status(end);
}

// Every run and subscription holds its call's context, so one that is left behind keeps it alive.
const contexts = [];

async function play(actions) {
  const taskStore = new ObservedStore();
  const faults = { failSave: 0, loseReply: 0 };
  const failIf = (name) => faults[name] > 0 && faults[name]-- && Promise.reject(new Error(name));
  taskStore.beforeSave = () => setImmediate().then(() => failIf("failSave"));
  taskStore.afterSave = () => failIf("loseReply");
  const load = taskStore.load.bind(taskStore);
  taskStore.load = (id, context) => [contexts.push(new WeakRef(context)), load(id, context)][1];
  const executor = scripted((agent) => [contexts.push(new WeakRef(agent.request.context)), count(agent)][1]);
  let runs;
  const probe = { name: "probe", mount: (host) => [({ runs } = host), { routes: [] }][1] };
  const { url } = await startHost({ protocols: [a2a({ card: testCard(), executor, taskStore }), probe] });
  const client = wireClient(url);

  const owners = new Map();
  const ends = new Map();
  const openStreams = [];
  function observe(user, task) {
    if (task.error) return expect([-32001, -32002, -32004]).toContain(task.error.code);
    expect(task.metadata.owner).toBe(user);
    owners.set(task.id, user);
    const text = textOf(task);
    expect(text).toBe(Array.from(text.match(/,/g) ?? [], (_, index) => `${index},`).join(""));
    if (!TERMINAL.includes(stateOf(task))) return;
    if (!ends.has(task.id)) ends.set(task.id, [stateOf(task), text]);
    expect([stateOf(task), text]).toEqual(ends.get(task.id));
  }
  async function follow(user, open) {
    const leave = new AbortController();
    openStreams.push(leave);
    const events = [];
    try {
      for await (const event of open(leave.signal)) {
        events.push(event);
        const artifacts = [{ parts: [{ text: streamedText(events) }] }];
        const status = event.statusUpdate?.status ?? event.task?.status ?? { state: "WORKING" };
        observe(user, event.error ? event : { ...events[0].task, artifacts, status });
      }
    } catch (error) {
      if (error.name !== "AbortError") throw error;
    }
  }

  function perform({ do: what, user, work, pick }) {
    const caller = client.as(user);
    const taskId = [...owners.keys()][pick % owners.size] ?? "none";
    const text = JSON.stringify(work);
    if (what === "stream") return follow(user, (signal) => caller.stream(text, {}, signal));
    if (what === "subscribe") return follow(user, (signal) => caller.subscribe(taskId, signal));
    if (what === "disconnect") return openStreams[pick % openStreams.length]?.abort();
    if (what in faults) return faults[what]++;
    if (what === "wait") return;
    const call = what === "answer" ? caller.send(text, { taskId }) : caller[what](work ? text : taskId);
    return call.then((task) => observe(user, task));
  }

  const performed = [];
  for (const action of actions) {
    performed.push(Promise.allSettled([perform(action)]));
    await sleep(action.do === "wait" ? 8 : 1);
  }
  await expect.poll(() => runs.size).toBe(0);
  for (const leave of openStreams) leave.abort();
  for (const [{ status, reason }] of await Promise.all(performed)) if (status === "rejected") throw reason;
  await expect.poll(() => runs.size).toBe(0);
  for (const user of ["ada", "bob"]) {
    const { tasks } = await client.as(user).list({ includeArtifacts: true });
    for (const task of tasks) observe(user, task);
    expect(tasks.map(stateOf)).not.toContain("WORKING");
    expect(tasks).toHaveLength([...owners.values()].filter((owner) => owner === user).length);
  }
}

test("terminal states stand, chunks come once, callers stay apart and nothing is left behind", async () => {
  await fc.assert(fc.asyncProperty(fc.array(action, { minLength: 20, maxLength: 40 }), play), {
    seed: 7,
    numRuns: 30,
    endOnFailure: true,
  });
  expect(contexts.length).toBeGreaterThan(100);
  await expect.poll(() => [collectGarbage(), contexts.filter((context) => context.deref()).length][1]).toBe(0);
});
