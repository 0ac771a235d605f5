// Real processes with default settings, which share nothing but one emulated storage service.
import { expect, test } from "vitest";
import { stateOf, streamedText, textOf, wireClient } from "../support/a2a.ts";
import { built } from "../support/built.ts";
import { deferred } from "../support/deferred.ts";
import { startProgram } from "../support/process.ts";
import { collect } from "../support/sse.ts";
import { isItemWrite, startStorage } from "../task-store/setup.ts";

async function startSandboxes(count, env) {
  const services = await startStorage();
  async function start() {
    const program = await startProgram(built("test/sandboxes/agent.mjs"), env);
    return {
      ...program,
      /** As from a gateway that sends no user id, and a new call id with each request. */
      as: (user) => wireClient(program.url, { "x-agent-foundry-call-id": services.callIdFor(user) }),
      said: (msg, taskId) => program.logs().filter((line) => line.msg === msg && line.taskId === taskId),
    };
  }
  return { ...services, sandboxes: await Promise.all(Array.from({ length: count }, start)) };
}

const counted = (length) => Array.from({ length }, (_, n) => `${n} `).join("");

test("a task is read, continued, followed and canceled from other sandboxes, and the cancel stops the work", async () => {
  const [first, second, third] = (await startSandboxes(3)).sandboxes;
  const paused = await first.as("ann").send("ask");
  const { id } = paused;
  expect([stateOf(paused), await third.as("ann").get(id)]).toEqual(["INPUT_REQUIRED", paused]);

  await second.as("ann").start("count", { taskId: id });
  expect((await first.as("ann").send("short", { taskId: id })).error.code).toBe(-32004);
  const events = [];
  let canceled;
  for await (const event of first.as("ann").subscribe(id)) {
    events.push(event);
    if (events.length === 3) canceled = await third.as("ann").cancel(id);
  }
  expect([stateOf(canceled), stateOf(events.at(-1))]).toEqual(["CANCELED", "CANCELED"]);
  expect(streamedText(events)).toBe(textOf(canceled));
  expect(textOf(canceled)).toBe(counted(canceled.artifacts[0].parts.length));

  await expect.poll(() => second.said("stopped", id)).toMatchObject([{ reason: "canceled" }]);
  expect(second.said("cancelTask", id)).toHaveLength(1);
  expect(await second.as("ann").get(id)).toEqual(canceled);

  const silent = await first.as("ann").start("wait");
  await second.as("ann").cancel(silent.id);
  await expect.poll(() => first.said("stopped", silent.id)).toMatchObject([{ reason: "canceled" }]);
});

test("two answers sent at once to a paused task run once", async () => {
  const { sandboxes, faults } = await startSandboxes(2);
  const [first, second] = sandboxes;

  async function answerTwice(taskId, targets) {
    const replies = await Promise.all(targets.map((target, n) => target.as("ann").send(`short ${n}`, { taskId })));
    expect(replies.map((reply) => reply.error?.code ?? stateOf(reply)).sort()).toEqual([-32004, "COMPLETED"]);
    const answer = `short ${replies.findIndex(({ error }) => !error)}`;
    const task = await second.as("ann").get(taskId);
    expect([textOf(task), task.history.map(({ parts }) => parts[0].text)]).toEqual([
      "done",
      ["ask", "Which one?", answer],
    ]);
    const turns = () => sandboxes.flatMap(({ said }) => said("started", taskId)).map(({ text }) => text);
    await expect.poll(() => turns().sort()).toEqual(["ask", answer]);
  }

  await answerTwice((await first.as("ann").send("ask")).id, [second, second]);

  const { id } = await first.as("ann").send("ask");
  // Both have read the paused task before either claim is handled.
  const bothClaim = deferred();
  let claims = 0;
  faults.inject({
    when: isItemWrite,
    times: 2,
    before: () => (++claims === 2 ? bothClaim.resolve() : bothClaim.promise),
  });
  await answerTwice(id, [first, second]);
});

test("after kill -9 a running task fails with its cause, and a paused one can still be answered", async () => {
  const { sandboxes, clock } = await startSandboxes(2);
  const [doomed, survivor] = sandboxes;
  const paused = await doomed.as("ann").send("ask");
  const [running, followed] = [await doomed.as("ann").start("count"), await doomed.as("ann").start("wait")];
  await expect.poll(async () => textOf(await survivor.as("ann").get(running.id))).toContain("1 ");
  const stream = survivor.as("ann").subscribe(followed.id);
  await stream.next();
  doomed.child.kill("SIGKILL");
  await doomed.exited;
  expect(stateOf(await survivor.as("ann").get(running.id))).toBe("WORKING");

  clock.advance(122);
  const failed = await survivor.as("ann").get(running.id);
  expect([stateOf(failed), textOf(failed)]).toEqual(["FAILED", expect.stringContaining("0 1 ")]);
  expect(failed.status.message.parts[0].text).toContain("stopped before it was finished");
  expect((await collect(stream)).map(stateOf)).toEqual(["FAILED"]);
  expect(stateOf(await survivor.as("ann").send("short", { taskId: paused.id }))).toBe("COMPLETED");
});

test("a silent worker's task is not failed in three lengths of its lease", async () => {
  const { sandboxes, clock, items } = await startSandboxes(2, { LEASE_SECONDS: "2" });
  const [worker, other] = sandboxes;
  // The service's clock moves only when the test says, so a busy machine cannot make the lease lapse.
  Object.defineProperty(clock, "seconds", { value: clock.seconds, writable: true });
  const { id } = await worker.as("ann").start("wait");
  for (let length = 1; length <= 3; length++) {
    clock.seconds += 2;
    expect(stateOf(await other.as("ann").get(id))).toBe("WORKING");
    await expect.poll(async () => (await items.all("ann"))[0].updated_at).toBe(clock.seconds);
  }
  expect([stateOf(await other.as("ann").get(id)), worker.said("stopped", id)]).toEqual(["WORKING", []]);
});

test("two callers known only by call id cannot reach each other's tasks, running, paused or finished", async () => {
  const { sandboxes } = await startSandboxes(2);
  const [worker] = sandboxes;
  const tasks = [
    await worker.as("ann").start("count"),
    await worker.as("ann").send("ask"),
    await worker.as("ann").send("short"),
  ];
  const own = await worker.as("bob").send("short");

  for (const { as } of sandboxes) {
    for (const { id } of tasks) {
      const replies = [
        await as("bob").get(id),
        await as("bob").cancel(id),
        await as("bob").send("short", { taskId: id }),
        ...(await collect(as("bob").subscribe(id))),
        ...(await collect(as("bob").stream("short", { taskId: id }))),
      ];
      expect(replies.map(({ error }) => error?.code)).toEqual(Array(5).fill(-32001));
    }
    expect((await as("bob").list({})).tasks.map(({ id }) => id)).toEqual([own.id]);
    const states = await Promise.all(tasks.map(async ({ id }) => stateOf(await as("ann").get(id))));
    expect(states).toEqual(["WORKING", "INPUT_REQUIRED", "COMPLETED"]);
  }
});

test("a short task costs at most 4 storage requests, and a burst of 2,000 chunks at most 20", async () => {
  const { sandboxes, requests } = await startSandboxes(1);
  const ann = sandboxes[0].as("ann");
  // An agent's first task also creates the store.
  await ann.send("short");

  requests.clear();
  expect(stateOf(await ann.send("short"))).toBe("COMPLETED");
  expect(requests.count).toBeLessThanOrEqual(4);

  requests.clear();
  const events = await collect(ann.stream("burst"));
  expect(requests.count).toBeLessThanOrEqual(20);
  expect([streamedText(events), textOf(await ann.get(events[0].task.id))]).toEqual([counted(2000), counted(2000)]);
});
