import assert from "node:assert/strict";
import { Connection, message, rpc } from "./connection.js";
import { inTurn, percentile } from "./figures.js";
import { withServer } from "./processes.js";

/** Stands in a request for the text of each call, which has the same length. */
export const TEXT = "@".repeat(10);

/** Sends a request again and again, each time with its own text, and checks every answer. */
export async function sendCalls(port, { request, isAnswer, calls = Infinity, seconds = Infinity, connections = 32 }) {
  const [head, tail] = request.split(TEXT);
  const times = [];
  let started = 0;
  async function work() {
    const connection = new Connection(port);
    while (started < calls && performance.now() - startedAt < seconds * 1000) {
      const text = `n${String(started++).padStart(9, "0")}`;
      const sentAt = performance.now();
      const { status, body } = await connection.exchange(head + text + tail);
      times.push(performance.now() - sentAt);
      assert.ok(status === 200 && isAnswer(JSON.parse(body), text), body);
    }
    connection.close();
  }
  const startedAt = performance.now();
  await Promise.all(Array.from({ length: connections }, work));
  return {
    calls: started,
    rate: (started * 1000) / (performance.now() - startedAt),
    p50: percentile(times, 50),
    p99: percentile(times, 99),
  };
}

/** SendMessage, whose task ends with the text after `prefix`. */
export const tasks = (headers, prefix = "") => ({
  request: rpc("SendMessage", message(TEXT), headers),
  isAnswer: ({ result: { task } = {} }, text) =>
    task?.status.state === "TASK_STATE_COMPLETED" && task.artifacts[0].parts[0].text === prefix + text,
});

export const sendTasks = (port, { headers, ...load }) => sendCalls(port, { ...tasks(headers), ...load });

/**
 * The rate and latency of each server, and its processor time for one call. All are started and warmed up, and then
 * take turns, so that a change in the machine's speed meets them alike.
 */
export async function measureRates(servers, load = tasks(), started = []) {
  if (started.length < servers.length) {
    const { name, ...options } = servers[started.length];
    return withServer(name, options, (server) => measureRates(servers, load, [...started, server]));
  }
  // Rates go on rising for about five seconds, while V8 compiles.
  for (const { port } of started) await sendCalls(port, { ...load, seconds: 6 });
  return inTurn(15, started, async ({ port, usage }) => {
    const before = await usage();
    const result = await sendCalls(port, { ...load, seconds: 0.4 });
    return { ...result, cpu: ((await usage()).cpuMicroseconds - before.cpuMicroseconds) / result.calls };
  });
}
