// An agent that does what real ones do, as its message says. DURABLE and SCHEMA in its environment change its definition.
import { once } from "node:events";
import { existsSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { SpanStatusCode, trace } from "@opentelemetry/api";
import { defineAgent, serve } from "foundry-agent-host";
import { z } from "zod";

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";
const MARKDOWN = [
  "# Plan\n\n- **Bold** &amp; `code`\n\n| A |\n|---|\n| 1 |",
  "<b>raw</b> ![pixel](http://127.0.0.1:9/pixel.png) [bad](javascript:alert(1)) [docs](https://example.com/docs)",
].join("\n\n");
const tracer = trace.getTracer("workshop");
const refused = () => new TypeError("fetch failed", { cause: new Error("connect ECONNREFUSED 127.0.0.1:9") });

let letGo;
const released = new Promise((resolve) => (letGo = resolve));
const meeting = [];

const actions = {
  throw() {
    throw refused();
  },
  async midway({ emit }) {
    emit("So far so good.");
    await sleep(20);
    throw refused();
  },
  connect: ({ step }) =>
    step("connect", () => {
      throw new TypeError("fetch failed", { cause: new AggregateError([new Error("connect ECONNREFUSED ::1:9")]) });
    }),
  flood({ log }) {
    for (let line = 0; line < 900; line++) log.info({ padding: "x".repeat(300) }, `Line ${line}`);
    const span = tracer.startSpan("call the model").setStatus({ code: SpanStatusCode.ERROR, message: "No route." });
    span.end();
    throw refused();
  },
  /** Two calls wait for each other, and then each logs, prints and traces its name. */
  async meet({ log }, name) {
    await new Promise((resolve) => meeting.push(resolve) === 2 && meeting.map((go) => go()));
    tracer.startSpan(`span of ${name}`).end();
    log.info(`Logged by ${name}`);
    console.log(`Printed by ${name}`);
    await sleep(100);
    return name;
  },
  hold: () => released.then(() => "Released."),
  release() {
    letGo();
    return "Done.";
  },
  async wait({ progress, signal }) {
    progress("Waiting for the kettle");
    await once(signal, "abort");
  },
  boil: ({ step, progress }) =>
    step("boil", ({ signal }) => progress("Waiting for the kettle") ?? sleep(60_000, undefined, { signal })),
  markdown: () => MARKDOWN,
  async tools({ emit, step, approve, ask }) {
    await step("plan", () => {
      emit({ type: "reasoning", text: "Weather first." });
      emit({ type: "tool_call", id: "1", name: "weather", input: { city: "Oslo" } });
      emit({ type: "tool_result", id: "1", output: "rain" });
      emit({ type: "usage", inputTokens: 12, outputTokens: 34 });
    });
    if (!(await approve({ name: "buy", input: { item: "umbrella" } }))) return "Nothing was bought.";
    const { budget } = await ask("What is the budget?", { schema: z.object({ budget: z.number().min(5) }) });
    await step("buy", () => emit({ type: "usage", inputTokens: 1, outputTokens: 2 }));
    return `Bought for ${budget}.`;
  },
  async files({ emit, files }) {
    emit({ type: "file", name: "dot.png", mediaType: "image/png", bytes: Buffer.from(PIXEL, "base64") });
    emit({ type: "file", name: "data.csv", mediaType: "text/csv", bytes: Buffer.from("a,é\n") });
    return files.map(({ name, bytes }) => `${name}=${Buffer.from(bytes)}`).join(" ");
  },
  /** Its second step hangs in the first process that runs it. */
  async resume({ step }) {
    const mark = join(homedir(), "entered");
    const isFirst = !existsSync(mark);
    writeFileSync(mark, "");
    await step("search", () => "found");
    await step("write", ({ signal }) => isFirst && once(signal, "abort"));
    return "Resumed and done.";
  },
};

await serve(
  defineAgent({
    name: "workshop",
    description: "Does as it is told.",
    durable: Boolean(process.env.DURABLE),
    fileTypes: ["text/*"],
    ...(process.env.SCHEMA && {
      input: z.object({ city: z.string().min(8), days: z.int().min(2), unit: z.enum(["C", "F"]) }),
    }),
    run(input, context) {
      if (typeof input !== "string") return `${input.days} days in ${input.unit}`;
      const [action, argument] = input.split(" ");
      return actions[action]?.(context, argument) ?? `Echo for ${context.userId}: ${input}`;
    },
  }),
);
