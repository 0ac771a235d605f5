// A task that streams its result, and stops when it is canceled.
import { setTimeout as sleep } from "node:timers/promises";
import { AgentCard, Task, TaskArtifactUpdateEvent, TaskStatusUpdateEvent } from "@a2a-js/sdk";
import { AgentEvent, type AgentExecutor } from "@a2a-js/sdk/server";
import { createHost, getRequestContext } from "foundry-agent-host";
import { a2a } from "foundry-agent-host/a2a";

const card = AgentCard.fromJSON({
  name: "counter",
  description: "Takes a whole number as text and streams the numbers up to it, ten a second.",
  version: "1.0.0",
  supportedInterfaces: [{ url: "/a2a", protocolBinding: "JSONRPC", protocolVersion: "1.0" }],
  capabilities: { streaming: true },
  defaultInputModes: ["text/plain"],
  defaultOutputModes: ["text/plain"],
  skills: [{ id: "count", name: "Count", description: "A number in, a stream of numbers out.", tags: ["example"] }],
});

const executor: AgentExecutor = {
  async execute({ userMessage, taskId, contextId }, bus) {
    const { signal, log } = getRequestContext();
    const setState = (state: string, text?: string) => {
      const status = { state, message: text && { role: "ROLE_AGENT", parts: [{ text }] } };
      bus.publish(AgentEvent.statusUpdate(TaskStatusUpdateEvent.fromJSON({ taskId, contextId, status })));
    };

    bus.publish(AgentEvent.task(Task.fromJSON({ id: taskId, contextId, status: { state: "TASK_STATE_WORKING" } })));
    const last = Number(userMessage.parts[0]?.content?.value);
    if (!Number.isInteger(last) || last < 1) return setState("TASK_STATE_REJECTED", "Send a whole number, such as 20.");

    signal.addEventListener("abort", () => log.info("Counting has stopped."));
    for (let number = 1; number <= last; number++) {
      const artifact = { artifactId: "numbers", parts: [{ text: `${number} ` }] };
      const chunk = { taskId, contextId, artifact, append: number > 1, lastChunk: number === last };
      bus.publish(AgentEvent.artifactUpdate(TaskArtifactUpdateEvent.fromJSON(chunk)));
      // A cancel aborts the signal, so this throws, and the host stores CANCELED.
      await sleep(100, undefined, { signal });
    }
    setState("TASK_STATE_COMPLETED");
  },
  async cancelTask() {},
};

await createHost({ protocols: [a2a({ card, executor })] }).run();
