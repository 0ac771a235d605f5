// Hosts in this process on one emulated store, with staged races. test/sandboxes/ does the same with real processes.
import { getRequestContext } from "foundry-agent-host";
import { expect, onTestFinished, test } from "vitest";
import { outline, stateOf, streamedText, textOf } from "../support/a2a.ts";
import { deferred } from "../support/deferred.ts";
import { collect } from "../support/sse.ts";
import { isItemRead, isItemWrite, startAgent, startStorage, startStore, taskWith } from "./setup.ts";

/** A running task on `worker`, which the test drives through `run`, and `other`, a second host. */
async function startRunning(options, hostOptions) {
  const services = await startStorage();
  const run = {};
  const script = (events) => {
    Object.assign(run, events, { signal: getRequestContext().signal });
    events.task("WORKING");
    return new Promise(() => {});
  };
  const worker = await startAgent(services, script, options, hostOptions);
  const other = await startAgent(services, script);
  const { id } = await worker.ann.start("hi");
  const state = async () => stateOf(await other.ann.get(id));
  return { ...services, run, id, state, worker, other };
}

test("a lease is a tag, which lapses by the service's clock and not before its time", async () => {
  const { items, clock, state, other, id, requests } = await startRunning({ leaseSeconds: 599.5 });
  const [{ tags, updated_at }] = await items.all("ann");
  expect(tags.agent_host_lease).toBe("600");
  Object.defineProperty(clock, "seconds", { value: updated_at + 600, writable: true });
  expect(await state()).toBe("WORKING");

  clock.seconds++;
  requests.clear();
  expect(stateOf((await other.ann.list({})).tasks[0])).toBe("WORKING");
  expect(requests.recent.filter(isItemWrite)).toEqual([]);
  expect((await other.ann.get(id)).status.message.parts[0].text).toContain("lease lapsed");
  expect((await items.all("ann"))[0].tags).not.toHaveProperty("agent_host_lease");
});

test("a worker that was frozen past its lease finds its task failed, and stops", async () => {
  const { clock, state, run } = await startRunning();
  clock.advance(200);
  expect(await state()).toBe("FAILED");
  run.chunk("late");
  await expect.poll(() => run.signal.reason?.code).toBe("abandoned");
  run.status("COMPLETED");
  expect(await state()).toBe("FAILED");
});

test("a thawed worker that writes first goes on", async () => {
  const { clock, state, run, faults, items } = await startRunning();
  const version = async () => (await items.all("ann"))[0].etag;
  const before = await version();
  async function letWorkerWrite() {
    run.chunk("still here");
    while ((await version()) === before);
  }
  clock.advance(200);
  faults.inject({ when: isItemWrite, before: letWorkerWrite });
  expect([await state(), run.signal.aborted]).toEqual(["WORKING", false]);
});

test("a running task with no lease, as Python writes it, is never failed", async () => {
  const services = await startStore();
  await services.ann.save(taskWith("a", { state: "WORKING" }));
  services.clock.advance(86_400);
  expect(stateOf(await (await startAgent(services, () => {})).ann.get("a"))).toBe("WORKING");
});

test("a worker takes its task back from a save that knows no leases", async () => {
  const { items, run, state } = await startRunning();
  const [{ key }] = await items.all("ann");
  await items.put("ann", key, (await items.get("ann", key)).value);
  run.status("COMPLETED");
  await expect.poll(state).toBe("COMPLETED");
});

test("a look for a cancel that gets no answer does not hold up the final write", async () => {
  const { faults, run, state } = await startRunning({}, { limits: { writeRetrySeconds: 5 } });
  const [looking, answer] = [deferred(), deferred()];
  onTestFinished(answer.resolve);
  faults.inject({ when: isItemRead, before: () => looking.resolve() ?? answer.promise });
  await looking.promise;
  run.status("COMPLETED");
  await expect.poll(state).toBe("COMPLETED");
});

test.each([403, 404])("a look that is answered with %i does not end a live task", async (status) => {
  const { faults, run, state, requests } = await startRunning();
  faults.inject({ when: isItemRead, status });
  await expect.poll(() => faults.hits).toBe(1);
  requests.clear();
  await expect.poll(() => requests.count).toBeGreaterThan(0);
  run.status("COMPLETED");
  await expect.poll(state).toBe("COMPLETED");
  expect(run.signal.aborted).toBe(false);
});

test("a follower that cannot read loses nothing once it can", async () => {
  const { faults, run, other, id, callIdFor } = await startRunning();
  const callId = callIdFor("ann");
  const stream = other.ann.with({ "x-agent-foundry-call-id": callId }).subscribe(id);
  await stream.next();
  const isPoll = (request) => isItemRead(request) && request.headers["x-agent-foundry-call-id"] === callId;
  faults.inject({ when: isPoll, status: 403, times: 2 });
  run.chunk("a");
  run.status("COMPLETED");
  expect([await outline(stream), faults.hits]).toEqual([["chunk a", "status COMPLETED"], 2]);
});

test("a task that is deleted while it runs stops its worker", async () => {
  const { items, run } = await startRunning();
  await items.deleteStore();
  await expect.poll(() => run.signal.reason?.code).toBe("abandoned");
});

test("a cancel that is stored just before the result wins, and the worker's caller is told so", async () => {
  const { faults, run, worker, other, id, state } = await startRunning();
  const stream = worker.ann.subscribe(id);
  await stream.next();
  faults.inject({ when: isItemWrite, before: () => other.ann.cancel(id) });
  run.status("COMPLETED");
  expect([await outline(stream), await state()]).toEqual([["status CANCELED"], "CANCELED"]);
});

test("an executor that waits for auth is stopped when it goes on after a cancel elsewhere", async () => {
  const { run, other, id, state } = await startRunning();
  run.status("AUTH_REQUIRED");
  await expect.poll(state).toBe("AUTH_REQUIRED");
  await other.ann.cancel(id);
  run.status("WORKING");
  await expect.poll(() => run.signal.reason?.code).toBe("canceled");
  expect(await state()).toBe("CANCELED");
});

test("a time that the store spells differently is no new status for a subscriber", async () => {
  const services = await startStorage();
  const status = { state: "TASK_STATE_AUTH_REQUIRED", timestamp: "2026-01-01T02:00:00+02:00" };
  const pause = deferred();
  const { ann } = await startAgent(services, async ({ task }) => {
    task("WORKING");
    await pause.promise;
    task("", { status });
  });
  const { id } = await ann.start("hi");
  const stream = ann.subscribe(id);
  await stream.next();
  pause.resolve();
  await stream.next();
  services.requests.clear();
  await expect.poll(() => services.requests.recent.filter(isItemRead).length).toBeGreaterThan(1);
  await ann.cancel(id);
  expect(await outline(stream)).toEqual(["status CANCELED"]);
});

test("with throttling, errors and lost replies, every turn runs once and every task ends whole", async () => {
  const services = await startStorage();
  let turns = 0;
  async function script({ task, chunk, status, text, request }) {
    turns++;
    if (!request.task) task();
    for (const half of `${text}😀`.split("")) await new Promise((resolve) => setImmediate(() => resolve(chunk(half))));
    status(request.task ? "COMPLETED" : "INPUT_REQUIRED");
  }
  const limits = { writeRetrySeconds: 40 };
  const hosts = [
    await startAgent(services, script, {}, { limits }),
    await startAgent(services, script, {}, { limits }),
  ];
  // A request is tried five times, so no item gets more than four faults.
  const hit = [];
  const when = ({ path }) => hit.filter((other) => other === path).length < 4 && hit.push(path);
  const faults = [
    { when, status: 429 },
    { when, status: 503 },
    { when, loseReply: true },
  ];
  services.faults.random({ seed: 7, rate: 0.4, faults });

  async function converse(n) {
    const { id } = await hosts[n % 2].ann.send(`q${n}`);
    const events = await collect(hosts[(n + 1) % 2].ann.stream(`a${n}`, { taskId: id }));
    const task = await hosts[n % 2].ann.get(id);
    expect([stateOf(task), textOf(task), streamedText(events)]).toEqual([
      "COMPLETED",
      ...Array(2).fill(`q${n}😀a${n}😀`),
    ]);
  }
  await Promise.all(Array.from({ length: 20 }, (_, n) => converse(n)));
  expect([turns, services.faults.hits > 20]).toEqual([40, true]);
});
