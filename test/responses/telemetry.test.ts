import { expect, test } from "vitest";
import { PARENT_ID, post, startAgent } from "../telemetry/support/agent.ts";
import { startCollector } from "../telemetry/support/collectors.ts";

test("a background run joins its request's trace, with the protocol's baggage", async () => {
  const collector = await startCollector();
  const before = `import { responses } from "foundry-agent-host/responses";`;
  const protocols = `responses({ respond: () => new Promise((resolve) => setTimeout(() => resolve(work()), 20)) })`;
  const { url } = await startAgent(collector.env, { before, protocols });
  const sent = { background: true, conversation: "c1", agent_session_id: "s1" };
  const { id } = await (await post(`${url}/responses`, sent, { "x-request-id": "r1" })).json();

  const turn = await collector.span("invoke_agent");
  expect(turn.parentSpanId).toBe(PARENT_ID);
  expect(await collector.span("work")).toMatchObject({
    parentSpanId: turn.spanId,
    attributes: { "gen_ai.conversation.id": "c1", "microsoft.session.id": "s1" },
  });
  expect((await collector.log("Working.")).attributes).toMatchObject({
    responseId: id,
    "azure.ai.agentserver.response_id": id,
    "azure.ai.agentserver.streaming": "False",
    "azure.ai.agentserver.x-request-id": "r1",
  });
  expect(await collector.point("agent_host.turns", 1)).toMatchObject({ protocol: "responses", outcome: "completed" });
});
