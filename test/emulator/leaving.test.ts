import { expect, test } from "vitest";
import { emulate } from "./support/emulator.ts";

const status = (state) => `data: {"result":{"statusUpdate":{"taskId":"t","status":{"state":"TASK_STATE_${state}"}}}}`;

test.each([
  ["a2a", status("COMPLETED"), undefined],
  ["a2a", status("INPUT_REQUIRED"), undefined],
  ["a2a", 'data: {"result":{"message":{}}}', undefined],
  ["openai/responses", "event: response.completed\ndata: {}", undefined],
  ["invocations", "event: result\ndata: {}", undefined],
  ["invocations", "data: [DONE]", undefined],
  ["a2a", status("WORKING"), "The caller left."],
  ["invocations", "event: delta\ndata: 1", "The caller left."],
])("a caller who leaves %s after %j has the problem %s", async (route, EVENT, problem) => {
  const source = `require("node:http").createServer(({ method }, response) => {
    if (method === "GET") return response.end();
    response.writeHead(200, { "content-type": "text/event-stream" }).write(process.env.EVENT + "\\n\\n");
  }).listen(process.env.PORT, "127.0.0.1")`;
  const { send, events } = await emulate({ command: [process.execPath, "-e", source], env: { EVENT } });
  const body = { jsonrpc: "2.0", id: 1, method: "SendStreamingMessage", params: {} };
  const reader = (await send(`protocols/${route}`, { body, headers: { "a2a-version": "1.0" } })).body.getReader();
  await reader.read();
  await reader.cancel();
  await expect
    .poll(() => events.filter(({ type }) => type === "request").map(({ request }) => request.problem))
    .toEqual([problem]);
});
