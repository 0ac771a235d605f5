import { expect, test } from "vitest";
import { onAll } from "./support/callers.ts";
import { durableCases } from "./support/cases.ts";

const setUp = durableCases(() => ({}));

test("a new host resumes a lapsed run as its stored owner, with no request", async () => {
  const { jobs, start, callers } = await setUp();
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
