// Compiled by types.test.ts, never run.
import {
  type Agent,
  type AgentContext,
  createHost,
  defineAgent,
  type NeedsInput,
  needsInput,
  runAgent,
  serve,
} from "foundry-agent-host";
import { a2a } from "foundry-agent-host/a2a";
import { invocations } from "foundry-agent-host/invocations";
import { responses } from "foundry-agent-host/responses";
import * as v from "valibot";
import { expectTypeOf } from "vitest";
import { z } from "zod";

const about = { name: "a", description: "b" };
const Order = z.object({ day: z.string().transform((day) => new Date(day)), count: z.number().default(1) });
const Verdict = z.object({ decision: z.enum(["approve", "reject"]), findings: z.array(z.string()).default([]) });

const typed = defineAgent({
  ...about,
  input: Order,
  output: Verdict,
  async run(order, context) {
    expectTypeOf(order).toEqualTypeOf<{ day: Date; count: number }>();
    expectTypeOf(context).toEqualTypeOf<AgentContext>();
    if (order.count > 9) return { decision: "reject", findings: ["too many"] };
    return { decision: "approve", findings: [] };
  },
});
expectTypeOf(await runAgent(typed, { day: "2026-01-01" })).toEqualTypeOf<z.output<typeof Verdict>>();
// @ts-expect-error a caller sends the schema's input, not its output
await runAgent(typed, { day: new Date() });
export const anyAgent: Agent = typed;

const text = defineAgent({ ...about, run: (input) => input.toUpperCase() });
expectTypeOf(await runAgent(text, "a")).toEqualTypeOf<string>();
// @ts-expect-error without a schema the input is text
await runAgent(text, { a: 1 });

interface Sum {
  sum: number;
}
const inferred = defineAgent({ ...about, input: v.object({ a: v.number() }), run: ({ a }): Sum => ({ sum: a }) });
expectTypeOf(await runAgent(inferred, { a: 1 })).toEqualTypeOf<Sum>();

const pausing = defineAgent({
  ...about,
  output: Verdict,
  run: async (_input, { resumed }) => (resumed ? { decision: "approve" } : needsInput("Sure?")),
});
expectTypeOf(await runAgent(pausing, "a")).toEqualTypeOf<z.output<typeof Verdict> | NeedsInput>();

const streaming = defineAgent({
  ...about,
  async *run(input) {
    yield input;
  },
});
expectTypeOf(await runAgent(streaming, "a")).toEqualTypeOf<string>();

const streamingAndPausing = defineAgent({
  ...about,
  async *run(input, context) {
    yield input;
    if (!context.resumed) return context.needsInput("More?");
  },
});
expectTypeOf(await runAgent(streamingAndPausing, "a")).toEqualTypeOf<string | NeedsInput>();

declare const modelStream: AsyncIterable<string> & ReadableStream<string>;
expectTypeOf(await runAgent(defineAgent({ ...about, run: () => modelStream }), "a")).toEqualTypeOf<string>();

declare function numbers(): AsyncGenerator<number, void>;
declare function returnsText(): AsyncGenerator<string, string>;
// @ts-expect-error the result does not match the output schema
defineAgent({ ...about, output: Verdict, run: () => ({ decision: "maybe" }) });
// @ts-expect-error the input has no such field
defineAgent({ ...about, input: Order, run: (order) => order.price });
// @ts-expect-error the parameter claims a type that no schema checks
defineAgent({ ...about, run: (order: { count: number }) => order.count });
// @ts-expect-error nothing is returned
defineAgent({ ...about, run: async () => {} });
// @ts-expect-error a stream yields text
defineAgent({ ...about, run: numbers });
// @ts-expect-error a generator's result is what it yields
defineAgent({ ...about, run: returnsText });
// @ts-expect-error a pause is made by needsInput()
defineAgent({ ...about, output: Verdict, run: () => ({ status: "input_required" as const, question: "?" }) });
// @ts-expect-error JSON Schema is not a Standard Schema
defineAgent({ ...about, input: { type: "object" }, run: () => "" });
// @ts-expect-error a misspelled key
defineAgent({ ...about, inputSchema: Order, run: () => "" });

await serve(typed, { port: 0, audit: (record) => record.outcome, a2a: { viaInvocations: true } });
createHost({ protocols: [a2a({ agent: typed }), invocations({ agent: text }), responses({ agent: pausing })] });
// @ts-expect-error serve() chooses the protocols
await serve(typed, { protocols: [] });
// @ts-expect-error a handler and an agent
invocations({ agent: typed, invoke: () => new Response() });
// @ts-expect-error a handler and an agent
responses({ agent: typed, respond: () => "" });
// @ts-expect-error an executor and an agent
a2a({ agent: typed, executor: { async execute() {}, async cancelTask() {} } });
// @ts-expect-error only an agent is audited
invocations({ invoke: () => new Response(), audit() {} });
