// An agent whose tasks outlive its process: in files under AGENTSERVER_STATE_ROOT, and in Foundry's store when hosted.
import { AgentCard, Part, Task } from "@a2a-js/sdk";
import { AgentEvent, type AgentExecutor } from "@a2a-js/sdk/server";
import { createHost } from "foundry-agent-host";
import { a2a, FoundryTaskStore } from "foundry-agent-host/a2a";

const card = AgentCard.fromJSON({
  name: "persistence",
  description: "Takes any text and keeps it as the artifact of a task, which GetTask still finds after a restart.",
  version: "1.0.0",
  supportedInterfaces: [{ url: "/a2a", protocolBinding: "JSONRPC", protocolVersion: "1.0" }],
  capabilities: { streaming: true },
  defaultInputModes: ["text/plain"],
  defaultOutputModes: ["text/plain"],
  skills: [{ id: "keep", name: "Keep a note", description: "Text in, stored task out.", tags: ["example"] }],
});

const executor: AgentExecutor = {
  async execute({ userMessage, taskId, contextId }, bus) {
    const task = Task.fromJSON({
      id: taskId,
      contextId,
      status: { state: "TASK_STATE_COMPLETED" },
      artifacts: [{ artifactId: "note", parts: userMessage.parts.map(Part.toJSON) }],
    });
    bus.publish(AgentEvent.task(task));
  },
  async cancelTask() {},
};

const taskStore = new FoundryTaskStore("persistence/tasks", { itemTtlSeconds: 7 * 86_400 });

await createHost({ protocols: [a2a({ card, executor, taskStore })] }).run();
