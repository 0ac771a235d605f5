// What must hold on every protocol and in every kind of storage. The protocols run at once, against the same processes.
import { expect, test } from "vitest";
import { newCallers, onAll, outcomeOf } from "./callers.ts";
import { startWorker, watchJobs } from "./jobs.ts";

const STEPS = Array.from({ length: 10 }, (_, index) => `step ${index + 1}`);
const ANSWERS = ['{ "budget": 100 }', "yes"];
/** The step of each turn in which a process is killed. */
const CUT_OFF = [2, 5, 8];

/** All that a caller has been told. Protocols name their parts as they like. */
function contentOf({ state, parts, usage, question }) {
  const said = parts.map(({ id: _id, ...part }) => part).filter(({ text }) => text !== "");
  return { state, said: said.toSorted((a, b) => a.type.localeCompare(b.type)), usage, question: question?.text };
}

/**
 * `useStorage` prepares a test's storage, and may give a caller's `headers()`, and `advance(seconds)` for the store's
 * clock. Leases are long and lapse when that clock is moved, so that a busy machine loses none.
 */
export function setUpWith(useStorage) {
  return async function setUp(common = {}) {
    const jobs = watchJobs();
    const { headers = () => ({ "x-agent-user-id": "ann" }), advance = jobs.advance, ...storage } = await useStorage();
    const start = (own) =>
      startWorker({ AGENTSERVER_STATE_ROOT: jobs.folder, ...jobs.env, ...common, ...own }, headers);
    return { ...storage, jobs, start, lapse: () => advance(31), callers: newCallers() };
  };
}

/** Follows each run, and returns once each follower has seen this text. */
async function followUntil(callers, host, text) {
  const views = new Map(callers.all.map((caller) => [caller, caller.newView()]));
  const seen = (read = outcomeOf) => callers.each((caller) => read(views.get(caller).reader.reply));
  const follow = (from) => callers.each((caller) => caller.follow(from, views.get(caller)));
  const ended = follow(host).catch((error) => error);
  await expect.poll(seen).toMatchObject(onAll({ text: expect.stringContaining(text) }));
  return { seen, follow, ended };
}

/** The cases that depend on how the storage orders and fences writes. */
export function takeoverCases(setUp) {
  test("ten steps and two questions cost ten executions, and eleven with a kill, which no result or follower shows", async () => {
    const { jobs, start, lapse } = await setUp();
    const [doomed, survivor] = await Promise.all([start(), start({ LEASE_SECONDS: "600" })]);
    const answer = (callers, host, text) =>
      callers.each(async (caller) => {
        expect((await caller.outcome(host)).state).toBe("input_required");
        await caller.send(host, text);
      });
    const stored = (callers) =>
      callers.each(async (caller) => {
        await caller.outcome(survivor);
        return contentOf(await caller.get(survivor));
      });

    /** Brings a run of each protocol to the step of this turn, and follows it from there on each of the hosts. */
    async function runUpTo(turn, label, hosts) {
      const callers = newCallers(`${label} in turn ${turn}`);
      const waitsAt = `step ${CUT_OFF[turn]}`;
      await callers.each((caller) => caller.start(hosts[0], { job: "tenSteps", waitsAt }));
      for (const text of ANSWERS.slice(0, turn)) await answer(callers, hosts[0], text);
      await jobs.reach(callers, waitsAt);
      const followers = await Promise.all(hosts.map((host) => followUntil(callers, host, `begun ${CUT_OFF[turn]}`)));
      return { callers, followers, waitsAt };
    }
    const turns = await Promise.all(
      CUT_OFF.map(async (_, turn) => ({
        unbroken: await runUpTo(turn, "unbroken", [survivor]),
        killed: await runUpTo(turn, "killed", [doomed, survivor]),
      })),
    );

    await doomed.stop("SIGKILL");
    await lapse();
    for (const { killed } of turns) {
      const [cutOff] = killed.followers;
      await cutOff.ended;
      cutOff.ended = cutOff.follow(survivor);
    }
    for (const { killed } of turns) await jobs.reach(killed.callers, killed.waitsAt, 2);
    jobs.openGate();

    for (const [turn, { unbroken, killed }] of turns.entries()) {
      const [expected, ...seen] = await Promise.all(
        [...unbroken.followers, ...killed.followers].map(({ ended, seen }) => ended.then(() => seen(contentOf))),
      );
      expect(seen).toEqual([expected, expected]);
      for (const text of ANSWERS.slice(turn)) {
        expect(await stored(killed.callers)).toEqual(await stored(unbroken.callers));
        await Promise.all([killed, unbroken].map(({ callers }) => answer(callers, survivor, text)));
      }
      expect(await stored(killed.callers)).toEqual(await stored(unbroken.callers));
      expect(await killed.callers.each((caller) => caller.outcome(survivor))).toEqual(
        onAll({ state: "completed", text: expect.stringMatching(/\( begun 10\) Total: 155$/) }),
      );
      expect(await unbroken.callers.each(jobs.events)).toEqual(onAll(STEPS));
      expect(await killed.callers.each(jobs.events)).toEqual(onAll(STEPS.toSpliced(CUT_OFF[turn], 0, killed.waitsAt)));
      // The step that ran twice had the same key both times, and no other step of these runs had it.
      expect(new Set(killed.callers.all.flatMap(jobs.notes).map(({ key }) => key)).size).toBe(30);
    }
  });

  test("a frozen worker that thaws after a takeover stores nothing, and starts no step", async () => {
    const { jobs, start, lapse, callers } = await setUp();
    const [frozen, second] = await Promise.all([start(), start()]);
    await callers.each((caller) => caller.start(frozen, { job: "threeSteps", waitsAt: "second" }));
    await jobs.reach(callers, "second");
    const onFrozen = await followUntil(callers, frozen, "first by");
    frozen.child.kill("SIGSTOP");
    await lapse();
    const outcomes = callers.each((caller) => caller.outcome(second));
    await jobs.reach(callers, "second", 2);

    // The old worker's step returns first, while the run is still open.
    jobs.openGate(frozen.pid);
    frozen.child.kill("SIGCONT");
    await callers.each((caller) => caller.get(frozen));
    jobs.openGate();
    const text = `first by ${frozen.pid}. second by ${second.pid}. third by ${second.pid}. `;
    expect(await outcomes).toEqual(onAll({ state: "completed", text }));
    await onFrozen.ended;
    expect(await onFrozen.seen()).toEqual(await outcomes);
    expect(await callers.each((caller) => caller.outcome(frozen))).toEqual(await outcomes);
    expect(await callers.each(jobs.events)).toEqual(
      onAll(["entered", "first", "second", "entered", "second", "third"]),
    );
  });
}

/** The cases about whether, and how, a run is entered again. */
export function reentryCases(setUp) {
  test("parallel branches that finished in another order keep their own outcomes", async () => {
    const { jobs, start, lapse, callers } = await setUp();
    const [first, second] = await Promise.all([start(), start()]);
    await callers.each((caller) => caller.start(first, { job: "branches", waitsAt: "last" }));
    await jobs.reach(callers, "last");
    await first.stop("SIGKILL");
    await lapse();
    jobs.openGate();
    const outcomes = await callers.each((caller) => caller.outcome(second));
    expect(outcomes).toEqual(onAll({ state: "completed", text: "saved slow, saved fast" }));
    expect(await callers.each(jobs.events)).toEqual(onAll(["slow", "fast", "save fast", "save slow", "last", "last"]));
  });

  test("an input that kills the process each time ends as failed", async () => {
    const { jobs, start, lapse, callers } = await setUp();
    let host = await start();
    await callers.each((caller) => caller.start(host, { job: "poison", waitsAt: "first" }));
    jobs.openGate();
    let outcomes;
    for (let crashes = 0; crashes < 3; crashes++) {
      expect(await host.exited).toBe("SIGKILL");
      await lapse();
      host = await start();
      outcomes = callers.each((caller) => caller.outcome(host)).catch((error) => error);
    }
    expect(await outcomes).toMatchObject(onAll({ state: "failed" }));
    expect(await callers.each(async (caller) => (await caller.get(host)).failure.text)).toEqual(
      onAll(expect.stringContaining("3 times in a row")),
    );
    expect(await callers.each(jobs.events)).toEqual(onAll(["first", "poison", "poison", "poison"]));
  });

  test("a run that is not durable fails after a kill or a stop, and is never entered twice", async () => {
    const { jobs, start, lapse, callers } = await setUp({ KIND: "plain" });
    const stopped = newCallers("stopped");
    // Even a host whose agent has become durable must leave these runs alone.
    const [first, second, third] = await Promise.all([start(), start(), start({ KIND: "durable" })]);
    await callers.each((caller) => caller.start(first, { job: "threeSteps", waitsAt: "second" }));
    await stopped.each((caller) => caller.start(second, { job: "threeSteps", waitsAt: "second" }));
    await Promise.all([jobs.reach(callers, "second"), jobs.reach(stopped, "second")]);
    expect(await Promise.all([first.stop("SIGKILL"), second.stop("SIGTERM")])).toEqual(["SIGKILL", 0]);
    jobs.openGate();
    expect(await stopped.each((caller) => caller.get(third))).toMatchObject(onAll({ state: "failed" }));
    await lapse();
    expect(await callers.each((caller) => caller.outcome(third))).toMatchObject(onAll({ state: "failed" }));
    for (const { each } of [callers, stopped])
      expect(await each(jobs.events)).toEqual(onAll(["entered", "first", "second"]));
  });

  test("SIGTERM hands a durable run back at once, and that is no crash however often it happens", async () => {
    const { jobs, start, callers } = await setUp();
    let host = await start();
    await callers.each((caller) => caller.start(host, { job: "threeSteps", waitsAt: "second" }));
    for (let stops = 1; stops <= 3; stops++) {
      await jobs.reach(callers, "second", stops);
      expect(await host.stop("SIGTERM")).toBe(0);
      host = await start();
      expect(await callers.each((caller) => caller.get(host))).toMatchObject(onAll({ state: "working" }));
    }
    jobs.openGate();
    expect(await callers.each((caller) => caller.outcome(host))).toMatchObject(onAll({ state: "completed" }));
    expect(await callers.each((caller) => jobs.events(caller).filter((event) => event === "first").length)).toEqual(
      onAll(1),
    );
  });
}
