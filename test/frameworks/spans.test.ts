import { readdirSync } from "node:fs";
import { trace } from "@opentelemetry/api";
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-base";
import { expect, test } from "vitest";
import { DEFINITION, hostOnScript } from "./hosting.js";
import { toolsFor } from "./tools.mjs";

const exporter = new InMemorySpanExporter();
trace.setGlobalTracerProvider(new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }));

const named = (start) => exporter.getFinishedSpans().filter(({ name }) => name.startsWith(start));
function turnOf(span) {
  if (!span || span.name.startsWith("invoke_agent")) return span;
  return turnOf(named("").find((parent) => parent.spanContext().spanId === span.parentSpanContext?.spanId));
}

for (const file of readdirSync(new URL("fixtures/", import.meta.url))) {
  const { makeAgent, isSupported = true } = await import(new URL(`fixtures/${file}`, import.meta.url).href);

  test.runIf(isSupported).each([true, false])(
    `${file}: each model call and tool has one span, under its turn (showTools: %s)`,
    async (showTools) => {
      exporter.reset();
      const script = [{ toolCall: { name: "refund", input: { order: "PRIVATE" } } }, { text: "Refunded." }];
      const { send } = await hostOnScript(script, () =>
        makeAgent({ tools: toolsFor(() => {}), definition: { ...DEFINITION, showTools } }),
      );
      await send("yes", { after: await send("Refund it.") });
      await expect.poll(() => named("invoke_agent")).toHaveLength(2);
      const places = (name) => named(name).map((span) => named("invoke_agent").indexOf(turnOf(span)));
      expect([places("chat test-model"), places("execute_tool refund")]).toEqual([[0, 1], [1]]);
      expect(named("chat")[1].attributes["gen_ai.usage.output_tokens"]).toBe(3);
      expect(JSON.stringify(named("").map(({ name, attributes }) => [name, attributes]))).not.toContain("PRIVATE");
    },
  );
}
