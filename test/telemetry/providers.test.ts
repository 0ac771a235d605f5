import { cpSync, mkdirSync, mkdtempSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { expect, test } from "vitest";
import { inline, startProgram } from "../support/process.ts";
import { agentSource, DEPLOYMENT, invoke, PARENT_ID, startAgent, TRACE_ID } from "./support/agent.ts";
import { startCollector } from "./support/collectors.ts";

test.each([{}, { OTEL_SDK_DISABLED: "true" }])(
  "with nothing to export to, OpenTelemetry is not imported",
  async (env) => {
    const collector = await startCollector();
    const source = `
    import { createRequire } from "node:module";
    import { createHost } from "foundry-agent-host";
    import { invocations } from "foundry-agent-host/invocations";
    const loaded = () => Object.keys(createRequire(import.meta.url).cache).filter((path) => path.includes("opentelemetry"));
    async function invoke() {
      const before = loaded().length;
      await import("@opentelemetry/api");
      return Response.json({ before, isSeen: loaded().length > 0 });
    }
    await createHost({ protocols: [invocations({ invoke })] }).run();`;
    const agent = await startProgram(inline(source), env.OTEL_SDK_DISABLED ? { ...env, ...collector.env } : env);
    expect(JSON.parse(await invoke(agent))).toEqual({ before: 0, isSeen: true });
  },
);

// It registers neither a context manager nor a propagator, and only a flush sends its spans.
const ownProvider = (url) => `
  import { BasicTracerProvider, BatchSpanProcessor } from "@opentelemetry/sdk-trace-base";
  import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
  import { foundrySpanProcessor } from "foundry-agent-host";
  const batch = new BatchSpanProcessor(new OTLPTraceExporter({ url: "${url}/v1/traces" }), { scheduledDelayMillis: 3e6 });
  const register = () => trace.setGlobalTracerProvider(new BasicTracerProvider({ spanProcessors: [foundrySpanProcessor(), batch] }));`;

test.each([
  { when: "before createHost", before: "register();", exporter: true },
  {
    when: "late in onStart",
    options: "onStart: () => new Promise((go) => setTimeout(go, 600)).then(register)",
    exporter: true,
  },
  { when: "after run", after: "register();", exporter: true },
  { when: "after run, with no exporter set", after: "register();", exporter: false },
])("an application that registers its provider $when keeps it", async ({ before = "", options, after, exporter }) => {
  const [own, environment] = [await startCollector(), await startCollector()];
  const parts = { before: ownProvider(own.env.OTEL_EXPORTER_OTLP_ENDPOINT) + before, options, after };
  const agent = await startAgent({ ...DEPLOYMENT, ...(exporter && environment.env) }, parts);
  await invoke(agent);
  expect(await own.span("work")).toMatchObject({
    traceId: TRACE_ID,
    parentSpanId: PARENT_ID,
    attributes: { correlationId: TRACE_ID, "gen_ai.agent.name": "deployed" },
  });
  if (exporter) expect(await environment.log("Working.")).toMatchObject({ traceId: TRACE_ID });
  expect(environment.spans).toEqual([]);
});

test("an application on the newest version of the API has its spans exported", async () => {
  const directory = mkdtempSync(join(process.env.AGENTSERVER_STATE_ROOT, "application-"));
  const link = (name, source = name) => {
    mkdirSync(dirname(join(directory, "node_modules", name)), { recursive: true });
    symlinkSync(resolve("node_modules", source), join(directory, "node_modules", name), "junction");
  };
  link("@opentelemetry/api", "opentelemetry-api-1.10");
  for (const name of Object.keys(JSON.parse(readFileSync("package.json", "utf8")).dependencies)) link(name);
  // A link to the checkout would find the checkout's own copy of the API.
  for (const path of ["dist", "package.json"]) {
    cpSync(path, join(directory, "node_modules/foundry-agent-host", path), { recursive: true });
  }
  writeFileSync(join(directory, "main.mjs"), agentSource());
  const collector = await startCollector();
  await invoke(await startProgram(join(directory, "main.mjs"), collector.env));
  const { spanId, parentSpanId } = await collector.span("work");
  expect(parentSpanId).toBe(PARENT_ID);
  expect(await collector.log("Working.")).toMatchObject({ spanId });
  await collector.point("agent_host.turns", 1);
});
