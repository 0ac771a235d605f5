// One host process. Each message says what its turn does: { chunks, gapMs, end }.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { AgentCard, Task, TaskArtifactUpdateEvent, TaskStatusUpdateEvent } from "@a2a-js/sdk";
import { AgentEvent } from "@a2a-js/sdk/server";
import { createHost, getRequestContext } from "foundry-agent-host";
import { a2a } from "foundry-agent-host/a2a";
import { hostOptions, reportToFleet, settings } from "../member.mjs";

const { leaseSeconds } = settings;

const card = AgentCard.fromJSON({
  name: "chaos",
  description: "Streams numbered chunks, and then ends as it is told to.",
  version: "1.0.0",
  supportedInterfaces: [{ url: "/a2a", protocolBinding: "JSONRPC", protocolVersion: "1.0" }],
  capabilities: { streaming: true },
});

async function execute({ taskId, contextId, task, userMessage, referenceTasks = [] }, bus) {
  const { chunks, gapMs, end } = JSON.parse(userMessage.parts[0].content.value);
  const { signal } = getRequestContext();
  const ids = { taskId, contextId };
  if (!task) {
    const metadata = { references: referenceTasks.map((reference) => reference.contextId) };
    const status = { state: "TASK_STATE_WORKING" };
    bus.publish(AgentEvent.task(Task.fromJSON({ id: taskId, contextId, status, metadata })));
  }
  for (let index = 0; index < chunks; index++) {
    const artifact = { artifactId: "out", parts: [{ text: `${userMessage.messageId}#${index} ` }] };
    bus.publish(AgentEvent.artifactUpdate(TaskArtifactUpdateEvent.fromJSON({ ...ids, artifact, append: true })));
    if (gapMs) await sleep(gapMs, undefined, { signal });
  }
  if (end === "FAILED") throw new Error("The agent was told to fail.");
  const message = { messageId: randomUUID(), role: "ROLE_AGENT", parts: [{ text: `After ${userMessage.messageId}` }] };
  const status = { state: `TASK_STATE_${end}`, message };
  bus.publish(AgentEvent.statusUpdate(TaskStatusUpdateEvent.fromJSON({ ...ids, status })));
}

const executor = { execute, cancelTask: async () => {} };
reportToFleet(await createHost({ ...hostOptions, protocols: [a2a({ card, executor, leaseSeconds })] }).run());
