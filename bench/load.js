import assert from "node:assert/strict";
import { Connection, message, rpc } from "./connection.js";
import { percentile } from "./figures.js";

/** Sends `calls` four-event tasks, each with its own text, and checks every answer. */
export async function sendTasks(port, { calls, connections = 32, headers }) {
  const [head, tail] = rpc("SendMessage", message("@".repeat(10)), headers).split("@".repeat(10));
  const times = [];
  let started = 0;
  async function work() {
    const connection = new Connection(port);
    while (started < calls) {
      const text = `n${String(started++).padStart(9, "0")}`;
      const sentAt = performance.now();
      const { body } = await connection.exchange(head + text + tail);
      times.push(performance.now() - sentAt);
      const task = JSON.parse(body).result?.task;
      assert.ok(task?.status.state === "TASK_STATE_COMPLETED" && task.artifacts[0].parts[0].text === text, body);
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

/** The warmed-up rate and latency of a server, and its processor time for one call. */
export async function measureRate(server, calls) {
  await sendTasks(server.port, { calls: calls / 3 });
  const before = await server.usage();
  const result = await sendTasks(server.port, { calls });
  return { ...result, cpu: ((await server.usage()).cpuMicroseconds - before.cpuMicroseconds) / calls };
}
