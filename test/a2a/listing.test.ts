import { Task } from "@a2a-js/sdk";
import { ServerCallContext } from "@a2a-js/sdk/server";
import { MemoryTaskStore } from "foundry-agent-host/a2a";
import { expect, onTestFinished, test, vi } from "vitest";
import { echo, startA2A } from "../support/a2a.js";

const context = new ServerCallContext();
const at = (time) => time && `2026-01-01T00:00:${time}`;
const task = (id, time, more) =>
  Task.fromJSON({ id, contextId: "c", status: { state: 3, timestamp: at(time) }, ...more });
const ids = ({ tasks }) => tasks.map(({ id }) => id);

async function startWith(tasks) {
  const taskStore = new MemoryTaskStore();
  for (const entry of tasks) await taskStore.save(entry, context);
  return { taskStore, ...(await startA2A(echo, { taskStore })) };
}

test("tasks are ordered by time, then by code point, and those without a time come last", async () => {
  const tied = ["B", "c", "a", "\uffff", "😀"].map((id) => task(id, "00Z"));
  const { client } = await startWith([task("none"), ...tied, task("later", "00.500Z"), task("earlier", "00+01:00")]);
  expect(ids(await client.list())).toEqual(["later", "😀", "\uffff", "c", "a", "B", "earlier", "none"]);
});

test("the cutoff is inclusive to the nanosecond, and filters combine", async () => {
  const others = [
    task("other", "11Z", { contextId: "d" }),
    task("working", "", { status: { state: 2, timestamp: at("12Z") } }),
  ];
  const { client } = await startWith([task("on", "10.000000001Z"), task("before", "10Z"), task("none"), ...others]);
  const statusTimestampAfter = at("10.000000001Z");
  expect(ids(await client.list({ statusTimestampAfter }))).toEqual(["working", "other", "on"]);
  expect(ids(await client.list({ statusTimestampAfter, contextId: "c", status: "TASK_STATE_COMPLETED" }))).toEqual([
    "on",
  ]);
});

test.each(["updated", "deleted"])("paging goes on when the last task of a page is %s", async (change) => {
  const { client, taskStore } = await startWith([1, 2, 3, 4, 5].map((n) => task(`t${n}`, `0${n}Z`)));
  const first = await client.list({ pageSize: 2 });
  await (change === "updated" ? taskStore.save(task("t4", "09Z"), context) : taskStore.delete("t4", context));
  const second = await client.list({ pageSize: 2, pageToken: first.nextPageToken });
  const third = await client.list({ pageSize: 2, pageToken: second.nextPageToken });
  expect([first, second, third].map(ids)).toEqual([["t5", "t4"], ["t3", "t2"], ["t1"]]);
  expect(third).toMatchObject({ nextPageToken: "", pageSize: 2, totalSize: change === "updated" ? 5 : 4 });
});

test("artifacts come on request, and historyLength keeps the newest messages", async () => {
  const { client } = await startA2A(({ task, chunk, status }) => [task(), chunk("a"), status("COMPLETED", "Done.")]);
  const sent = await client.send("hi", {}, { historyLength: 1 });
  expect(sent.history).toMatchObject([{ parts: [{ text: "Done." }] }]);
  expect((await client.get(sent.id)).history).toHaveLength(2);
  expect(await client.call("GetTask", { id: sent.id, historyLength: 0 })).not.toHaveProperty("history");
  expect((await client.list()).tasks[0]).not.toHaveProperty("artifacts");
  expect((await client.list({ includeArtifacts: true, historyLength: 1 })).tasks).toEqual([sent]);
});

test("the memory store hands out copies, and forgets a task after its time to live", async () => {
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => vi.useRealTimers());
  const store = new MemoryTaskStore({ itemTtlSeconds: 60 });
  const saved = task("t", "00Z", { metadata: { list: [1] } });
  await store.save(saved, context);
  saved.metadata.list.push(2);
  (await store.load("t", context)).metadata.list.push(3);
  expect((await store.load("t", context)).metadata).toEqual({ list: [1] });
  vi.setSystemTime(Date.now() + 61_000);
  expect([await store.load("t", context), (await store.list({}, context)).totalSize]).toEqual([undefined, 0]);
});
