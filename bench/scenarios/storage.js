import assert from "node:assert/strict";
import { Connection, rpc } from "../connection.js";
import { inTurn, mebibytes, percentile, report, show, target } from "../figures.js";
import { sendTasks } from "../load.js";
import { withServer, withServices } from "../processes.js";

export async function hosted() {
  await withServices(async ({ env, headers, state }) => {
    await state({ latencyMs: 10 });
    const [ours, stock] = await inTurn(3, ["ours", "stock-hosted"], (name) =>
      withServer(name, { env }, async ({ port }) => {
        await sendTasks(port, { calls: 5, connections: 1, headers });
        const before = await state();
        const { p50 } = await sendTasks(port, { calls: 10, connections: 1, headers });
        return { p50, requests: ((await state()).requests - before.requests) / 10 };
      }),
    );
    report(
      `ours: ${show(ours.p50)} ms and ${ours.requests} storage requests; stock: ${show(stock.p50)} ms and ${stock.requests}`,
    );
    target(3 * ours.p50 <= stock.p50, `${show(ours.p50 / stock.p50)} of the stock time (at most a third)`);
  });
}

const PAGES = 11;

/** The median time of a page of 50, walking from the first page on. */
async function pageTime(port, total, headers) {
  const connection = new Connection(port);
  const times = [];
  for (let pageToken = ""; times.length < PAGES; ) {
    const startedAt = performance.now();
    const { result } = JSON.parse((await connection.exchange(rpc("ListTasks", { pageToken }, headers))).body);
    times.push(performance.now() - startedAt);
    assert.deepEqual([result.tasks.length, result.totalSize], [50, total]);
    pageToken = result.nextPageToken;
  }
  connection.close();
  return percentile(times, 50);
}

export async function listing() {
  for (const name of ["ours", "stock"]) {
    await withServer(name, {}, async ({ port }) => {
      await sendTasks(port, { calls: 100_000 });
      report(`${name}, 100,000 tasks in memory: ${show(await pageTime(port, 100_000))} ms a page`);
    });
  }
  await withServices(({ env, headers, state }) =>
    withServer("ours", { env }, async ({ port }) => {
      await sendTasks(port, { calls: 1000, headers });
      const before = await state({ latencyMs: 10 });
      const ms = await pageTime(port, 1000, headers);
      const requests = ((await state()).requests - before.requests) / PAGES;
      report(`ours, 1,000 tasks hosted at 10 ms latency: ${show(ms)} ms and ${requests} storage requests a page`);
      target(requests <= 1 + 10 + 50, "no more than the descriptor, 10 pages of keys and the page's 50 tasks");
    }),
  );
}

export async function heap() {
  await withServices(({ env, headers }) =>
    withServer("ours", { env }, async ({ port, usage }) => {
      const sizes = [];
      for (const calls of [10_000, 40_000, 50_000, 50_000, 50_000]) {
        await sendTasks(port, { calls, headers });
        sizes.push((await usage(true)).heapBytes);
      }
      report(
        `heap after 10,000, 50,000, 100,000, 150,000 and 200,000 hosted calls: ${sizes.map(mebibytes).join(", ")}`,
      );
      const growth = (sizes.at(-1) - sizes[0]) / 190_000;
      target(growth < 16, `${show(growth)} bytes of growth a call (less than any one object)`);
    }),
  );
}
