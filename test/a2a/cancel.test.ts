import { once } from "node:events";
import { getRequestContext } from "foundry-agent-host";
import { expect, test, vi } from "vitest";
import { echo, outline, scripted, startA2A, stateOf, textOf } from "../support/a2a.js";
import { deferred } from "../support/deferred.js";

const forever = ({ task }) => new Promise(() => task("WORKING"));

test("cancel aborts the signal, calls cancelTask and ends every stream", async () => {
  const seen = [];
  const script = async ({ task }) => {
    task("WORKING");
    const { signal } = getRequestContext();
    await once(signal, "abort");
    seen.push(signal.reason.code);
    signal.throwIfAborted();
  };
  const { client, logs } = await startA2A(scripted(script, ({ taskId }) => seen.push(taskId)));
  const events = client.stream("hi");
  const { id } = (await events.next()).value.task;
  expect(stateOf(await client.cancel(id))).toBe("CANCELED");
  expect(await outline(events)).toEqual(["status CANCELED"]);
  expect(seen.toSorted()).toEqual([id, "canceled"].toSorted());
  expect(logs.filter(({ level }) => level >= 40)).toEqual([]);
});

test.each([
  ["publishes nothing", () => {}],
  ["never returns", () => new Promise(() => {})],
  ["throws", () => Promise.reject(new Error("pw=secret"))],
])("the host cancels a running and a paused task when cancelTask %s", async (_, onCancel) => {
  const script = (agent) => (agent.text === "pause" ? [agent.task(), agent.status("INPUT_REQUIRED")] : forever(agent));
  const { client } = await startA2A(scripted(script, onCancel));
  const tasks = [await client.start("run"), await client.send("pause")];
  const canceled = await Promise.all(tasks.map(({ id }) => client.cancel(id)));
  expect(canceled.map(stateOf)).toEqual(["CANCELED", "CANCELED"]);
  expect(JSON.stringify(canceled)).not.toContain("secret");
});

test("chunks published during a cancel are stored once, with the executor's own last word", async () => {
  const onCancel = ({ chunk, status }) => [chunk("1"), chunk("2"), status("CANCELED", "Stopped.")];
  const { client } = await startA2A(scripted((agent) => [forever(agent), agent.chunk("0")], onCancel));
  const { id } = await client.start("hi");
  const [task, again] = await Promise.all([client.cancel(id), client.cancel(id)]);
  expect([textOf(task), task.status.message.parts[0].text]).toEqual(["012", "Stopped."]);
  expect([again, await client.cancel(id), await client.get(id)]).toEqual([task, task, task]);
});

test("a cancel that loses to completion, or comes after it, gets -32002", async () => {
  const racing = await startA2A(scripted(forever, ({ status }) => status("COMPLETED")));
  expect((await racing.client.cancel((await racing.client.start("hi")).id)).error.code).toBe(-32002);
  const { client } = await startA2A(echo);
  expect((await client.cancel((await client.send("hi")).id)).error.code).toBe(-32002);
  expect((await client.cancel("nope")).error.code).toBe(-32001);
});

test("a caller's disconnect cancels nothing, and the result is stored", async () => {
  const finish = deferred();
  const { client, logs } = await startA2A(async ({ task, chunk, status }) => {
    task();
    await finish.promise;
    chunk(`aborted: ${getRequestContext().signal.aborted}`);
    status("COMPLETED");
  });
  const leave = new AbortController();
  const { id } = (await client.stream("hi", {}, leave.signal).next()).value.task;
  leave.abort();
  await expect.poll(() => logs.some(({ path }) => path === "/a2a")).toBe(true);
  finish.resolve();
  await expect.poll(async () => textOf(await client.get(id))).toBe("aborted: false");
});

test.each([
  ["a Message", ({ message }) => message("Stopped."), "Stopped."],
  ["another question", ({ status }) => status("INPUT_REQUIRED", "Are you sure?"), "The task was canceled."],
])("a running and a paused task are canceled when cancelTask answers with %s", async (_, answer, lastWord) => {
  const onCancel = vi.fn(answer);
  const script = (agent) => (agent.text === "pause" ? [agent.task(), agent.status("INPUT_REQUIRED")] : forever(agent));
  const { client } = await startA2A(scripted(script, onCancel));
  for (const { id } of [await client.start("run"), await client.send("pause")]) {
    const task = await client.cancel(id);
    expect([stateOf(task), task.status.message.parts[0].text]).toEqual(["CANCELED", lastWord]);
  }
  expect(onCancel).toHaveBeenCalledTimes(2);
});
