// The program of a sandbox, in JavaScript so that it starts quickly. A message's first word says what its task does.
import { setTimeout as sleep } from "node:timers/promises";
import { AgentCard, Task, TaskArtifactUpdateEvent } from "@a2a-js/sdk";
import { AgentEvent } from "@a2a-js/sdk/server";
import { createHost, getRequestContext } from "foundry-agent-host";
import { a2a } from "foundry-agent-host/a2a";

const DONE = { state: "TASK_STATE_COMPLETED" };

/** Each returns the status that ends its turn, unless it was stopped. */
const tasks = {
  async short(write) {
    await sleep(1);
    write("done");
    return DONE;
  },
  async burst(write) {
    for (let n = 0; n < 2000; n++) {
      write(`${n} `);
      if (n % 100 === 0) await sleep(1);
    }
    return DONE;
  },
  async count(write, signal) {
    for (let n = 0; !signal.aborted; n++) {
      write(`${n} `);
      await sleep(20);
    }
  },
  wait: (_write, signal) => new Promise((resolve) => signal.addEventListener("abort", () => resolve())),
  ask: () => ({ state: "TASK_STATE_INPUT_REQUIRED", message: { parts: [{ text: "Which one?" }] } }),
};

async function execute({ taskId, userMessage }, bus) {
  const { log, signal } = getRequestContext();
  const text = userMessage.parts[0].content.value;
  const setStatus = (status) => bus.publish(AgentEvent.task(Task.fromJSON({ id: taskId, status })));
  function write(chunk) {
    const artifact = { artifactId: "out", parts: [{ text: chunk }] };
    bus.publish(AgentEvent.artifactUpdate(TaskArtifactUpdateEvent.fromJSON({ taskId, artifact, append: true })));
  }
  log.info({ taskId, text }, "started");
  setStatus({ state: "TASK_STATE_WORKING" });
  const status = await tasks[text.split(" ")[0]](write, signal);
  if (status) setStatus(status);
  log.info({ taskId, reason: signal.reason?.code }, "stopped");
}

const card = AgentCard.fromJSON({ name: "sandbox", capabilities: { streaming: true } });
const executor = { execute, cancelTask: async (taskId) => getRequestContext().log.info({ taskId }, "cancelTask") };
const leaseSeconds = Number(process.env.LEASE_SECONDS) || undefined;
await createHost({ protocols: [a2a({ card, executor, leaseSeconds })] }).run();
