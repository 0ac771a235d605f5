import { mkdtempSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { DEPLOYMENT, invoke, NO_TIMERS, PARENT_ID, startAgent, TRACE_ID } from "./support/agent.ts";
import { INSTRUMENTATION_KEY, startCollector, startIngestion } from "./support/collectors.ts";

test("spans, logs and metrics reach Azure Monitor with what the portal searches by, and OTLP as well", async () => {
  const [ingestion, collector] = [await startIngestion(), await startCollector()];
  const agent = await startAgent({ ...ingestion.env, ...collector.env, ...DEPLOYMENT, ...NO_TIMERS });
  // The caller did not sample this trace.
  await invoke(agent, { traceparent: `00-${TRACE_ID}-${PARENT_ID}-00`, "x-client-correlation-id": "order-9" });

  const properties = {
    correlationId: "order-9",
    "gen_ai.agent.id": "deployed:7",
    "microsoft.foundry.project.id": "/subscriptions/s/projects/p",
    "microsoft.session.id": "sandbox-1",
  };
  const span = await ingestion.item("work");
  expect(span).toMatchObject({
    iKey: INSTRUMENTATION_KEY,
    tags: { "ai.operation.id": TRACE_ID, "ai.operation.parentId": PARENT_ID, "ai.cloud.role": "deployed" },
    properties,
  });
  expect(await ingestion.item("Working.")).toMatchObject({
    tags: { "ai.operation.id": TRACE_ID, "ai.operation.parentId": span.id },
    properties,
  });
  expect(await ingestion.item("agent_host.turns")).toMatchObject({ properties: { outcome: "completed" } });
  expect(await collector.span("work")).toMatchObject({ spanId: span.id, attributes: properties });
  expect(ingestion.requests.filter(({ url, headers }) => url !== "/v2.1/track" || headers.authorization)).toEqual([]);

  agent.child.kill("SIGTERM");
  expect(await agent.exited).toBe(0);
});

test("Entra mode sends the host credential's token, and a final semicolon does no harm", async () => {
  const { env, item, requests } = await startIngestion();
  env.APPLICATIONINSIGHTS_CONNECTION_STRING += "; ";
  await invoke(await startAgent({ ...env, APPLICATIONINSIGHTS_AUTH_MODE: " Entra " }));
  await item("work");
  for (const { url, headers } of requests) {
    expect([url, headers.authorization]).toEqual([
      "/v2.1/track",
      "Bearer token-for-https://monitor.azure.com/.default",
    ]);
  }
});

test("lines of any shape reach both destinations", async () => {
  const [ingestion, collector] = [await startIngestion(), await startCollector("http/protobuf")];
  const protocols = `invocations({ invoke() {
    const { log } = getRequestContext();
    log.info({ nested: { list: [1, null, { a: "b" }] }, nothing: null, big: 1n });
    log.warn({ err: "only text" }, "Text.");
    log.error(new TypeError("Thrown."));
    return Response.json(1);
  } })`;
  await invoke(await startAgent({ ...ingestion.env, ...collector.env, ...NO_TIMERS }, { protocols }));
  expect(await ingestion.item("Text.")).toMatchObject({ properties: { err: "only text" } });
  expect(JSON.parse((await ingestion.item("")).properties.nested)).toEqual({ list: [1, null, { a: "b" }] });
  const exceptions = ingestion.items.flatMap((item) => item.exceptions ?? []);
  expect(exceptions).toMatchObject([{ typeName: "TypeError", message: "Thrown." }]);
  expect(await collector.log("Thrown.")).toMatchObject({ severityNumber: 17 });
});

test("statsbeat is off without being asked", async () => {
  const { env } = await startIngestion();
  const protocols = "invocations({ invoke: () => Response.json(process.env.APPLICATION_INSIGHTS_NO_STATSBEAT) })";
  expect(await invoke(await startAgent(env, { protocols }))).toBe('"true"');
});

test("a refusal is logged, and nothing is left on disk", async () => {
  const { env } = await startIngestion(403);
  const directory = mkdtempSync(join(process.env.AGENTSERVER_STATE_ROOT, "tmp-"));
  const agent = await startAgent({ ...env, TMPDIR: directory });
  expect(await invoke(agent)).toBe('"done"');
  await expect.poll(agent.output).toMatch(/traces to Azure Monitor is failing/);
  expect(agent.output()).toContain("answered 403");
  expect(readdirSync(directory)).toEqual([]);
});

test("a bad connection string is reported without its value, and the agent runs", async () => {
  const { env, requests } = await startIngestion();
  const connectionString = env.APPLICATIONINSIGHTS_CONNECTION_STRING.replace(INSTRUMENTATION_KEY, "SECRET");
  const agent = await startAgent({ ...env, APPLICATIONINSIGHTS_CONNECTION_STRING: connectionString });
  expect(await invoke(agent)).toBe('"done"');
  await expect.poll(agent.output).toContain("Invalid instrumentation key");
  expect(agent.output()).not.toContain("SECRET");
  expect(requests).toEqual([]);
});
