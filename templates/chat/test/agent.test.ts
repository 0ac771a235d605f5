import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { runAgent } from "foundry-agent-host";
import { type ScriptedReply, scriptedModel, startFoundryServices } from "foundry-agent-host/emulator";
import { agent } from "../src/agent.js";

/** Points `foundryOpenAI()` at a local model that gives these replies, in order. */
async function startModel(t: TestContext, replies: ScriptedReply[]) {
  const models = scriptedModel(replies);
  const services = await startFoundryServices({ models });
  t.after(() => services.close());
  Object.assign(process.env, services.env);
  return models;
}

test("looks an order up, and gives the model its status", async (t) => {
  const { requests } = await startModel(t, [
    { toolCall: { name: "orderStatus", input: { order: "1001" } } },
    { text: "It is on its way." },
  ]);
  assert.equal(await runAgent(agent, "Where is order 1001?"), "It is on its way.");
  assert.match(requests[1].input.at(-1).output, /shipped/);
});

test("says when the model is busy", async (t) => {
  await startModel(t, [{ status: 429 }, { status: 429 }, { status: 429 }]);
  await assert.rejects(runAgent(agent, "Hello."), { errorCode: "MODEL_RATE_LIMITED" });
});
