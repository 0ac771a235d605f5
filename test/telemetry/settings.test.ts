import { expect, test } from "vitest";
import { inline, startProgram } from "../support/process.ts";
import { invoke, PARENT_ID, startAgent, TRACE_ID } from "./support/agent.ts";
import { startCollector, startIngestion } from "./support/collectors.ts";

/** Serves one request and shuts down, so that all is flushed. Returns what the agent wrote. */
async function runOnce(env, headers) {
  const agent = await startAgent(env);
  expect(await invoke(agent, headers)).toBe('"done"');
  agent.child.kill("SIGTERM");
  expect(await agent.exited).toBe(0);
  return agent.output();
}

test("a hosted start with nowhere to send traces says so once", async () => {
  const hosted = { FOUNDRY_HOSTING_ENVIRONMENT: "1" };
  const levels = async (env) => {
    const agent = await startProgram(
      inline(`import { createHost } from "foundry-agent-host";
      import { invocations } from "foundry-agent-host/invocations";
      createHost({ protocols: [invocations({ invoke: () => "" })] }).run();`),
      env,
    );
    agent.child.kill("SIGTERM");
    await agent.exited;
    return agent.logs().flatMap((line) => (JSON.stringify(line).includes("no destination") ? line.level : []));
  };
  expect(await levels(hosted)).toEqual(["warn"]);
  expect(await levels({})).toEqual([]);
  expect(await levels({ ...hosted, OTEL_TRACES_EXPORTER: "none" })).toEqual([]);
  expect(await levels({ ...hosted, ...(await startCollector()).env })).toEqual([]);
});

test("an endpoint may have spaces around it and a path, and one for a single signal is used as it is", async () => {
  const { env, requests } = await startCollector();
  await runOnce({
    ...env,
    OTEL_EXPORTER_OTLP_ENDPOINT: ` ${env.OTEL_EXPORTER_OTLP_ENDPOINT}/otlp/ `,
    OTEL_EXPORTER_OTLP_LOGS_ENDPOINT: `${env.OTEL_EXPORTER_OTLP_ENDPOINT}/lines `,
  });
  expect(new Set(requests.map(({ url }) => url))).toEqual(new Set(["/otlp/v1/traces", "/otlp/v1/metrics", "/lines"]));
});

test.each([
  ["in quotes", (url) => `"${url}"`],
  ["without its scheme", (url) => url.replace("http://", "")],
])("an endpoint %s is reported by name, and nothing goes to a default one", async (_, mistype) => {
  const { env, requests } = await startCollector();
  const output = await runOnce({ OTEL_EXPORTER_OTLP_ENDPOINT: mistype(env.OTEL_EXPORTER_OTLP_ENDPOINT) });
  expect(output).toContain("OTEL_EXPORTER_OTLP_ENDPOINT must be a URL");
  expect(requests).toEqual([]);
});

test.each([
  ["", "", "00", 0, undefined],
  [" Always_Off ", "", "01", 0, undefined],
  ["ALWAYS_ON", "", "00", 1, undefined],
  ["traceidratio", " 0 ", "01", 0, undefined],
  ["parentbased_traceidratio", "0", "01", 1, undefined],
  ["traceidratio", "10%", "01", 1, "OTEL_TRACES_SAMPLER_ARG"],
  ["never", "", "01", 1, "OTEL_TRACES_SAMPLER"],
])(
  "the sampler %j with %j and the caller's flags %s records %i spans",
  async (name, argument, flags, count, blamed) => {
    const { env, spans } = await startCollector();
    const sampler = { OTEL_TRACES_SAMPLER: name, OTEL_TRACES_SAMPLER_ARG: argument };
    const output = await runOnce({ ...env, ...sampler }, { traceparent: `00-${TRACE_ID}-${PARENT_ID}-${flags}` });
    expect([spans.length, /(\w+) must be/.exec(output)?.[1]]).toEqual([count, blamed]);
  },
);

test("a connection string may have spaces around its signs", async () => {
  const { env, item } = await startIngestion();
  const spaced = env.APPLICATIONINSIGHTS_CONNECTION_STRING.replace(/[=;]/g, " $& ");
  await runOnce({ ...env, APPLICATIONINSIGHTS_CONNECTION_STRING: spaced });
  expect(await item("work")).toBeDefined();
});

test("a connection string in quotes is reported by name", async () => {
  const { env, requests } = await startIngestion();
  const quoted = `"${env.APPLICATIONINSIGHTS_CONNECTION_STRING}"`;
  const output = await runOnce({ ...env, APPLICATIONINSIGHTS_CONNECTION_STRING: quoted });
  expect(output).toContain("APPLICATIONINSIGHTS_CONNECTION_STRING must look like");
  expect(requests).toEqual([]);
});
