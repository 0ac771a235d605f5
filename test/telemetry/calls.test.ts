import { expect, test } from "vitest";
import { startServices } from "../support/services.ts";
import { invoke, post, startAgent, TRACE_ID, TRACEPARENT } from "./support/agent.ts";
import { arrival, serveJson, startCollector } from "./support/collectors.ts";

const CALLING = {
  before: `import { foundryFetch } from "foundry-agent-host";`,
  protocols: `invocations({
    invoke: () => tracer.startActiveSpan("call", async (span) => {
      const response = await foundryFetch(process.env.FOUNDRY_PROJECT_ENDPOINT + "/headers");
      span.end();
      return Response.json(await response.json());
    }),
  })`,
};

async function headersSent(env, headers) {
  const address = await serveJson((request) => [200, request.headers]);
  const agent = await startAgent({ ...env, FOUNDRY_PROJECT_ENDPOINT: `http://${address}/project` }, CALLING);
  return JSON.parse(await invoke(agent, headers));
}

test("a call through foundryFetch is a child of the span that makes it", async () => {
  const collector = await startCollector();
  const sent = await headersSent(collector.env, { tracestate: "a=1", baggage: "tier=gold", "x-request-id": "r1" });
  const { spanId } = await collector.span("call");
  expect(sent).toMatchObject({ traceparent: `00-${TRACE_ID}-${spanId}-01`, tracestate: "a=1" });
  expect(sent.baggage.split(",")).toEqual(expect.arrayContaining(["tier=gold", "x_request_id=r1"]));
});

test("with no exporter, foundryFetch passes on the caller's trace context", async () => {
  const inbound = { traceparent: TRACEPARENT, tracestate: "a=1", baggage: "tier=gold" };
  expect(await headersSent({}, inbound)).toMatchObject(inbound);
});

test("a malformed traceparent and baggage start a new trace", async () => {
  const collector = await startCollector();
  const sent = await headersSent(collector.env, { traceparent: "nonsense", baggage: "%zz=%e0,=,ok=1" });
  const { traceId, spanId, parentSpanId } = await collector.span("call");
  expect(parentSpanId).toBeFalsy();
  expect(sent.traceparent).toBe(`00-${traceId}-${spanId}-01`);
});

const STORING = {
  before: `import { StateStore } from "foundry-agent-host/storage";`,
  protocols: `invocations({ invoke: async () => Response.json(await new StateStore("notes").put("key", {})) })`,
};
const isLatency = (operation) => (point) =>
  point.name === "agent_host.storage.duration" && point.operation === operation;

test("the latency of Foundry's storage is recorded", async () => {
  const services = await startServices({ tokens: ["token-for-https://ai.azure.com/.default"] });
  const collector = await startCollector();
  await invoke(await startAgent(collector.env, STORING), services.as("ada"));
  expect(await arrival(collector.points, isLatency("PUT"))).toEqual({
    name: "agent_host.storage.duration",
    operation: "PUT",
    value: 1,
  });
  expect(await arrival(collector.points, isLatency("GET"))).toMatchObject({ "error.type": "not_found" });
});

test("the latency of local storage is recorded", async () => {
  const collector = await startCollector();
  await invoke(await startAgent(collector.env, STORING));
  expect((await arrival(collector.points, isLatency("file"))).value).toBeGreaterThan(0);
});

test.each([{}, { stream: true }, { background: true }])(
  "a Responses turn's spans get its ids with %j",
  async (mode) => {
    const collector = await startCollector();
    const agent = await startAgent(collector.env, {
      before: `import { responses } from "foundry-agent-host/responses";`,
      protocols: `responses({ async *respond() { yield "a"; await new Promise((go) => setTimeout(go, 20)); yield work(); } })`,
    });
    const response = await post(`${agent.url}/responses`, { input: "SECRET", conversation: "conv_1", ...mode });
    await response.text();
    expect(await collector.span("work")).toMatchObject({
      traceId: TRACE_ID,
      attributes: {
        "gen_ai.conversation.id": "conv_1",
        "microsoft.session.id": response.headers.get("x-agent-session-id"),
      },
    });
    expect((await collector.log("Working.")).attributes["azure.ai.agentserver.response_id"]).toMatch(/resp_/);
    expect(await collector.point("agent_host.turns", 1)).toMatchObject({ protocol: "responses", outcome: "completed" });
    expect(collector.text()).not.toContain("SECRET");
  },
);
