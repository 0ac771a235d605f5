import { expect, test } from "vitest";
import { callers } from "../agent/callers.ts";
import { inline, startProgram } from "../support/process.ts";

const DIES_AT_AUDIT = inline(`
  import { defineAgent, serve } from "foundry-agent-host";
  const run = (_text, { emit }) => emit({ type: "usage", inputTokens: 3, outputTokens: 4 }) ?? "done";
  const audit = () => process.kill(process.pid, "SIGKILL");
  await serve(defineAgent({ name: "test", description: "A test.", run }), { audit });
`);

test.each(["invocations", "responses", "a2a"])("on %s, a crash after the commit loses no record", async (protocol) => {
  const agent = await startProgram(DIES_AT_AUDIT);
  // With the key, an invocation is stored too.
  const headers = { "x-client-correlation-id": "call-1", "x-client-idempotency-key": "k", "x-agent-user-id": "ann" };
  await expect(callers[protocol](agent.url, "go", { headers })).rejects.toThrow();
  expect(await agent.exited).toBe("SIGKILL");
  expect(agent.logs().flatMap(({ pendingAudit }) => pendingAudit ?? [])).toMatchObject([
    { protocol, outcome: "completed", correlationId: "call-1", userId: "ann", usage: { outputTokens: 4 } },
  ]);
});
