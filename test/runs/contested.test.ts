// A process that finds no log for a turn ends the turn's task or response itself, while the worker may begin that log.
import { TaskState } from "@a2a-js/sdk";
import { InMemoryTaskStore } from "@a2a-js/sdk/server";
import { expect, onTestFinished, test, vi } from "vitest";
import { newId } from "../responses/setup.ts";
import { wireClient } from "../support/a2a.ts";
import { deferred } from "../support/deferred.ts";
import { isPage } from "../support/services.ts";
import { startRuns } from "./ways.ts";

const LEASE = 60;
const soon = (read) => expect.poll(read, { timeout: 8000 });
const writesTask = ({ method }) => method === "PUT";
const WRITES_END = { a2a: writesTask, responses: ({ method, path }) => method === "POST" && /^responses\//.test(path) };
const isRunPage = (request) =>
  isPage(request) && request.path.includes(Buffer.from("agent-host/runs").toString("base64url"));

/** Holds the next such request back until `arrive()`, which resolves once it has been applied. */
function holdNext(faults, when) {
  const [sent, arrives, applied] = [deferred(), deferred(), deferred()];
  faults.inject({ when, before: () => sent.resolve() ?? arrives.promise, after: applied.resolve });
  return { sent: sent.promise, applied: applied.promise, arrive: () => arrives.resolve() ?? applied.promise };
}

/** A task's lease is on the service's clock, and a response's on the machine's. */
function lapse(clock) {
  clock.advance(LEASE + 1);
  for (const source of [Date, performance]) {
    const now = source.now.bind(source);
    const spy = vi.spyOn(source, "now").mockImplementation(() => now() + (LEASE + 1) * 1000);
    onTestFinished(() => spy.mockRestore());
  }
}

/** A blocking call that is running on one host and has no log, and another host. */
async function startBlocking(way, leaseSeconds = LEASE) {
  const [entered, mayEnd] = [deferred(), deferred()];
  const limits = { writeRetrySeconds: 0.2 };
  const host = await startRuns(
    "hosted",
    way,
    { run: () => entered.resolve() ?? mayEnd.promise },
    { limits, leaseSeconds },
  );
  const other = await host.again();
  const responseId = newId();
  const sending = host.send("go", { headers: { "x-agent-response-id": responseId } });
  await entered.promise;
  const id = way === "a2a" ? (await wireClient(other.url, other.headers).list({})).tasks[0].id : responseId;
  return { ...host.services, host, other, sending, reply: { id }, end: () => mayEnd.resolve("done") };
}

const ENDINGS = [
  ["a2a", "cancel", "canceled"],
  ["a2a", "get", "failed"],
  ["responses", "get", "failed"],
];

test.each(ENDINGS)(
  "%s: while the end that a %s has given is on its way, nobody is shown the worker's",
  async (way, method, state) => {
    const { host, other, faults, clock, sending, reply, end } = await startBlocking(way);
    const late = holdNext(faults, WRITES_END[way]);
    if (method === "get") lapse(clock);
    const ending = other[method](reply);
    await late.sent;
    faults.inject({ when: WRITES_END[way], times: Number.POSITIVE_INFINITY, status: 400 });
    end();
    const shown = [await sending, await host.get(reply), await other.get(reply)];
    expect(shown.map(({ state }) => state)).not.toContain("completed");
    await late.arrive();
    expect([await ending, await host.get(reply)]).toMatchObject([{ state }, { state }]);
  },
);

test.each(ENDINGS)("%s: a %s that is slow to begin leaves the end that the log has by then", async (way, method) => {
  const { host, other, faults, clock, sending, reply, end } = await startBlocking(way);
  const late = holdNext(faults, isRunPage);
  if (method === "get") lapse(clock);
  const ending = other[method](reply);
  await late.sent;
  const endOutage = faults.inject({ when: WRITES_END[way], times: Number.POSITIVE_INFINITY, status: 400 });
  end();
  expect(await sending).toMatchObject({ state: "completed" });
  endOutage();
  await late.arrive();
  expect(await ending).toMatchObject(method === "get" ? { state: "completed" } : { code: -32002 });
  expect(await host.get(reply)).toMatchObject({ state: "completed", text: "done" });
});

test("a durable run that was canceled before its first page shows no other end, though its task takes no write", async () => {
  const host = await startRuns("hosted", "a2a", { durable: true, run: () => "done" });
  const other = await host.again();
  const { faults } = host.services;
  const page = holdNext(faults, isRunPage);
  const sending = host.send("go");
  await page.sent;
  const [task] = (await wireClient(other.url, other.headers).list({})).tasks;
  const cancel = holdNext(faults, writesTask);
  const canceling = other.cancel(task);
  await cancel.sent;
  faults.inject({ when: writesTask, times: Number.POSITIVE_INFINITY, status: 400 });
  await page.arrive();
  expect(await sending).toMatchObject({ code: -32603 });
  await cancel.arrive();
  expect([await canceling, await host.get(task)]).toMatchObject(Array(2).fill({ state: "canceled" }));
});

test.each([true, false])("a turn whose first page is late runs unless it was failed meanwhile: %s", async (isRead) => {
  const run = vi.fn(() => "done");
  const host = await startRuns("hosted", "responses", { run }, { leaseSeconds: LEASE });
  const other = await host.again();
  const page = holdNext(host.services.faults, isRunPage);
  const id = newId();
  const sending = host.send("go", { key: "k", headers: { "x-agent-response-id": id } });
  await page.sent;
  lapse(host.services.clock);
  if (isRead) await other.get({ id });
  await page.arrive();
  const outcome = isRead ? { id, state: "failed", code: "WORKER_LOST" } : { id, state: "completed" };
  expect([await sending, await other.send("go", { key: "k" })]).toMatchObject([outcome, outcome]);
  expect(run).toHaveBeenCalledTimes(isRead ? 0 : 1);
});

test("a cancel that has found no log does not overrule the end that a follower has read in it", async () => {
  const { other, faults, requests, sending, reply, end } = await startBlocking("a2a", 4);
  const late = holdNext(faults, writesTask);
  const canceling = other.cancel(reply);
  await late.sent;
  requests.clear();
  await soon(() => requests.recent.some((request) => isRunPage(request) && request.status === 201)).toBe(true);
  const stream = await wireClient(other.url, other.headers).post("SubscribeToTask", reply);
  faults.inject({ when: writesTask, before: () => late.applied });
  end();
  expect(await stream.text()).toContain("TASK_STATE_COMPLETED");
  await late.arrive();
  expect([await canceling, await sending]).toMatchObject([{ code: -32002 }, { state: "completed" }]);
});

test("another host's read of a running task writes nothing", async () => {
  const mayEnd = deferred();
  const host = await startRuns("hosted", "a2a", { run: () => mayEnd.promise });
  const other = await host.again();
  const { faults } = host.services;
  const reply = await host.send("go", { background: true });
  const headers = { "x-client-correlation-id": "reader" };
  faults.inject({ when: (sent) => sent.method !== "GET" && sent.headers["x-client-correlation-id"] === "reader" });
  expect([(await other.call("GetTask", { id: reply.id }, { headers })).state, faults.hits]).toEqual(["working", 0]);
  mayEnd.resolve("done");
});

test("a follower on another host does not write to a supplied task store, where that could undo the end", async () => {
  const mayEnd = deferred();
  const taskStore = new InMemoryTaskStore();
  const save = vi.spyOn(taskStore, "save");
  const host = await startRuns("local", "a2a", { run: () => mayEnd.promise }, { a2a: { taskStore } });
  const { id } = await host.send("go", { background: true });
  const other = await host.again();
  const stream = await wireClient(other.url, other.headers).post("SubscribeToTask", { id });
  mayEnd.resolve("done");
  expect(await stream.text()).toContain("TASK_STATE_COMPLETED");
  await soon(() => save.mock.calls.map(([task]) => task.status.state)).toEqual([
    TaskState.TASK_STATE_WORKING,
    TaskState.TASK_STATE_COMPLETED,
  ]);
});
