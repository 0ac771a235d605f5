import { join } from "node:path";
import { post } from "../connection.js";
import { leadOf, report, show, target } from "../figures.js";
import { measureRates, TEXT, tasks } from "../load.js";
import { withServices } from "../processes.js";
import { agentCore, release } from "../release.js";

const line = ({ rate, p50, p99, cpu }) =>
  `${show(rate)} calls/s, p50 ${show(p50)} ms, p99 ${show(p99)} ms, ${show(cpu)} µs of processor time a call`;

export async function throughput() {
  const names = ["ours", "stock", "bare"];
  const results = await measureRates(names.map((name) => ({ name })));
  for (const [index, name] of names.entries()) report(`${name}: ${line(results[index])}`);
  const [ours, stock, bare] = results;
  const lead = leadOf(ours, stock);
  target(lead >= 3, `${show(lead)} times the stock rate (at least 3; bare is ${show(leadOf(bare, stock))})`);
  target(ours.p99 < stock.p99, "a lower p99 than stock");
}

const invocations = (headers) => ({
  request: post("/invocations", TEXT, { "content-type": "text/plain", ...headers }),
  isAnswer: (result, text) => result === `Echo ${text}`,
});

const responses = (store) => ({
  request: post("/responses", JSON.stringify({ input: TEXT, store })),
  isAnswer: ({ status, output }, text) => status === "completed" && output[0].content[0].text === `Echo ${text}`,
});

export async function agents() {
  const ours = { label: "ours", name: "agent" };
  const released = { label: "the release", name: "agent", env: { LIBRARY: join(release(), "dist/index.js") } };
  const env = { LIBRARY: agentCore(), NODE_NO_WARNINGS: 1 };
  const amazon = { label: "AgentCore", name: "agentcore", env, readiness: "/ping" };
  const bare = { label: "bare", name: "bare" };
  const session = { "x-amzn-bedrock-agentcore-runtime-session-id": "bench" };
  // Each row has its load, the lead that it aims for, and the servers that ours is compared with.
  const rows = {
    Invocations: [invocations(session), 1.2, amazon, released, bare],
    "Responses, store: false": [responses(false), 2, released],
    "Responses on files": [responses(true), 4, released],
    "A2A on files": [tasks({}, "Echo "), 4, released],
  };
  for (const [row, [load, aim, ...others]] of Object.entries(rows)) {
    const servers = [ours, ...others];
    const results = await measureRates(servers, load);
    for (const [index, { label }] of servers.entries()) report(`${row}, ${label}: ${line(results[index])}`);
    const lead = leadOf(results[0], results[1]);
    target(lead >= aim, `${show(lead)} times the rate of ${others[0].label} (at least ${aim})`);
  }
}

export async function tracing() {
  await withServices(async ({ collector, state }) => {
    const settings = [{}, { OTEL_EXPORTER_OTLP_ENDPOINT: collector }];
    const [off, on] = await measureRates(settings.map((env) => ({ name: "ours", env })));
    if ((await state()).exports === 0) throw new Error("Nothing was exported.");
    report(`off: ${line(off)}`);
    report(`spans, logs and metrics over OTLP: ${line(on)}`);
  });
}
