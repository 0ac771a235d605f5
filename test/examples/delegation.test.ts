import { expect, test } from "vitest";
import { callerOf, emulate } from "../emulator/support/emulator.ts";
import { stateOf, userMessage } from "../support/a2a.ts";

const TRACE_ID = "0af7651916cd43dd8448eb211c80319c";

test("the editor calls the writer, and the trace, the correlation id and a cancel carry over", {
  timeout: 60_000,
}, async () => {
  const emulator = await emulate({ cwd: "examples/delegation", command: undefined, env: { LOG_LEVEL: "info" } });
  const { rpc, ask } = callerOf(emulator.agents.editor, "alice");
  const overview = async () => (await ask(`${emulator.url}/inspector/overview`)).body;
  const writerLogs = () => emulator.events.flatMap(({ sandbox, log }) => (sandbox?.agent === "writer" && log) || []);

  const traceparent = `00-${TRACE_ID}-b7ad6b7169203331-01`;
  const headers = { traceparent, "x-client-correlation-id": "order 7, 100%", "content-type": "text/plain" };
  const reply = await emulator.send("protocols/invocations?agent_session_id=editing-1", { body: "good news", headers });
  expect(await reply.text()).toContain("The writer proposes: GOOD NEWS");
  expect(writerLogs().find(({ message }) => message === "Writing a headline.").fields).toMatchObject({
    caller: "agent:editor",
    correlationId: "order 7, 100%",
  });
  const calls = (await overview()).calls.filter(({ agent }) => agent === "writer");
  expect(calls.map(({ traceId }) => traceId)).toEqual([TRACE_ID, TRACE_ID]);
  expect(calls.flatMap(({ notes }) => notes)).toEqual([]);

  const inSession = (method, params) => rpc(method, params, undefined, "?agent_session_id=editing-1");
  const long = { message: userMessage("word ".repeat(1000)), configuration: { returnImmediately: true } };
  const { id } = (await inSession("SendMessage", long)).body.result.task;
  const writerTasks = async () => (await overview()).tasks.filter(({ agent }) => agent === "writer");
  await expect.poll(writerTasks, { timeout: 20_000 }).toMatchObject([{ state: "working" }, { state: "completed" }]);
  expect(stateOf((await inSession("CancelTask", { id })).body.result)).toBe("CANCELED");
  await expect.poll(writerTasks, { timeout: 20_000 }).toMatchObject([{ state: "canceled" }, { state: "completed" }]);
  // The stream ends only once the writer's own sandbox has stopped the work.
  await expect.poll(() => emulator.sandboxes().some(({ requests }) => requests > 0), { timeout: 20_000 }).toBe(false);

  const [{ id: writerTask }] = await writerTasks();
  const stolen = await callerOf(emulator.agents.writer, "alice").rpc("GetTask", { id: writerTask });
  expect(stolen.body.error.code).toBe(-32001);
});
