import assert from "node:assert/strict";
import { test } from "node:test";
import { runAgent } from "foundry-agent-host";
import { agent } from "../src/agent.js";

test("sends a refund to billing", async () => {
  assert.deepEqual(await runAgent(agent, "Urgent: I need a refund."), { queue: "billing", urgent: true });
});

test("refuses an empty ticket", async () => {
  await assert.rejects(runAgent(agent, " "), { errorCode: "VALIDATION_ERROR" });
});
