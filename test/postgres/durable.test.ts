// These need a server: scripts/with-postgres.sh npx vitest run test/postgres
import { describe, expect, test } from "vitest";
import { newCallers, onAll } from "../durable/support/callers.ts";
import { reentryCases, setUpWith, takeoverCases } from "../durable/support/cases.ts";
import { useDatabase } from "./database.ts";

describe.skipIf(!process.env.TEST_POSTGRES_URL)("durable runs on PostgreSQL", () => {
  const setUp = setUpWith(useDatabase);

  takeoverCases(setUp);
  reentryCases(setUp);

  test("of three hosts on one database one is killed, and the others finish each of its runs once, with no request", async () => {
    const { jobs, start, sql } = await setUp({ LEASE_SECONDS: "3" });
    const hosts = await Promise.all([start(), start(), start()]);
    const [killed, ...others] = hosts;
    const runs = Array.from({ length: 9 }, (_, index) => ({
      callers: newCallers(`job ${index}`),
      host: hosts[index % 3],
    }));
    for (const { callers, host } of runs) {
      await callers.each((caller) => caller.start(host, { job: "threeSteps", waitsAt: "second" }));
      await jobs.reach(callers, "second");
    }
    await killed.stop("SIGKILL");
    for (const { callers, host } of runs) await jobs.reach(callers, "second", host === killed ? 2 : 1);
    jobs.openGate();

    for (const { callers, host } of runs) {
      await jobs.reach(callers, "third");
      const again = host === killed ? ["entered", "second"] : [];
      expect(await callers.each(jobs.events)).toEqual(onAll(["entered", "first", "second", ...again, "third"]));
      const [one, other] = await Promise.all(others.map((to) => callers.each((caller) => caller.outcome(to))));
      expect(one).toEqual(
        onAll({ state: "completed", text: expect.stringMatching(`^first by ${host.pid}\\. second`) }),
      );
      expect(other).toEqual(one);
    }
    await expect
      .poll(() => sql("SELECT key FROM agent_host_items WHERE store = 'agent-host/durable-runs'"))
      .toEqual([]);
  });
});
