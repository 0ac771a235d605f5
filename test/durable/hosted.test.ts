// Processes on Foundry's emulated storage, with no gateway: a run goes on when its owner asks about it.
import { join } from "node:path";
import { expect, test } from "vitest";
import { startServices } from "../support/services.ts";
import { newCallers, onAll } from "./support/callers.ts";
import { reentryCases, setUpWith, takeoverCases } from "./support/cases.ts";

const setUp = setUpWith(async () => {
  const services = await startServices();
  return { services, headers: () => services.as("ann"), advance: (seconds) => services.clock.advance(seconds) };
});

takeoverCases(setUp);
reentryCases(setUp);

test("a session's next message answers a question that its run asked in another sandbox", async () => {
  const { jobs, start, services } = await setUp();
  const startSandbox = (id) => start({ ...services.sessionEnv(id), AGENTSERVER_STATE_ROOT: join(jobs.folder, id) });
  const [own, other] = await Promise.all([startSandbox("own"), startSandbox("other")]);
  const callers = newCallers("job", ["invocations"]);
  const [caller] = callers.all;
  await caller.start(own, { job: "askLater", waitsAt: "first" });
  await jobs.reach(callers, "first");
  await own.stop("SIGTERM");
  jobs.openGate();
  expect((await caller.outcome(other)).state).toBe("input_required");
  const restarted = await startSandbox("own");
  expect(await (await caller.request(restarted, "", { body: "red" })).text()).toContain("You chose red.");
});

test("after a storage outage that outlasts the lease, a run goes on with no request", async () => {
  const { jobs, start, callers, services } = await setUp();
  const host = await start({ ...services.sessionEnv("own"), LEASE_SECONDS: "2" });
  await callers.each((caller) => caller.start(host, { job: "threeSteps", waitsAt: "second" }));
  await jobs.reach(callers, "second");
  services.faults.inject({ status: 503, times: Infinity });
  await expect
    .poll(() => host.logs().filter(({ msg }) => msg.includes("could not be stored, so it stops")))
    .toHaveLength(3);
  services.faults.clear();
  jobs.openGate();
  await jobs.reach(callers, "third");
  await expect.poll(() => services.tasks.list()).toEqual([]);
  expect(await callers.each((caller) => caller.outcome(host))).toMatchObject(onAll({ state: "completed" }));
});
