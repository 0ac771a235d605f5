// A process that finds no log for a turn ends the turn's task or response itself, while the worker may begin that log.
import { TaskState } from "@a2a-js/sdk";
import { InMemoryTaskStore } from "@a2a-js/sdk/server";
import { needsInput } from "foundry-agent-host";
import { expect, onTestFinished, test, vi } from "vitest";
import { post } from "../agent/callers.ts";
import { newId } from "../responses/setup.ts";
import { wireClient } from "../support/a2a.ts";
import { deferred } from "../support/deferred.ts";
import { isPage } from "../support/services.ts";
import { settled, startRuns } from "./ways.ts";

const LEASE = 60;
const ALWAYS = Number.POSITIVE_INFINITY;
const soon = (read) => expect.poll(read, { timeout: 8000 });
const writesTask = ({ method }) => method === "PUT";
const WRITES_END = { a2a: writesTask, responses: ({ method, path }) => method === "POST" && /^responses\//.test(path) };
const inLogs = ({ path }) => path.includes(Buffer.from("agent-host/runs").toString("base64url"));
const isRunPage = (request) => isPage(request) && inLogs(request);

/** Holds the next such request back until `arrive()`, which resolves once it has been applied. */
function holdNext(faults, when) {
  const [sent, arrives, applied] = [deferred(), deferred(), deferred()];
  faults.inject({ when, before: () => sent.resolve() ?? arrives.promise, after: applied.resolve });
  return { sent: sent.promise, applied: applied.promise, arrive: () => arrives.resolve() ?? applied.promise };
}

/** Gives a function that moves all clocks on: a task's lease is on the service's, and a response's on the machine's. */
function clocks(serviceClock) {
  let ahead = 0;
  for (const source of [Date, performance]) {
    const now = source.now.bind(source);
    const spy = vi.spyOn(source, "now").mockImplementation(() => now() + ahead * 1000);
    onTestFinished(() => spy.mockRestore());
  }
  return (seconds) => {
    ahead += seconds;
    serviceClock.advance(seconds);
  };
}

/** A keyed response whose first page has been on its way for a time, by default over a lease, and another host. */
async function startLate(durable, seconds = LEASE + 1) {
  const run = vi.fn(() => "done");
  const host = await startRuns("hosted", "responses", { run, durable }, { leaseSeconds: LEASE });
  const other = await host.again();
  const { faults, clock } = host.services;
  const pass = clocks(clock);
  const page = holdNext(faults, isRunPage);
  const id = newId();
  const sending = host.send("go", { key: "k", headers: { "x-agent-response-id": id } });
  await page.sent;
  pass(seconds);
  return { run, other, faults, pass, page, id, sending, retry: () => other.send("go", { key: "k" }) };
}

/** Lets a held first page arrive while its worker can read no note, and then lets that worker's lease lapse. */
async function loseWorker({ faults, page, sending, pass }) {
  const readsLogs = (sent) => sent.method === "GET" && inLogs(sent);
  const endOutage = faults.inject({ when: readsLogs, times: ALWAYS, status: 400 });
  await page.arrive();
  await sending;
  endOutage();
  pass(LEASE + 1);
}

/** A blocking call that is running on one host and has no log, and another host. */
async function startBlocking(way, { leaseSeconds = LEASE, writeRetrySeconds = 0.2, after } = {}) {
  const [entered, mayEnd] = [deferred(), deferred()];
  const limits = { writeRetrySeconds };
  function run(input, { resumed }) {
    if (resumed) return "taken as an answer";
    return input === "go" ? (entered.resolve() ?? mayEnd.promise) : `new: ${input}`;
  }
  const host = await startRuns("hosted", way, { run }, { limits, leaseSeconds });
  const other = await host.again();
  if (after) await host.send("an earlier turn", { after });
  const responseId = newId();
  const sending = host.send("go", { after, headers: { "x-agent-response-id": responseId } });
  await entered.promise;
  const id = way === "a2a" ? (await wireClient(other.url, other.headers).list({})).tasks[0].id : responseId;
  return { ...host.services, host, other, sending, reply: { id }, end: (result = "done") => mayEnd.resolve(result) };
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
    if (method === "get") clocks(clock)(LEASE + 1);
    const ending = other[method](reply);
    await late.sent;
    faults.inject({ when: WRITES_END[way], times: ALWAYS, status: 400 });
    end();
    const shown = [await sending, await host.get(reply), await other.get(reply)];
    expect(shown.map(({ state }) => state)).not.toContain("completed");
    await late.arrive();
    expect([await ending, await host.get(reply)]).toMatchObject([{ state }, { state }]);
    expect(host.records.map(({ outcome }) => outcome)).not.toContain("completed");
  },
);

test.each(ENDINGS)("%s: a %s that is slow to begin leaves the end that the log has by then", async (way, method) => {
  const { host, other, faults, clock, sending, reply, end } = await startBlocking(way);
  const late = holdNext(faults, isRunPage);
  if (method === "get") clocks(clock)(LEASE + 1);
  const ending = other[method](reply);
  await late.sent;
  const endOutage = faults.inject({ when: WRITES_END[way], times: ALWAYS, status: 400 });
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
  faults.inject({ when: writesTask, times: ALWAYS, status: 400 });
  await page.arrive();
  expect(await sending).toMatchObject({ code: -32603 });
  await cancel.arrive();
  expect([await canceling, await host.get(task)]).toMatchObject(Array(2).fill({ state: "canceled" }));
});

test.each([true, false])("a turn whose first page is late runs unless it was failed meanwhile: %s", async (isRead) => {
  const { run, other, page, id, sending, retry } = await startLate(false);
  if (isRead) await other.get({ id });
  await page.arrive();
  const outcome = isRead ? { id, state: "failed", code: "WORKER_LOST" } : { id, state: "completed" };
  expect([await sending, await retry()]).toMatchObject([outcome, outcome]);
  expect(run).toHaveBeenCalledTimes(isRead ? 0 : 1);
});

test("a durable turn that was failed before its first page is not resumed, though its worker never learnt that", async () => {
  const late = await startLate(true);
  const { run, other, id, retry } = late;
  await other.get({ id });
  await loseWorker(late);
  expect([await retry(), await other.get({ id })]).toMatchObject(Array(2).fill({ id, code: "WORKER_LOST" }));
  expect(run).not.toHaveBeenCalled();
});

/** A task that was canceled before its first page, and whose worker has gone without learning that. */
async function startCanceledUnawares() {
  const host = await startRuns("hosted", "a2a", { durable: true, run: () => "done" }, { leaseSeconds: LEASE });
  const other = await host.again();
  const { faults, clock } = host.services;
  const page = holdNext(faults, isRunPage);
  const sending = host.send("go", { key: "k" });
  await page.sent;
  const [task] = (await wireClient(other.url, other.headers).list({})).tasks;
  await other.cancel(task);
  const pass = clocks(clock);
  pass(LEASE / 2 + 1);
  await loseWorker({ faults, page, sending, pass });
  return { other, faults, task, retry: () => other.send("go", { key: "k" }) };
}

test("a task that was canceled before its first page is audited so by the host that finds it lost", async () => {
  const { other, task, retry } = await startCanceledUnawares();
  expect([await retry(), await other.get(task)]).toMatchObject(Array(2).fill({ state: "canceled" }));
  expect(other.records).toMatchObject([{ outcome: "canceled" }]);
});

test("a host that cannot read such a task does not audit it as failed", async () => {
  const { other, faults, task, retry } = await startCanceledUnawares();
  const readsTask = (sent) => sent.method === "GET" && !inLogs(sent);
  faults.inject({ when: isRunPage, after: () => faults.inject({ when: readsTask, status: 400 }) });
  expect(await retry()).toMatchObject({ code: -32603 });
  expect([await other.get(task), other.records]).toMatchObject([{ state: "canceled" }, []]);
});

test.each([false, true])(
  "a lost run's end leaves alone another that has its id now (canceled: %s)",
  async (cancels) => {
    const late = await startLate(true);
    const { run, other, id, retry } = late;
    await other.get({ id });
    await loseWorker(late);
    await other.delete({ id });
    const mayEnd = deferred();
    run.mockReturnValue(mayEnd.promise);
    await other.send("again", { key: "k2", background: true, headers: { "x-agent-response-id": id } });
    if (cancels) await other.cancel({ id });
    expect(await retry()).toMatchObject({ code: "WORKER_LOST" });
    expect(other.records.at(-1)).toMatchObject({ errorCode: "WORKER_LOST" });
    mayEnd.resolve("done");
    expect(await settled(other, { id })).toMatchObject({ state: cancels ? "canceled" : "completed" });
  },
);

test("a worker that was thought lost leaves alone another run that has its id now", async () => {
  const [entered, ends] = [deferred(), { first: deferred(), second: deferred() }];
  const run = (name) => entered.resolve() ?? ends[name].promise;
  const host = await startRuns("hosted", "responses", { run }, { leaseSeconds: LEASE });
  const other = await host.again();
  const id = newId();
  const headers = { "x-agent-response-id": id };
  const sending = host.send("first", { headers });
  await entered.promise;
  clocks(host.services.clock)(LEASE + 1);
  await other.get({ id });
  await other.delete({ id });
  await other.send("second", { background: true, headers });
  ends.first.resolve("of the first");
  expect(await sending).toMatchObject({ code: "WORKER_LOST" });
  ends.second.resolve("of the second");
  expect(await settled(other, { id })).toMatchObject({ state: "completed", text: "of the second" });
});

test.each([
  ["fails", { status: 403 }],
  ["hangs", { before: () => new Promise(() => {}) }],
])("a long turn's end is stored, though the read before it %s", async (_, fault) => {
  const { other, faults, clock, sending, reply, end } = await startBlocking("responses", { writeRetrySeconds: 5 });
  clocks(clock)(LEASE / 2 + 1);
  faults.inject({ when: ({ method, path }) => method === "GET" && path.startsWith("responses/"), ...fault });
  faults.inject({ when: isRunPage, times: ALWAYS, status: 403 });
  end();
  expect([await sending, await other.get(reply)]).toMatchObject(Array(2).fill({ state: "completed" }));
});

test("a slow retry runs, though the first request with its key has been failed", async () => {
  const { run, other, faults, pass, page, id, sending, retry } = await startLate(false);
  await other.get({ id });
  const slow = holdNext(faults, isRunPage);
  const retrying = retry();
  await slow.sent;
  pass(LEASE / 2 + 1);
  await slow.arrive();
  expect(await retrying).toMatchObject({ state: "completed" });
  await page.arrive();
  await sending;
  expect(run).toHaveBeenCalledTimes(1);
});

test("a durable retry does not run if the task that an earlier request began has been failed", async () => {
  const run = vi.fn(() => "done");
  const host = await startRuns("hosted", "a2a", { durable: true, run }, { leaseSeconds: LEASE });
  const other = await host.again();
  const { faults, clock } = host.services;
  faults.inject({ when: isRunPage, status: 400 });
  await host.send("go", { key: "k" });
  clocks(clock)(LEASE + 1);
  const page = holdNext(faults, isRunPage);
  const retrying = host.send("go", { key: "k" });
  await page.sent;
  const [task] = (await wireClient(other.url, other.headers).list({})).tasks;
  const read = await other.get(task);
  await page.arrive();
  expect([read, await retrying]).toMatchObject(Array(2).fill({ code: "WORKER_LOST" }));
  expect(run).not.toHaveBeenCalled();
});

test("a response's id that was failed and deleted serves a slow request again", async () => {
  const { other, faults, pass, page, id, sending } = await startLate(false);
  await other.get({ id });
  await other.delete({ id });
  const slow = holdNext(faults, isRunPage);
  const again = other.send("go", { key: "k", headers: { "x-agent-response-id": id } });
  await slow.sent;
  pass(LEASE / 2 + 1);
  await slow.arrive();
  expect(await again).toMatchObject({ id, state: "completed" });
  await page.arrive();
  await sending;
});

/** Starts a read on a host whose clock is a lease ahead, and holds back its write of the response's end. */
async function readWithFastClock(other, faults, reply) {
  const late = holdNext(faults, WRITES_END.responses);
  const ahead = vi.spyOn(Date, "now").mockReturnValue(Date.now() + (LEASE + 1) * 1000);
  const ending = other.get(reply);
  await late.sent;
  ahead.mockRestore();
  return { late, ending };
}

test("a keyed turn that a host whose clock is ahead has failed does not run, and its retry agrees", async () => {
  const { run, other, faults, page, id, sending, retry } = await startLate(false, 0);
  const { late, ending } = await readWithFastClock(other, faults, { id });
  await late.arrive();
  await page.arrive();
  expect([await ending, await sending, await retry()]).toMatchObject(Array(3).fill({ id, code: "WORKER_LOST" }));
  expect(run).not.toHaveBeenCalled();
});

test("a response that is being failed by a host whose clock is ahead shows no other end", async () => {
  const { host, other, faults, sending, reply, end } = await startBlocking("responses");
  const { late, ending } = await readWithFastClock(other, faults, reply);
  faults.inject({ when: WRITES_END.responses, times: ALWAYS, status: 400 });
  end();
  expect(await sending).toMatchObject({ code: "storage_error" });
  await late.arrive();
  expect([await ending, await host.get(reply)]).toMatchObject(Array(2).fill({ state: "failed" }));
});

test("a response that is being failed leaves no question open in its conversation", async () => {
  const after = { conversation: "chat" };
  const { other, faults, sending, reply, end } = await startBlocking("conversation", { after });
  const { late, ending } = await readWithFastClock(other, faults, reply);
  const endOutage = faults.inject({ when: WRITES_END.responses, times: ALWAYS, status: 400 });
  end(needsInput("Sure?"));
  await sending;
  await late.arrive();
  endOutage();
  expect(await ending).toMatchObject({ code: "WORKER_LOST" });
  expect(await other.send("something else", { after })).toMatchObject({ text: "new: something else" });
});

test("a reader who has found the log after all does not fail the turn's question", async () => {
  const [entered, mayAsk] = [deferred(), deferred()];
  const run = () => entered.resolve() ?? mayAsk.promise;
  const host = await startRuns("hosted", "conversation", { run }, { leaseSeconds: LEASE });
  const other = await host.again();
  const { faults, clock } = host.services;
  const page = holdNext(faults, isRunPage);
  const id = newId();
  const sending = host.send("go", { key: "k", headers: { "x-agent-response-id": id } });
  await page.sent;
  clocks(clock)(LEASE + 1);
  const note = holdNext(faults, isRunPage);
  const reading = other.get({ id });
  await note.sent;
  await page.arrive();
  await entered.promise;
  await note.arrive();
  expect(await reading).toMatchObject({ state: "working" });
  mayAsk.resolve(needsInput("Sure?"));
  expect(await sending).toMatchObject({ state: "paused" });
});

/** A task that has asked, though a cancel had set out to end it before its first page. */
async function startAskedAfterNote(afterAnswer) {
  const run = async (_input, { ask }) => (await ask("Sure?")) && afterAnswer();
  const host = await startRuns("hosted", "a2a", { durable: true, run }, { leaseSeconds: LEASE });
  const other = await host.again();
  const { faults, clock } = host.services;
  const page = holdNext(faults, isRunPage);
  const sending = host.send("go");
  await page.sent;
  const [task] = (await wireClient(other.url, other.headers).list({})).tasks;
  faults.inject({ when: writesTask, status: 400 });
  expect(await other.cancel(task)).toMatchObject({ code: -32603 });
  await page.arrive();
  return { host, other, faults, pass: clocks(clock), asked: await sending };
}

test("a cancel that has failed does not fail a slow answer", async () => {
  const { host, faults, pass, asked } = await startAskedAfterNote(() => "done");
  const page = holdNext(faults, isRunPage);
  const answering = host.send("yes", { after: asked });
  await page.sent;
  pass(LEASE / 2 + 1);
  await page.arrive();
  expect(await answering).toMatchObject({ state: "completed" });
});

test("a cancel that has failed does not keep an answer from being resumed", async () => {
  const mayEnd = deferred();
  const { host, other, faults, pass, asked } = await startAskedAfterNote(() => mayEnd.promise);
  await host.send("yes", { after: asked, background: true });
  faults.inject({ when: isRunPage, status: 400 });
  mayEnd.resolve("done");
  await soon(() => JSON.stringify(host.logs)).toContain("could not be stored, so it stops");
  pass(LEASE + 1);
  expect(await settled(other, asked)).toMatchObject({ state: "completed" });
});

/** An agent whose storage goes down just after it has taken the last page. */
async function startBeforeOutage(way, { durable = true, a2a, onRun = () => "done" } = {}) {
  function run() {
    faults.inject({ when: isRunPage, after: () => faults.inject({ times: ALWAYS, status: 400 }) });
    return onRun();
  }
  const host = await startRuns("hosted", way, { durable, run }, { a2a });
  const { faults } = host.services;
  return { host, faults };
}

test.each([
  ["responses", { state: "completed" }],
  // A cancel may have come before the log, and that cannot be read.
  ["a2a", { code: -32603 }],
])("%s: an outage just after the last page loses neither the result nor its audit", async (way, told) => {
  const { host, faults } = await startBeforeOutage(way);
  expect(await host.send("go", { key: "k" })).toMatchObject(told);
  faults.clear();
  expect(await host.send("go", { key: "k" })).toMatchObject({ state: "completed", text: "done" });
  expect(host.records).toMatchObject([{ outcome: "completed" }]);
});

test("an outage just after the last page ends a response's stream with an error, and not as failed", async () => {
  const { host } = await startBeforeOutage("responses", { durable: false, onRun: () => needsInput("Sure?") });
  const stream = await post(`${host.url}/responses`, { input: "go", stream: true }, { headers: host.headers });
  expect((await stream.text()).match(/^event: .*/gm).at(-1)).toBe("event: error");
});

test("an outage just after the last page withholds no result of a task in a supplied store", async () => {
  const taskStore = new InMemoryTaskStore();
  function onRun() {
    vi.spyOn(taskStore, "save").mockRejectedValue(new Error("The store is down."));
    return "done";
  }
  const { host } = await startBeforeOutage("a2a", { a2a: { taskStore }, onRun });
  expect(await host.send("go", { headers: { "x-agent-user-id": "ann" } })).toMatchObject({ state: "completed" });
});

test("a cancel of a task in a supplied store needs no write to the state store", async () => {
  const [entered, mayEnd] = [deferred(), deferred()];
  const taskStore = new InMemoryTaskStore();
  const save = vi.spyOn(taskStore, "save");
  const run = () => entered.resolve() ?? mayEnd.promise;
  const host = await startRuns("hosted", "a2a", { run }, { a2a: { taskStore } });
  const other = await host.again();
  const headers = { "x-agent-user-id": "ann" };
  const sending = host.send("go", { headers });
  await entered.promise;
  host.services.faults.inject({ when: isRunPage, times: ALWAYS, status: 400 });
  const canceled = await other.call("CancelTask", { id: save.mock.calls[0][0].id }, { headers });
  mayEnd.resolve("done");
  expect([canceled, await sending]).toMatchObject(Array(2).fill({ state: "canceled" }));
});

test("a cancel that has found no log does not overrule the end that a follower has read in it", async () => {
  const { other, faults, requests, sending, reply, end } = await startBlocking("a2a", { leaseSeconds: 4 });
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
