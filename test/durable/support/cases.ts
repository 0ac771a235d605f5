// What must hold on every protocol and in every kind of storage. The protocols run at once, against the same processes.
import { expect, test } from "vitest";
import { newCallers, onAll, outcomeOf } from "./callers.ts";
import { startWorker, watchJobs } from "./jobs.ts";

const STEPS = Array.from({ length: 10 }, (_, index) => `step ${index + 1}`);
const LAST_TURN = "(7 begun done) (8 begun done) (9 begun done) (10 begun done) Total: 155";

/** `useStorage` prepares a test's storage, and may give `headers()`, and `lapse()` to move the clock past a lease. */
export function durableCases(useStorage) {
  async function setUp(common = {}) {
    const { headers = () => ({ "x-agent-user-id": "ann" }), lapse = () => {}, ...storage } = await useStorage();
    const jobs = watchJobs();
    const start = (own) =>
      startWorker({ AGENTSERVER_STATE_ROOT: jobs.folder, ...jobs.env, ...common, ...own }, headers);
    return { ...storage, jobs, start, lapse, callers: newCallers() };
  }

  async function answerBothQuestions(callers, host, waitsAt) {
    await callers.each(async (caller) => {
      await caller.start(host, { job: "tenSteps", waitsAt });
      for (const answer of ['{ "budget": 100 }', "yes"]) {
        expect((await caller.outcome(host)).state).toBe("input_required");
        await caller.send(host, answer);
      }
    });
  }

  /** Follows each run, and returns once each follower has seen this text. */
  async function followUntil(callers, host, text) {
    const views = new Map(callers.all.map((caller) => [caller, caller.newView()]));
    const seen = () => callers.each((caller) => outcomeOf(views.get(caller).reader.reply));
    const follow = (from) => callers.each((caller) => caller.follow(from, views.get(caller)));
    const ended = follow(host).catch((error) => error);
    await expect.poll(seen).toMatchObject(onAll({ text: expect.stringContaining(text) }));
    return { seen, follow, ended };
  }

  test("ten steps and two questions cost ten executions, and eleven with a kill, which no result or follower shows", async () => {
    const { jobs, start, lapse, callers } = await setUp();
    const [first, second] = await Promise.all([start(), start()]);
    const unbroken = newCallers("unbroken");
    await answerBothQuestions(unbroken, second);
    const expected = await unbroken.each((caller) => caller.outcome(second));
    expect(expected).toEqual(onAll({ state: "completed", text: expect.stringContaining(LAST_TURN) }));
    expect(await unbroken.each(jobs.events)).toEqual(onAll(STEPS));

    await answerBothQuestions(callers, first, "step 8");
    await jobs.reach(callers, "step 8");
    const cutOff = await followUntil(callers, first, "(8 begun");
    const elsewhere = await followUntil(callers, second, "(7 begun");
    await first.stop("SIGKILL");
    await cutOff.ended;
    await lapse();
    const reconnected = cutOff.follow(second);
    await jobs.reach(callers, "step 8", 2);
    jobs.openGate();
    await Promise.all([reconnected, elsewhere.ended]);

    expect(await callers.each((caller) => caller.outcome(second))).toEqual(expected);
    expect(await cutOff.seen()).toEqual(expected);
    expect(await elsewhere.seen()).toEqual(expected);
    expect(await callers.each(jobs.events)).toEqual(onAll(STEPS.toSpliced(7, 0, "step 8")));
    // The step that ran twice had the same key both times, and no other step of any run had it.
    expect(new Set(callers.all.flatMap(jobs.notes).map(({ key }) => key)).size).toBe(30);
  });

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

  test("an input that kills the process each time ends as failed", async () => {
    const { jobs, start, lapse, callers } = await setUp();
    let host = await start();
    await callers.each((caller) => caller.start(host, { job: "poison", waitsAt: "first" }));
    jobs.openGate();
    let outcomes;
    for (let crashes = 0; crashes < 3; crashes++) {
      expect(await host.exited).toBe("SIGKILL");
      host = await start();
      await lapse();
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
    // No lease lapses in this test.
    const { jobs, start, callers } = await setUp({ LEASE_SECONDS: "600" });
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

  return setUp;
}
