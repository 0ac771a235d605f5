import { pino } from "pino";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { deferred } from "../../test/support/deferred.ts";
import { testCredential } from "../../test/support/host.ts";
import { startServices } from "../../test/support/services.ts";
import { createHost } from "../host/host.js";
import { taskRecordsOf } from "./task-records.js";

const SESSION = { agent_name: "test-agent", session_id: "session-1" };
const RUN = { name: "researcher", ids: { run: "r1", user: undefined } };
const isMethod =
  (wanted) =>
  ({ method }) =>
    method === wanted;

afterEach(() => vi.useRealTimers());

/** `newProcess()` gives the records of another host in the same session. Only `pass` runs the long timers. */
async function start(options) {
  const services = await startServices(options);
  vi.stubEnv("FOUNDRY_AGENT_SESSION_ID", SESSION.session_id);
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "performance"], shouldAdvanceTime: true });
  function newProcess(hostOptions) {
    const logs = [];
    const logger = pino({ level: "warn" }, { write: (line) => logs.push(JSON.parse(line).msg) });
    let mounted;
    const mount = (given) => {
      mounted = given;
      return { routes: [] };
    };
    const host = createHost({
      protocols: [{ name: "test", mount }],
      credential: testCredential,
      logger,
      ...hostOptions,
    });
    onTestFinished(() => host.close());
    return { host, logs, runs: mounted.runs, records: taskRecordsOf(mounted), again: () => taskRecordsOf(mounted) };
  }
  const calls = () => services.tasks.requests.recent.map(({ method, status }) => `${method} ${status}`);
  return { ...services, newProcess, calls };
}

const pass = (seconds) => vi.advanceTimersByTime(seconds * 1000);

async function held(records, resume) {
  const hold = records.hold(resume);
  await hold.stored;
  return hold;
}

/** Leaves records as a process does that is stopped with work to hand back. */
async function leave({ host, records }, ...resumes) {
  await Promise.all(resumes.map(async (resume) => (await held(records, resume)).handBack()));
  await host.close();
}

test("there are records only in a hosted session, and not with keepAwake: false", async () => {
  const { newProcess } = await start();
  const { records, again } = newProcess();
  expect([records === again(), newProcess({ keepAwake: false }).records]).toEqual([true, undefined]);
  for (const name of ["FOUNDRY_HOSTING_ENVIRONMENT", "FOUNDRY_AGENT_NAME", "FOUNDRY_AGENT_SESSION_ID"]) {
    const value = process.env[name];
    vi.stubEnv(name, "");
    expect(newProcess().records).toBeUndefined();
    vi.stubEnv(name, value);
  }
});

test.each(["iso", "seconds"])("a hold is stored, renewed and deleted, with times as %s", async (taskTimes) => {
  const { newProcess, tasks, clock, requests } = await start({ taskTimes });
  const { records, logs } = newProcess();
  const hold = await held(records, RUN);
  const [first] = tasks.list();
  expect(first).toMatchObject({ ...SESSION, status: "in_progress", lease: { owner: "test-agent|session:session-1" } });
  expect(first.payload).toEqual({ version: 1, resume: RUN });
  clock.advance(20);
  pass(20);
  await vi.waitFor(() => expect(tasks.list()[0].lease.expires_at).toBeGreaterThanOrEqual(first.lease.expires_at + 20));
  await hold.release();
  expect([tasks.list(), logs, requests.count]).toEqual([[], [], 0]);
});

test.each(["POST", "PATCH", "DELETE"])("a lost reply to a %s leaves no record and no warning", async (method) => {
  const { newProcess, tasks, calls } = await start();
  tasks.faults.inject({ when: isMethod(method), loseReply: true });
  const { records, logs } = newProcess();
  const hold = await held(records);
  pass(20);
  await vi.waitFor(() => expect(calls()).toContain("PATCH 200"));
  await hold.release();
  expect([tasks.faults.hits, tasks.list(), logs]).toEqual([1, [], []]);
});

test("shutdown waits for a release that nobody awaits, even of a record that is not yet stored", async () => {
  const { newProcess, tasks, calls } = await start();
  tasks.faults.latencyMs = 50;
  const { records, host } = newProcess();
  void records.hold().release();
  await host.close();
  expect(calls()).toEqual(["POST 201", "DELETE 204"]);
});

test("a refusal is logged once, and is not asked again for that hold", async () => {
  const { newProcess, calls } = await start({ taskService: false });
  const { records, logs } = newProcess();
  await (await held(records)).release();
  await (await held(records)).handBack();
  expect([calls(), logs]).toEqual([["POST 403", "POST 403"], [expect.stringContaining("task service answered 403")]]);
});

test("a slow service is waited for once, and briefly", async () => {
  const { newProcess, tasks } = await start();
  const answer = deferred();
  tasks.faults.inject({ when: isMethod("POST"), times: 2, before: () => answer.promise });
  const { records, logs } = newProcess();
  const first = records.hold();
  pass(2);
  await first.stored;
  const second = await held(records);
  expect([tasks.list(), logs]).toEqual([[], [expect.stringContaining("task service is slow")]]);
  answer.resolve();
  await vi.waitFor(() => expect(tasks.list()).toHaveLength(2));
  await Promise.all([first.release(), second.release()]);
  await vi.waitFor(() => expect(tasks.list()).toEqual([]));
});

test("a record is made once an outage has ended, and one that could not be deleted is found again", async () => {
  const { newProcess, tasks } = await start();
  const { records } = newProcess();
  tasks.faults.inject({ when: isMethod("POST"), status: 503, times: 3 });
  const hold = await held(records);
  expect(tasks.list()).toEqual([]);
  pass(3);
  await vi.waitFor(() => expect(tasks.list()).toHaveLength(1));
  tasks.faults.inject({ when: isMethod("DELETE"), status: 503, times: 3 });
  await hold.release();
  expect(tasks.list()).toHaveLength(1);
  pass(2);
  await vi.waitFor(() => expect(tasks.list()).toEqual([]));
});

test("the next process resumes what was handed back, over several pages, and deletes the rest", async () => {
  const { newProcess, tasks, clock } = await start();
  await leave(newProcess(), undefined, { name: "renamed", ids: {} }, ...Array(101).fill(RUN));
  expect(tasks.list().filter(({ lease }) => lease.expires_at <= clock.seconds)).toHaveLength(103);
  const holds = [];
  newProcess().records.recover(RUN.name, (ids, hold) => holds.push({ ids, hold }));
  await vi.waitFor(() => expect([holds.length, tasks.list().length]).toEqual([101, 102]), 5000);
  expect(holds[0].ids).toEqual({ run: "r1" });
  await Promise.all(holds.map(({ hold }) => hold.release()));
  pass(2);
  await vi.waitFor(() => expect(tasks.list()).toEqual([]));
  expect(holds).toHaveLength(101);
});

test.each([
  ["list fails", { when: isMethod("GET"), status: 500, times: 3 }],
  ["reclaim loses its reply", { when: isMethod("PATCH"), loseReply: true }],
])("a run is resumed soon although the first %s", async (_name, fault) => {
  const { newProcess, tasks } = await start();
  await leave(newProcess(), RUN);
  tasks.faults.inject(fault);
  const { records, logs } = newProcess();
  const resume = vi.fn((_ids, hold) => hold.release());
  records.recover(RUN.name, resume);
  await vi.waitFor(() => expect(logs).toHaveLength(1));
  pass(2);
  await vi.waitFor(() => expect(tasks.list()).toEqual([]));
  expect(resume).toHaveBeenCalledOnce();
});

test("a process whose record was taken over cannot delete it", async () => {
  const { newProcess, tasks } = await start();
  const old = await held(newProcess().records, RUN);
  const taken = await new Promise((resolve) => newProcess().records.recover(RUN.name, (_ids, hold) => resolve(hold)));
  await old.release();
  expect(tasks.list()).toMatchObject([{ lease: { generation: 1 } }]);
  await taken.release();
  expect(tasks.list()).toEqual([]);
});

test("a replaced sandbox stops renewing, and leaves its record to the new one", async () => {
  const { newProcess, tasks } = await start();
  const { records, logs } = newProcess();
  const hold = await held(records, RUN);
  tasks.replaceSandbox(SESSION);
  pass(20);
  await vi.waitFor(() => expect(logs).toEqual([expect.stringContaining("answered 409")]));
  await hold.release();
  expect(tasks.list()).toHaveLength(1);
});

test("a host that resumes nothing deletes leftovers, but not while it serves its first turn", async () => {
  const { newProcess, tasks, calls } = await start();
  await leave(newProcess(), undefined, RUN);
  tasks.requests.clear();
  const { records, runs } = newProcess();
  const turn = runs.begin("test", () => {});
  pass(2);
  const own = await held(records);
  expect(calls()).toEqual(["POST 201"]);
  turn.end("completed");
  pass(2);
  await vi.waitFor(() => expect(tasks.list()).toHaveLength(1));
  await own.release();
  expect(tasks.list()).toEqual([]);
});
