import { expect, test } from "vitest";
import { onAll } from "./support/callers.ts";
import { setUpWith, takeoverCases } from "./support/cases.ts";

const setUp = setUpWith(() => ({}));

takeoverCases(setUp);

test("a new host resumes a lapsed run as its stored owner, with no request", async () => {
  const { jobs, start, callers } = await setUp({ LEASE_SECONDS: "2" });
  const first = await start();
  await callers.each((caller) => caller.start(first, { job: "threeSteps", waitsAt: "second" }));
  await jobs.reach(callers, "second");
  await first.stop("SIGKILL");
  jobs.openGate();
  const second = await start();
  await jobs.reach(callers, "third");
  const users = (caller) => jobs.notes(caller).flatMap(({ userId }) => userId ?? []);
  expect(await callers.each(users)).toEqual(onAll(["ann", "ann"]));
  expect(await callers.each((caller) => caller.outcome(second))).toMatchObject(onAll({ state: "completed" }));
  const bob = { ...second, headers: () => ({ "x-agent-user-id": "bob" }) };
  for (const caller of callers.all) await expect(caller.get(bob)).rejects.toThrow(/404|not found/);
});

test("another version goes on with a run, says so, and waits only once for the steps that it has dropped", async () => {
  const { jobs, start, callers } = await setUp();
  const first = await start({ VERSION: "1" });
  await callers.each((caller) => caller.start(first, { job: "changing", waitsAt: "step 10" }));
  await jobs.reach(callers, "step 10");
  await first.stop("SIGTERM");
  jobs.openGate();
  const second = await start({ VERSION: "2" });
  // A wait for each of the ten would outlast this poll.
  await jobs.reach(callers, "step 10", 2);
  expect(await callers.each((caller) => caller.outcome(second))).toEqual(
    onAll({ state: "completed", text: "Version 2" }),
  );
  expect(await callers.each((caller) => jobs.events(caller).length)).toEqual(onAll(11));
  expect(second.logs().filter(({ startedBy }) => startedBy === "1")).toHaveLength(3);
});
