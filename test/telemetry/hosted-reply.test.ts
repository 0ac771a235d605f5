import { expect, test } from "vitest";
import { invoke, NO_TIMERS, startAgent } from "./support/agent.ts";
import { startCollector } from "./support/collectors.ts";

const HOSTED = { FOUNDRY_HOSTING_ENVIRONMENT: "1", ...NO_TIMERS };
const BODIES = {
  "a handler's response": undefined,
  "an agent's reply": 'invocations({ agent: defineAgent({ name: "a", description: "Works.", run: () => work() }) })',
};
const before = 'import { defineAgent } from "foundry-agent-host";';

test.each(Object.keys(BODIES))("when hosted, %s ends after its spans have left", async (kind) => {
  const collector = await startCollector();
  const agent = await startAgent({ ...HOSTED, ...collector.env }, { protocols: BODIES[kind], before });
  // The wait is bounded, and a busy machine can take longer than that to load the exporter.
  await invoke(agent);
  await collector.point("agent_host.turns", 1);
  expect(await invoke(agent)).toContain("done");
  agent.child.kill("SIGKILL");
  expect(collector.spans.filter(({ name }) => name === "work")).toHaveLength(2);
});

test("a collector that never answers does not keep a hosted reply, and nor does a shutdown lose it", async () => {
  const collector = await startCollector();
  collector.hold = new Promise(() => {});
  const agent = await startAgent({ ...HOSTED, ...collector.env });
  expect([await invoke(agent), await invoke(agent)]).toEqual(['"done"', '"done"']);

  const closing = await startAgent({ ...HOSTED, ...collector.env });
  collector.spans.length = 0;
  const reply = invoke(closing);
  await collector.span("work");
  closing.child.kill("SIGTERM");
  expect(await reply).toBe('"done"');
});
