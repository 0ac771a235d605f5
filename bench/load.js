import assert from "node:assert/strict";
import { Connection, message, rpc } from "./connection.js";
import { percentile } from "./figures.js";

/** Stands in a request for the text of each call, which has the same length. */
export const TEXT = "@".repeat(10);

/** Sends a request again and again, each time with its own text, and checks every answer. */
export async function sendCalls(port, { request, isAnswer, calls, connections = 32 }) {
  const [head, tail] = request.split(TEXT);
  const times = [];
  let started = 0;
  async function work() {
    const connection = new Connection(port);
    while (started < calls) {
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
    rate: (calls * 1000) / (performance.now() - startedAt),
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

/** The warmed-up rate and latency of a server, and its processor time for one call. */
export async function measureRate(server, calls, load = tasks()) {
  await sendCalls(server.port, { ...load, calls: calls / 3 });
  const before = await server.usage();
  const result = await sendCalls(server.port, { ...load, calls });
  return { ...result, cpu: ((await server.usage()).cpuMicroseconds - before.cpuMicroseconds) / calls };
}
