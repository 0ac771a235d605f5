import { expect, test } from "vitest";
import { deferred } from "../support/deferred.ts";
import { freePort } from "../support/process.ts";
import { DEPLOYMENT, invoke, NO_TIMERS, PARENT_ID, startAgent, TRACE_ID } from "./support/agent.ts";
import { arrival, startCollector } from "./support/collectors.ts";

test.each([
  ["http/json", "application/json"],
  ["http/protobuf", "application/x-protobuf"],
  ["", "application/x-protobuf"],
])("the first request's spans, logs and metrics are flushed with the protocol %j", async (protocol, contentType) => {
  const collector = await startCollector(protocol);
  const agent = await startAgent({ ...collector.env, ...DEPLOYMENT, ...NO_TIMERS });
  await invoke(agent, { "x-client-correlation-id": "order-9", "x-agent-invocation-id": "inv-1", baggage: "tier=gold" });

  const span = await collector.span("work");
  expect(span).toMatchObject({ traceId: TRACE_ID, parentSpanId: PARENT_ID, resource: { "service.name": "deployed" } });
  expect(span.attributes).toEqual({
    correlationId: "order-9",
    "gen_ai.agent.name": "deployed",
    "gen_ai.agent.version": "7",
    "gen_ai.agent.id": "deployed:7",
    "microsoft.foundry.project.id": "/subscriptions/s/projects/p",
    "microsoft.session.id": "sandbox-1",
    "azure.ai.agentserver.invocations.invocation_id": "inv-1",
  });

  const ids = { traceId: TRACE_ID, spanId: span.spanId };
  expect(await collector.log("Working.")).toMatchObject({
    ...ids,
    severityNumber: 9,
    attributes: { correlationId: "order-9", step: 1, tier: "gold", "gen_ai.agent.name": "deployed" },
  });
  expect(await collector.log("POST /invocations 200")).toMatchObject({ traceId: TRACE_ID });
  await expect.poll(agent.logs).toContainEqual(expect.objectContaining({ msg: "Working.", ...ids }));
  expect((await arrival(collector.logs, ({ body }) => body.startsWith("Listening"))).traceId).toBeFalsy();

  const turn = { protocol: "invocations", outcome: "completed" };
  expect(await collector.point("agent_host.turns", 1)).toMatchObject(turn);
  expect(await collector.point("agent_host.turn.duration", 1)).toMatchObject(turn);
  await collector.point("agent_host.runs.active", 0);
  expect(new Set(collector.requests.map(({ headers }) => headers["content-type"]))).toEqual(new Set([contentType]));
});

test("a span in a streamed body joins the trace and gets the protocol's baggage", async () => {
  const collector = await startCollector();
  const protocols = `invocations({
    invoke: () => new Response(ReadableStream.from((async function* () { yield "a"; yield work("late"); })())),
  })`;
  await invoke(await startAgent(collector.env, { protocols }), { "x-agent-invocation-id": "inv-1" });
  expect(await collector.span("late")).toMatchObject({
    parentSpanId: PARENT_ID,
    attributes: { "azure.ai.agentserver.invocations.invocation_id": "inv-1" },
  });
});

test("concurrent requests keep their own traces", async () => {
  const collector = await startCollector();
  const protocols = `invocations({ invoke: () => new Promise((resolve) => setTimeout(() => resolve(Response.json(work())), 20)) })`;
  const agent = await startAgent(collector.env, { protocols });
  const ids = Array.from({ length: 40 }, (_, index) => String(index + 1).padStart(32, "0"));
  await Promise.all(ids.map((id) => invoke(agent, { traceparent: `00-${id}-${PARENT_ID}-01` })));
  await expect.poll(() => collector.spans.length).toBe(ids.length);
  const pairs = collector.spans.map(({ traceId, attributes }) => [traceId, attributes.correlationId]);
  expect(pairs.sort()).toEqual(ids.map((id) => [id, id]));
});

test("shutdown flushes what its callbacks record", async () => {
  const collector = await startCollector();
  const agent = await startAgent({ ...collector.env, ...NO_TIMERS }, { options: `onShutdown: () => work("last")` });
  await invoke(agent);
  agent.child.kill("SIGTERM");
  expect(await agent.exited).toBe(0);
  expect(collector.spans.map(({ name }) => name)).toEqual(["work", "last"]);
  expect(collector.logs.map(({ body }) => body)).toContain("Shutting down.");
});

test("an exception is exported with the log, and its text does not reach the caller", async () => {
  const collector = await startCollector();
  const protocols = `invocations({ invoke() { throw new RangeError("inner detail", { cause: new Error("root") }); } })`;
  expect(await invoke(await startAgent(collector.env, { protocols }))).not.toContain("inner detail");
  const { attributes } = await arrival(collector.logs, ({ severityNumber }) => severityNumber === 17);
  expect(attributes).toMatchObject({ "exception.type": "RangeError", "exception.message": "inner detail" });
  expect(attributes["exception.stacktrace"]).toContain("Caused by: Error: root");
  expect(await collector.point("agent_host.turns", 1)).toMatchObject({ outcome: "failed" });
});

test("secrets stay out, even when the caller copies them into baggage", async () => {
  const collector = await startCollector();
  const agent = await startAgent(collector.env);
  await invoke(agent, {
    "x-agent-foundry-call-id": "SECRET-call",
    "x-client-key": "SECRET-client",
    authorization: "Bearer SECRET-bearer",
    baggage: "a=SECRET-call,b=SECRET-client,access_token=SECRET-token,x-client-other=SECRET,correlationId=forged,ok=1",
  });
  await collector.span("work");
  expect((await collector.log("POST /invocations 200")).attributes).toMatchObject({ ok: "1", correlationId: TRACE_ID });
  expect(collector.text() + agent.output()).not.toContain("SECRET");
});

test("a collector that never answers delays no request, and what waits for it is bounded", async () => {
  const collector = await startCollector();
  const hold = deferred();
  collector.hold = hold.promise;
  const protocols = `invocations({ invoke() { for (let i = 0; i < 500; i++) tracer.startSpan("s").end(); return Response.json(1); } })`;
  const agent = await startAgent(collector.env, { protocols });
  for (let request = 0; request < 100; request++) expect(await invoke(agent)).toBe("1");
  hold.resolve();
  agent.child.kill("SIGTERM");
  expect(await agent.exited).toBe(0);
  expect(collector.spans.length).toBeGreaterThan(2000);
  expect(collector.spans.length).toBeLessThan(10_000);
});

test("a collector that is down costs one warning for each signal, and the host still exits", async () => {
  const endpoint = `http://127.0.0.1:${await freePort()}`;
  const agent = await startAgent({ OTEL_EXPORTER_OTLP_ENDPOINT: endpoint, OTEL_EXPORTER_OTLP_TIMEOUT: "100" });
  const warnings = () => agent.logs().filter(({ level }) => level === "warn");
  expect(await invoke(agent)).toBe('"done"');
  await expect.poll(warnings).toHaveLength(3);
  expect(await invoke(agent)).toBe('"done"');
  agent.child.kill("SIGTERM");
  expect(await agent.exited).toBe(0);
  expect(warnings()).toHaveLength(3);
});

test("each signal can be turned off or set up by itself, and gRPC is refused by name", async () => {
  const collector = await startCollector();
  const agent = await startAgent({
    ...collector.env,
    OTEL_LOGS_EXPORTER: "none",
    OTEL_EXPORTER_OTLP_METRICS_PROTOCOL: "grpc",
    OTEL_SERVICE_NAME: "renamed",
  });
  await invoke(agent);
  agent.child.kill("SIGTERM");
  await agent.exited;
  expect(collector.requests.map(({ url }) => url)).toEqual(["/v1/traces"]);
  expect(collector.spans[0].resource["service.name"]).toBe("renamed");
  expect(agent.output()).toContain("OTEL_EXPORTER_OTLP_METRICS_PROTOCOL must be http/protobuf or http/json");
});
