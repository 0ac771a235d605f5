import { expect, test } from "vitest";
import { wireClient } from "../support/a2a.ts";
import { DEPLOYMENT, NO_TIMERS, PARENT_ID, startAgent, TRACE_ID, TRACEPARENT } from "./support/agent.ts";
import { startCollector, startIngestion } from "./support/collectors.ts";

// The message "wait" makes the run wait for standard input.
const AGENT = {
  before: `
    import { AgentCard, Task, TaskStatusUpdateEvent } from "@a2a-js/sdk";
    import { AgentEvent } from "@a2a-js/sdk/server";
    import { a2a, MemoryTaskStore } from "foundry-agent-host/a2a";
    const supportedInterfaces = [{ url: "/a2a", protocolBinding: "JSONRPC", protocolVersion: "1.0" }];
    const card = AgentCard.fromJSON({ name: "on-card", description: "d", version: "1.2.3", supportedInterfaces });
    let go;
    async function execute({ taskId, contextId, userMessage }, bus) {
      const artifacts = [{ artifactId: "a", parts: [{ text: "SECRET artifact" }] }];
      bus.publish(AgentEvent.task(Task.fromJSON({ id: taskId, contextId, artifacts, status: { state: "TASK_STATE_WORKING" } })));
      if (userMessage.parts[0].content.value === "wait") await new Promise((resolve) => (go = resolve));
      work();
      const status = { state: "TASK_STATE_COMPLETED" };
      bus.publish(AgentEvent.statusUpdate(TaskStatusUpdateEvent.fromJSON({ taskId, contextId, status })));
    }
    process.stdin.on("data", () => go());`,
  protocols: "a2a({ card, executor: { execute, async cancelTask() {} }, taskStore: new MemoryTaskStore() })",
};
const HOSTED = { ...DEPLOYMENT, ...NO_TIMERS, FOUNDRY_HOSTING_ENVIRONMENT: "1" };
const CALLER = { traceparent: TRACEPARENT, "x-agent-user-id": "ada", "x-agent-foundry-call-id": "SECRET-call" };

test("a hosted send is exported as one tree, with no content", async () => {
  const [collector, ingestion] = [await startCollector("http/protobuf"), await startIngestion()];
  const agent = await startAgent({ ...collector.env, ...ingestion.env, ...HOSTED }, AGENT);
  const client = wireClient(agent.url, CALLER);
  const task = await client.send("SECRET text", { contextId: "c1", metadata: { note: "SECRET" } });

  const invocation = await collector.span("invoke_agent deployed");
  const operation = await collector.span("SendMessage");
  const shared = { "a2a.task.id": task.id, "gen_ai.conversation.id": "c1", correlationId: TRACE_ID };
  const deployed = { "gen_ai.agent.name": "deployed", "gen_ai.agent.version": "7", "gen_ai.agent.id": "deployed:7" };
  expect(invocation).toMatchObject({
    traceId: TRACE_ID,
    parentSpanId: PARENT_ID,
    kind: 1,
    scope: "azure.ai.agentserver.a2a",
    attributes: {
      ...shared,
      ...deployed,
      "gen_ai.operation.name": "invoke_agent",
      "microsoft.session.id": "sandbox-1",
    },
  });
  expect(operation).toMatchObject({
    parentSpanId: invocation.spanId,
    kind: 2,
    attributes: { ...shared, "gen_ai.agent.name": "on-card", "gen_ai.agent.version": "1.2.3" },
  });
  expect(await collector.span("work")).toMatchObject({
    parentSpanId: operation.spanId,
    attributes: { ...deployed, "gen_ai.conversation.id": "c1" },
  });
  expect(await collector.log("POST /a2a 200")).toMatchObject({ spanId: operation.spanId });

  await client.get("missing");
  const properties = { "microsoft.foundry.project.id": DEPLOYMENT.FOUNDRY_PROJECT_ARM_ID };
  expect(await ingestion.item("SendMessage")).toMatchObject({ baseType: "RequestData", success: true, properties });
  expect(await ingestion.item("invoke_agent deployed")).toMatchObject({ baseType: "RemoteDependencyData", properties });
  expect(await ingestion.item("GetTask")).toMatchObject({ success: false, properties: { "error.type": "-32001" } });
  expect(collector.text() + JSON.stringify(ingestion.requests) + agent.output()).not.toContain("SECRET");
});

test("a background run is a child of its send, has the conversation id that the host made, and is flushed", async () => {
  const collector = await startCollector();
  const agent = await startAgent({ ...collector.env, ...NO_TIMERS }, AGENT);
  const { contextId } = await wireClient(agent.url, CALLER).start("wait");
  const operation = await collector.span("SendMessage");
  expect(operation.parentSpanId).toBe(PARENT_ID);
  expect(operation.attributes["gen_ai.conversation.id"]).toBeUndefined();
  await collector.point("agent_host.runs.active", 1);

  agent.child.stdin.write("go");
  const attributes = { "gen_ai.conversation.id": contextId };
  expect(await collector.span("work")).toMatchObject({ parentSpanId: operation.spanId, attributes });
  expect(await collector.point("agent_host.turns", 1)).toMatchObject({ protocol: "a2a", outcome: "completed" });
});
