import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { Connection, post, rpc } from "../connection.js";
import { inTurn, report, show, target } from "../figures.js";
import { withPostgres, withServer, withServices } from "../processes.js";

/** A request with the same key joins the run of the first. */
const REQUESTS = {
  A2A: (text, key, headers) =>
    rpc("SendMessage", { message: { messageId: key, role: "ROLE_USER", parts: [{ text }] } }, headers),
  Responses: (input, key, headers) =>
    post("/responses", JSON.stringify({ input }), { ...headers, "idempotency-key": key }),
  Invocations: (text, key, headers) =>
    post("/invocations", text, { ...headers, "content-type": "text/plain", "idempotency-key": key }),
};

/** Waits for a run of so many steps, and checks its result. */
async function run(port, { protocol = "Invocations", count, how = "serial", key = randomUUID(), headers }) {
  const connection = new Connection(port);
  try {
    const { body } = await connection.exchange(REQUESTS[protocol](`take ${count} ${how}`, key, headers));
    assert.match(body, new RegExp(`sum ${(count * (count + 1)) / 2}\\b`));
  } finally {
    connection.close();
  }
}

export async function steps() {
  await withServices(async (services) => {
    await storageRequests(services);
    await resuming(services);
  });
  await withPostgres(besideDbos);
}

function storageRequests({ env, headers, state }) {
  return withServer("steps", { env }, async ({ port }) => {
    for (const protocol of Object.keys(REQUESTS)) {
      /** The least of three runs, since one may also create the stores or have a heartbeat. */
      async function requestsOf(count, how) {
        const counts = [];
        while (counts.length < 3) {
          const before = await state();
          await run(port, { protocol, count, how, headers });
          counts.push((await state()).requests - before.requests);
        }
        return Math.min(...counts);
      }
      const none = await requestsOf(0);
      const [serial, parallel] = [(await requestsOf(100)) - none, (await requestsOf(100, "parallel")) - none];
      report(`${protocol}: ${none} storage requests for a run with no step`);
      target(serial <= 200, `${serial} more for 100 steps in a row (at most 2 each)`);
      target(parallel < 100, `${parallel} more for 100 parallel steps (they share them)`);
    }
  });
}

/** The clock runs from a fresh process's first request, which repeats the one that was cut off, to its answer. */
async function resuming({ env, headers, state }) {
  for (const protocol of Object.keys(REQUESTS)) {
    const order = { protocol, count: 1000, key: randomUUID(), headers };
    await state({ latencyMs: 0 });
    await withServer("steps", { env: { ...env, CRASH: "yes", LEASE_SECONDS: 1 } }, ({ port }) =>
      assert.rejects(run(port, order), /closed the connection|ECONNRESET/),
    );
    await sleep(2000);
    const before = await state({ latencyMs: 10 });
    await withServer("steps", { env }, async ({ port }) => {
      const startedAt = performance.now();
      await run(port, order);
      const ms = performance.now() - startedAt;
      const requests = (await state()).requests - before.requests;
      const figures = `${show(ms)} ms and ${show(requests)} storage requests`;
      target(ms <= 2000, `${protocol}: resumed after 1,000 steps in ${figures} (at most 2 s at 10 ms latency)`);
    });
  }
}

const RUNS_AT_ONCE = 32;

async function stepsASecond(port, count, runsEach) {
  const startedAt = performance.now();
  const lanes = Array.from({ length: RUNS_AT_ONCE }, async () => {
    for (let done = 0; done < runsEach; done++) await run(port, { count });
  });
  await Promise.all(lanes);
  return (RUNS_AT_ONCE * runsEach * count * 1000) / (performance.now() - startedAt);
}

async function besideDbos(url) {
  const [ours, dbos] = await inTurn(3, ["steps", "dbos"], (name) =>
    withServer(name, { env: { AGENTSERVER_STORAGE_URL: url }, flags: ["--no-deprecation"] }, async ({ port }) => {
      await stepsASecond(port, 10, 5);
      return { 100: await stepsASecond(port, 100, 1), 10: await stepsASecond(port, 10, 5) };
    }),
  );
  for (const count of [100, 10]) {
    report(`PostgreSQL, runs of ${count} steps: ours ${show(ours[count])} steps a second; DBOS ${show(dbos[count])}`);
    target(ours[count] >= 2 * dbos[count], `${show(ours[count] / dbos[count])} times DBOS's rate (at least twice)`);
  }
}
