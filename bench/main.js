// Usage: npm run bench [-- SCENARIO...]. docs/reference/performance.md has the method and the figures.
import { availableParallelism, cpus } from "node:os";
import { adapters, dev, features } from "./scenarios/features.js";
import { firstAnswer } from "./scenarios/first-answer.js";
import { limits } from "./scenarios/limits.js";
import { startup } from "./scenarios/startup.js";
import { steps } from "./scenarios/steps.js";
import { heap, hosted, listing } from "./scenarios/storage.js";
import { openStreams, scaling, streaming } from "./scenarios/streaming.js";
import { agents, throughput, tracing } from "./scenarios/throughput.js";

const SCENARIOS = {
  throughput: [throughput, "SendMessage, a four-event task, 32 connections"],
  agents: [agents, "An agent on each protocol, 32 connections"],
  streaming: [streaming, "2,000 streamed chunks"],
  scaling: [scaling, "10,000 and 100,000 chunks"],
  startup: [startup, "From the start of the process"],
  "first-answer": [firstAnswer, "The generated project's first hosted answer, beside the last release's"],
  hosted: [hosted, "Hosted SendMessage with 10 ms storage latency"],
  listing: [listing, "ListTasks"],
  steps: [steps, "The steps of a durable agent"],
  features: [features, "Each feature on local files, small and ten times as large"],
  adapters: [adapters, "Each adapter beside its bare framework"],
  dev: [dev, "From the start of `dev` to its first answer"],
  tracing: [tracing, "The cost of telemetry"],
  "open-streams": [openStreams, "5,000 open streams"],
  heap: [heap, "200,000 calls with tasks stored elsewhere"],
  limits: [limits, "Bodies past a limit, under a 256 MiB heap"],
};

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(SCENARIOS);
if (names.some((name) => !Object.hasOwn(SCENARIOS, name))) {
  console.error(`The scenarios are ${Object.keys(SCENARIOS).join(", ")}.`);
  process.exit(2);
}
console.log(`Node ${process.version}, ${availableParallelism()} cores of ${cpus()[0]?.model}`);
for (const name of names) {
  const [run, title] = SCENARIOS[name];
  console.log(`\n${title} (${name})`);
  const startedAt = performance.now();
  await run();
  console.log(`  (${Math.round((performance.now() - startedAt) / 1000)} s)`);
}
