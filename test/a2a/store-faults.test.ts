import { setTimeout as sleep } from "node:timers/promises";
import { InMemoryTaskStore } from "@a2a-js/sdk/server";
import { getRequestContext } from "foundry-agent-host";
import { expect, test } from "vitest";
import { echo, ObservedStore, outline, startA2A, stateOf, textOf } from "../support/a2a.js";
import { deferred } from "../support/deferred.js";

const COMPLETED = 3;
const shortRetry = { limits: { writeRetrySeconds: 0.3 } };

async function slowEcho({ task, chunk, status, text }) {
  task("WORKING");
  await sleep(5);
  chunk(text);
  status("COMPLETED");
}

test.each(["beforeSave", "afterSave"])("each save may fail once, in %s, and nobody notices", async (moment) => {
  const taskStore = new ObservedStore();
  const failed = new Set();
  taskStore[moment] = ({ id, status }) => {
    if (failed.has(id + status.state)) return;
    failed.add(id + status.state);
    throw new Error("down");
  };
  const { client } = await startA2A(slowEcho, { taskStore });
  const task = await client.send("hi");
  expect([stateOf(task), textOf(task), await client.get(task.id)]).toEqual(["COMPLETED", "hi", task]);
  expect(await outline(client.stream("hi"))).toEqual(["task WORKING", "chunk hi", "status COMPLETED"]);
});

test("nobody learns a task's id or its end before they are stored", async () => {
  const taskStore = new ObservedStore();
  const [first, last, proceed] = [deferred(), deferred(), deferred()];
  taskStore.beforeSave = ({ status }) => (status.state === COMPLETED ? last : first).promise;
  const script = ({ task, status }) => [task("WORKING"), proceed.promise.then(() => status("COMPLETED"))];
  const { client } = await startA2A(script, { taskStore });

  const started = client.start("hi");
  await expect.poll(() => taskStore.saves).toBe(1);
  expect(await Promise.race([started, sleep(50, "waiting")])).toBe("waiting");
  first.resolve();
  const { id } = await started;
  proceed.resolve();
  await expect.poll(() => taskStore.saves).toBe(2);
  const events = client.subscribe(id);
  expect([stateOf(await client.get(id)), stateOf((await events.next()).value)]).toEqual(["WORKING", "WORKING"]);
  last.resolve();
  expect(await outline(events)).toEqual(["status COMPLETED"]);
});

test.each([
  ["fails", () => Promise.reject(new Error("pw=secret"))],
  ["hangs", () => new Promise(() => {})],
])("when the last save %s, the caller gets -32603 with the task's id and the task is not stuck", async (_, fault) => {
  const taskStore = new ObservedStore();
  taskStore.beforeSave = ({ status }) => status.state === COMPLETED && fault();
  const { client } = await startA2A(slowEcho, { taskStore }, shortRetry);
  const { error } = await client.send("hi");
  const { taskId } = error.data[0].metadata;
  expect([error.code, error.message]).toEqual([-32603, expect.stringContaining(taskId)]);
  expect(JSON.stringify(error)).not.toContain("secret");
  expect(stateOf(await client.get(taskId))).toBe("FAILED");
  expect(await outline(client.stream("hi"))).toEqual(["task WORKING", "chunk hi", "error -32603"]);
});

test("a task that cannot be stored at all stops its executor", async () => {
  const taskStore = new ObservedStore();
  taskStore.beforeSave = () => Promise.reject(new Error("down"));
  let signal;
  const script = ({ task }) => new Promise(() => [task(), ({ signal } = getRequestContext())]);
  const { client } = await startA2A(script, { taskStore }, shortRetry);
  expect([(await client.start("hi")).error.code, signal.aborted]).toEqual([-32603, true]);
});

test("the text of a failed read goes to the log only", async () => {
  const fail = () => Promise.reject(new Error("pw=secret"));
  const { client, logs } = await startA2A(echo, { taskStore: { save: fail, load: fail, list: fail } });
  const caller = client.with({ "x-client-correlation-id": "c-1" });
  const answers = [
    await caller.get("t"),
    await caller.list(),
    await caller.cancel("t"),
    (await caller.subscribe("t").next()).value,
  ];
  for (const { error } of answers)
    expect(error).toMatchObject({ code: -32603, message: "Internal error. Correlation id: c-1" });
  expect(logs.filter(({ err }) => err?.message === "pw=secret")).toHaveLength(4);
});

test("a second host on the same plain store can follow and cancel, and the cancel stands", async () => {
  const taskStore = new InMemoryTaskStore();
  const steps = [deferred(), deferred()];
  const script = async ({ task, chunk, status }) => {
    task("WORKING");
    await steps[0].promise;
    chunk("a");
    await steps[1].promise;
    chunk("late");
    status("COMPLETED");
  };
  const [worker, other] = [await startA2A(script, { taskStore }), await startA2A(script, { taskStore })];
  const sent = worker.client.stream("hi");
  const { id } = (await sent.next()).value.task;
  const followed = other.client.subscribe(id);
  await followed.next();
  steps[0].resolve();
  expect((await followed.next()).value.artifactUpdate.artifact.parts).toEqual([{ text: "a" }]);

  const canceled = await other.client.cancel(id);
  steps[1].resolve();
  expect([(await outline(sent)).at(-1), await outline(followed)]).toEqual(["status CANCELED", ["status CANCELED"]]);
  expect(await worker.client.get(id)).toEqual(canceled);
});
