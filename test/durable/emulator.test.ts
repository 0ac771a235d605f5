// Background work behind the gateway, where sandboxes are stopped when idle and restarted for a task record.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { emulate } from "../emulator/support/emulator.ts";
import { folderWith } from "../support/folder.ts";
import { newCallers, onAll } from "./support/callers.ts";
import { AGENT, watchJobs } from "./support/jobs.ts";

const SESSION = "session-1";
const PATHS = { a2a: "a2a", responses: "openai/responses", invocations: "invocations" };
const UNBROKEN = ["entered", "first", "second", "third"];
const RESUMED = ["entered", "first", "second", "entered", "second", "third"];

/** Starts a run on each protocol in one sandbox, and returns once all wait in their second step. */
async function startRuns({ env, ...options } = {}) {
  const jobs = watchJobs();
  const emulator = await emulate({ command: [process.execPath, AGENT], env: { ...jobs.env, ...env }, ...options });
  const gateway = (session = SESSION) => ({
    session,
    headers: () => ({ authorization: "Bearer ann" }),
    urlOf(protocol, path) {
      const url = new URL(`${emulator.endpoint}/protocols/${PATHS[protocol]}${path}`);
      url.searchParams.set("api-version", "v1");
      url.searchParams.set("agent_session_id", session);
      return url;
    },
  });
  const callers = newCallers("secret", env?.KIND === "native" ? ["responses"] : undefined);
  await callers.each((caller) => caller.start(gateway(), { job: "threeSteps", waitsAt: "second" }));
  await jobs.reach(callers, "second");
  const sandbox = () => emulator.sandboxes()[0];
  return {
    ...emulator,
    jobs,
    callers,
    sandbox,
    gateway,
    stop: () => emulator.as("ann").ask(`sessions/${SESSION}:stop`, { body: {} }),
    stopped: (reason) =>
      expect.poll(sandbox).toMatchObject({ status: "stopped", reason: expect.stringMatching(reason) }),
    noRecords: () => expect.poll(() => emulator.tasks.list()).toEqual([]),
    logged: (words) =>
      emulator.events.filter((event) => event.type !== "sandbox" && JSON.stringify(event).includes(words)),
    /** The states that one request of each caller finds, without repeats. */
    states: async (session) => [
      ...new Set(Object.values(await callers.each(async (caller) => (await caller.get(gateway(session))).state))),
    ],
  };
}

test.each(["durable", "plain", "native"])("%s: background work outlasts the idle time-out", async (KIND) => {
  const { jobs, callers, sandbox, tasks, stopped, states } = await startRuns({ env: { KIND }, idleSeconds: 0.3 });
  const { pid } = sandbox();
  await sleep(900);
  expect(sandbox()).toMatchObject({ status: "running", pid });

  const records = tasks.list();
  expect(records).toHaveLength(callers.all.length);
  expect(JSON.stringify(records)).not.toMatch(/secret|threeSteps|first by/);
  for (const { payload } of records) {
    expect(Object.keys(payload.resume?.ids ?? {})).toEqual(KIND === "durable" ? ["address", "userId", "callId"] : []);
  }

  jobs.openGate();
  await stopped(/idle/);
  expect(tasks.list()).toEqual([]);
  expect(await states()).toEqual(["completed"]);
});

test("after a kill a durable run finishes with no further request", async () => {
  const { jobs, callers, kill, storage, noRecords, states } = await startRuns();
  await kill(SESSION);
  jobs.openGate();
  storage.clock.advance(61);
  await noRecords();
  expect(await callers.each(jobs.events)).toEqual(onAll(RESUMED));
  expect(await states()).toEqual(["completed"]);
});

test("a sandbox that is back before the run's lease has lapsed waits for that", async () => {
  const { jobs, callers, kill, storage, tasks, noRecords, states } = await startRuns({ env: { LEASE_SECONDS: "600" } });
  const holders = () => tasks.list().map(({ lease }) => lease.instance_id);
  const [killed] = holders();
  await kill(SESSION);
  jobs.openGate();
  storage.clock.advance(61);
  await expect.poll(holders).not.toContain(killed);
  expect([holders().length, await states()]).toEqual([3, ["working"]]);
  storage.clock.advance(600);
  await noRecords();
  expect(await callers.each(jobs.events)).toEqual(onAll(RESUMED));
});

test("after a kill a run that is not durable fails, and its record is removed", async () => {
  const { jobs, callers, kill, storage, noRecords, states } = await startRuns({ env: { KIND: "plain" } });
  await kill(SESSION);
  jobs.openGate();
  storage.clock.advance(61);
  await noRecords();
  expect(await states()).toEqual(["failed"]);
  expect(await callers.each(jobs.events)).toEqual(onAll(["entered", "first", "second"]));
});

test.each(["plain", "native"])("%s: an orderly stop settles the work, and leaves no record", async (KIND) => {
  const { stop, stopped, tasks, states } = await startRuns({ env: { KIND, LEASE_SECONDS: "600" } });
  await stop();
  await stopped(/./);
  expect(tasks.list()).toEqual([]);
  expect(await states()).toEqual(["failed"]);
});

test("an orderly stop hands a durable run back, and the next request resumes it", async () => {
  const { jobs, callers, gateway, stop, stopped, noRecords } = await startRuns({ env: { LEASE_SECONDS: "600" } });
  await stop();
  await stopped(/./);
  jobs.openGate();
  expect(await callers.each((caller) => caller.outcome(gateway()))).toMatchObject(onAll({ state: "completed" }));
  expect(await callers.each(jobs.events)).toEqual(onAll(RESUMED));
  await noRecords();
});

test("after an edit a durable run goes on in the new process, with no request", async () => {
  const cwd = folderWith({ "main.js": "1" });
  const { jobs, callers, noRecords, states } = await startRuns({ cwd, watch: true, env: { LEASE_SECONDS: "600" } });
  writeFileSync(join(cwd, "main.js"), "2");
  await jobs.reach(callers, "second", 2);
  jobs.openGate();
  await noRecords();
  expect(await callers.each(jobs.events)).toEqual(onAll(RESUMED));
  expect(await states()).toEqual(["completed"]);
});

test("with the task service refused the work goes on, and the log says so once", async () => {
  const { jobs, callers, gateway, logged } = await startRuns({ taskService: false });
  jobs.openGate();
  expect(await callers.each((caller) => caller.outcome(gateway()))).toMatchObject(onAll({ state: "completed" }));
  expect(await callers.each(jobs.events)).toEqual(onAll(UNBROKEN));
  expect(logged("task service answered 403")).toHaveLength(1);
});

test.each([
  ["durable", "working"],
  ["plain", "failed"],
])("%s: an idle stop, which a refused task service cannot prevent, leaves the run %s", async (KIND, state) => {
  const options = { taskService: false, idleSeconds: 0.5, env: { KIND, LEASE_SECONDS: "600" } };
  const { jobs, callers, stopped, states } = await startRuns(options);
  await stopped(/idle/);
  jobs.openGate();
  expect(await states()).toEqual([state]);
  if (KIND === "durable") await expect.poll(() => callers.each(jobs.events)).toEqual(onAll(RESUMED));
});

test("a run whose call id has expired stops, goes on at its owner's next request in any sandbox, and has not crashed", async () => {
  const { jobs, callers, gateway, expireCallIds, noRecords, states } = await startRuns({ env: { LEASE_SECONDS: "4" } });
  // Three crashes in a row would fail the run.
  for (const [times, session] of [SESSION, "session-2", SESSION].entries()) {
    expireCallIds();
    await noRecords();
    await jobs.reach(callers, "second", times + 1);
    expect(await states(session)).toEqual(["working"]);
    await jobs.reach(callers, "second", times + 2);
  }
  jobs.openGate();
  expect(await callers.each((caller) => caller.outcome(gateway()))).toMatchObject(onAll({ state: "completed" }));
  await jobs.reach(callers, "third", 1);
  await noRecords();
});

test("a sandbox that restarts with an expired call id gives up its records, and the owner's request resumes the run", async () => {
  const { jobs, callers, gateway, kill, storage, expireCallIds, noRecords } = await startRuns();
  await kill(SESSION);
  expireCallIds();
  jobs.openGate();
  storage.clock.advance(61);
  await noRecords();
  expect(await callers.each(jobs.events)).toEqual(onAll(["entered", "first", "second"]));
  expect(await callers.each((caller) => caller.outcome(gateway()))).toMatchObject(onAll({ state: "completed" }));
});
