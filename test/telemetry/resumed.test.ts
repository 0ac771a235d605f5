import { expect, test } from "vitest";
import { NO_TIMERS, PARENT_ID, post, startAgent, TRACE_ID } from "./support/agent.ts";
import { startCollector } from "./support/collectors.ts";

const program = (durable) => ({
  before: `import { defineAgent } from "foundry-agent-host";
    const agent = defineAgent({ name: "slow", description: "Waits.", durable: ${durable}, async run(_, { step }) {
      await step("first", () => 1);
      return step("second", () => (work(), process.env.HANGS ? new Promise(() => {}) : "done"));
    } });`,
  protocols: "invocations({ agent, leaseSeconds: 1 })",
});

/** Kills a process in its run's second step, and starts another. */
async function killAndRestart(durable) {
  const collector = await startCollector();
  const env = { ...collector.env, ...NO_TIMERS };
  const first = await startAgent({ ...env, HANGS: "1" }, program(durable));
  const { id } = await (await post(`${first.url}/invocations`, {}, { "x-client-background": "true" })).json();
  const step = await collector.span("step first");
  await expect.poll(first.output).toContain("Working.");
  first.child.kill("SIGKILL");
  await first.exited;
  return { collector, id, step, second: await startAgent(env, program(durable)) };
}

test("a run that is resumed after a kill, with no request, links to the attempt that was killed", async () => {
  const { collector, step } = await killAndRestart(true);
  const turn = await collector.span("invoke_agent slow");
  expect(turn).toMatchObject({
    traceId: TRACE_ID,
    parentSpanId: PARENT_ID,
    links: [{ traceId: TRACE_ID, spanId: step.parentSpanId }],
    attributes: { "agent_host.run.id": step.attributes["agent_host.run.id"], "agent_host.turn.outcome": "completed" },
  });
  const steps = collector.spans.filter(({ parentSpanId }) => parentSpanId === turn.spanId);
  expect(steps.map(({ name, attributes }) => [name, attributes["agent_host.step.replayed"]])).toEqual([
    ["step first", true],
    ["step second", false],
  ]);
  expect(await collector.point("agent_host.turns", 1)).toMatchObject({ outcome: "completed" });
});

test("the process that finds a lost run gives its turn a failed span", async () => {
  const { collector, id, step, second } = await killAndRestart(false);
  await expect.poll(async () => (await (await fetch(`${second.url}/invocations/${id}`)).json()).status).toBe("failed");
  expect(await collector.span("invoke_agent slow")).toMatchObject({
    links: [{ spanId: step.parentSpanId }],
    attributes: { "error.type": "WORKER_LOST", "azure.ai.agentserver.response_id": id },
  });
});
