import fc from "fast-check";
import { defineAgent, runAgent } from "foundry-agent-host";
import * as v from "valibot";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import * as mini from "zod/mini";
import * as z3 from "zod/v3";

const agentWith = (definition) => defineAgent({ name: "test", description: "A test.", ...definition });
const read = async (input, text) => (await runAgent(agentWith({ input, run: (value) => ({ value }) }), text)).value;
const byHand = (validate) => ({ "~standard": { version: 1, vendor: "hand", validate } });

const TEXTS = ['Why?\n```json\n"Try later"\n```', '"quoted"', '{"id":9007199254740993}', "null", " 12 ", ""];

test.each([
  ["Zod", z.string()],
  ["Zod, nullish", z.string().nullish()],
  ["Zod, a union", z.union([z.enum(["a"]), z.literal("b"), z.string().max(100)])],
  ["Zod, a transform", z.string().transform((text) => text)],
  ["Zod, named", z.string().meta({ id: "Named" }).nullable()],
  ["Zod Mini", mini.optional(mini.string())],
  [
    "Zod 3",
    z3
      .string()
      .refine(() => true)
      .optional(),
  ],
  ["Valibot", v.pipe(v.string(), v.maxLength(100))],
  ["Valibot, a union", v.nullish(v.union([v.picklist(["a"]), v.literal("b"), v.string()]))],
])("a text schema of %s gets the text as sent", async (_, schema) => {
  for (const text of TEXTS) expect(await read(schema, text)).toBe(text);
});

test.each([
  ["Zod", z.object({ a: z.number(), at: z.date().optional() })],
  ["Zod 3", z3.object({ a: z3.number() })],
  ["Valibot", v.optional(v.object({ a: v.number() }))],
  ["a hand-written one", byHand((value) => ({ value }))],
])("any other schema gets the JSON: %s", async (_, schema) => {
  expect(await read(schema, 'Here:\n```json\n{"a":1}\n```')).toEqual({ a: 1 });
});

test.each([
  ["Hello", "Hello"],
  ['Why?\n```\n"Try later"\n```', 'Why?\n```\n"Try later"\n```'],
  ["[1]", [1]],
])("a schema that says nothing of itself is run once on %j", async (text, value) => {
  const validate = vi.fn(() => ({ issues: [{ message: "no" }] }));
  await expect(read(byHand(validate), text)).rejects.toThrow("no");
  expect(validate.mock.calls).toEqual([[value]]);
});

test.each([
  ["Zod", z.array(z.object({ a: z.string().trim(), b: z.number().default(1) }))],
  ["Valibot", v.array(v.object({ a: v.pipe(v.string(), v.trim()), b: v.optional(v.number(), 1) }))],
])("on a long list, %s gives the output, or stops at the first wrong row", async (_, schema) => {
  const rows = (row) => JSON.stringify(Array(3000).fill(row));
  expect(await read(schema, rows({ a: " x " }))).toEqual(Array(3000).fill({ a: "x", b: 1 }));
  await expect(read(schema, rows({}))).rejects.toThrow(/^The input is not valid. 0.a: [^;]+$/);
});

describe("JSON is taken exactly", () => {
  test.each(["9007199254740993", "-36028797018963968", "1e400", "1e-400", "0.1234567890123456789"])(
    "%s is refused by name",
    (number) => expect(read(z.any(), `{"a":[1,{"b":${number}}]}`)).rejects.toThrow(`number ${number} `),
  );

  test.each(["1.0", "1E3", "0e9", "100000000000000000000000", "2.50000000000000000000", "0.10000000000000001"])(
    "%s is taken",
    async (number) => expect(await read(z.any(), `[${number}]`)).toEqual([Number(number)]),
  );

  test("a repeated key is refused, however it is spelled", () =>
    expect(read(z.any(), '{"a":1,"b":{"a":[{}]},"\\u0061":2}')).rejects.toThrow('key "a"'));

  test("whatever JSON.stringify writes is taken", () => {
    const property = fc.asyncProperty(fc.jsonValue(), async (value) => {
      const text = JSON.stringify(value, null, 1);
      expect(await read(z.any(), text)).toEqual(JSON.parse(text));
    });
    return fc.assert(property, { seed: 1, numRuns: 300 });
  });
});

describe("a result", () => {
  const result = (value) => runAgent(agentWith({ run: () => ({ rows: [{ value }] }) }), "");
  const circle = {};
  circle.self = circle;

  test.each(
    [
      [Buffer.from("a"), new Uint8Array(1), new ArrayBuffer(1), new Map(), new Set(), new Error("secret"), /a/],
      [Number.NaN, -Infinity, 1n, () => {}, Symbol("a"), [undefined], Promise.resolve(), circle, new Date("no")],
    ]
      .flat()
      .map((value) => [value]),
  )("that JSON cannot carry names its path (%#)", (value) => expect(result(value)).rejects.toThrow("at rows[0].value"));

  test("may hold dates, undefined properties and one object twice", async () => {
    const shared = { at: new Date(0), none: undefined };
    await expect(result([shared, shared])).resolves.toBeDefined();
  });
});
