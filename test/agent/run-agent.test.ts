import { once } from "node:events";
import { AgentError, defineAgent, getRequestContext, needsInput, runAgent } from "foundry-agent-host";
import * as v from "valibot";
import { describe, expect, test } from "vitest";
import { z } from "zod";

const about = { name: "test", description: "A test." };
const run = (definition, input = "", context = {}) =>
  runAgent(defineAgent({ ...about, ...definition }), input, context);
const streamOf = (...chunks) =>
  async function* () {
    yield* chunks;
  };

describe("definition", () => {
  test.each([
    [{ name: " " }, /name must be text/],
    [{ description: undefined }, /description must be text/],
    [{ run: "go" }, /run must be a function/],
    [{ input: { type: "object" } }, /input must be a Standard Schema/],
    [{ inputSchema: z.string() }, /no "inputSchema"/],
    [{ skills: [{ id: "a" }] }, /skills must be/],
    [{ fileTypes: ["pdf"] }, /fileTypes must be/],
  ])("misuse %# throws", (mistake, message) => {
    expect(() => defineAgent({ ...about, run: () => "", ...mistake })).toThrow(message);
  });

  test("an AgentError cannot pass for a success, and a pause needs a question", () => {
    expect(() => new AgentError("A", "b", { status: 200 })).toThrow(/400 to 599/);
    expect(() => new AgentError("only a message")).toThrow(/code and a detail/);
    expect(() => needsInput("")).toThrow(/question/);
  });
});

describe("input", () => {
  const echo = (input, sent) => run({ input, run: (value) => ({ value }) }, sent).then(({ value }) => value);
  const value = { note: 'run ```js\nx("\\")``` now', list: [1] };
  const json = JSON.stringify(value);
  const pretty = JSON.stringify(value, null, 2);

  test.each([
    ["data", value],
    ["bare", json],
    ["a byte-order mark", `\uFEFF${pretty}\n`],
    ["a fence", `\`\`\`json\n${pretty}\n\`\`\``],
    ["upper case and CRLF", `\`\`\`JSON\n${pretty}\n\`\`\`\n`.replaceAll("\n", "\r\n")],
    ["no language", `\`\`\`\n${json}\n\`\`\``],
    ["another language", `\`\`\` js\n${json}\n\`\`\``],
    ["one line", `\`\`\`json${json}\`\`\``],
    ["four backticks", `\`\`\`\`json\n${json}\n\`\`\`\``],
    ["tildes", `~~~json\n${json}\n~~~`],
    ["no closing fence", `\`\`\`json\n${json}`],
    ["prose", `[Ticket 12] It's 5" {wide}, see \`x\`:\n\n  \`\`\`json\n${pretty}\n  \`\`\`\nThanks!`],
    ["a block of other code", `\`\`\`sh\necho "hi\n\`\`\`\n\`\`\`json\n${json}\n\`\`\``],
    ["the same block twice", `\`\`\`\n${json}\n\`\`\`\nAgain:\n\`\`\`json\n${pretty}\n\`\`\``],
  ])("JSON with %s", async (_name, sent) => expect(await echo(z.any(), sent)).toEqual(value));

  test.each([
    ['{"a":1,}', /not valid JSON at position 7/],
    ['```json\n{"a":\n```', /not valid JSON/],
    ['{"note":"```{}```", oops', /not valid JSON/],
    ['[1, "```{}```", oops', /not valid JSON/],
    ['```json\n{"a":1}\n```\n```\n{"a":2}\n```', /two different blocks/],
    ['```json\n{"a":1}\n```\n```json\n{"a":\n```', /not valid JSON/],
    ["hello", /not valid JSON/],
    ['{"secret": NaN}', /JSON: Unexpected token 'N'\.$/],
    ['// secret\n{"a":1}', /JSON: Unexpected token '\/'\.$/],
    ['{"a":', /JSON: Unexpected end\.$/],
    ["{'a':1}", /JSON at position 1: Expected property name or '}'\.$/],
    [`\`\`\`\n${"[".repeat(65)}${"]".repeat(65)}\n\`\`\``, /limits\.jsonDepth/],
  ])("%j is refused with its cause, even by a schema that takes anything", async (sent, detail) => {
    const refusal = { errorCode: "VALIDATION_ERROR", status: 400, detail: expect.stringMatching(detail) };
    await expect(echo(z.any(), sent)).rejects.toMatchObject(refusal);
  });

  test.each([
    ["Zod", z.object({ items: z.array(z.object({ name: z.string() })), owner: z.string() })],
    ["Valibot", v.object({ items: v.array(v.object({ name: v.string() })), owner: v.string() })],
  ])("%s: each bad field is named by its path", async (_name, schema) => {
    await expect(echo(schema, { items: [{ name: "a" }, {}] })).rejects.toThrow(/items\.1\.name: .*; owner: /);
    await expect(echo(schema, " ")).rejects.toThrow(/empty/);
  });

  test("a refusal stays short however much is wrong", async () => {
    const sent = Array(1000).fill("x".repeat(1000));
    const { detail } = await echo(v.array(v.number()), sent).catch((error) => error);
    expect(detail).toMatch(/and 950 more$/);
    expect(detail.length).toBeLessThan(20_000);
  });

  test.each([z.string().min(3), v.pipe(v.string(), v.minLength(3))])("a schema of text takes text", async (schema) => {
    for (const text of ["hello", "123", '{"a":', "Run ```ls```"]) expect(await echo(schema, text)).toBe(text);
    await expect(echo(schema, "hi")).rejects.toThrow(/>=3/);
  });

  test("without a schema, fences are part of the text", async () => {
    expect(await echo(undefined, "\uFEFF```json\n1\n```")).toBe("```json\n1\n```");
  });

  // Anything quadratic would need hours for these, and so meet the test's time limit.
  test.each(["`", "` ", "`` ", "```", "```1``` ", "```\n", '"', '```"', "```\\", "[ ", " ", "~", "\n~~~x"])(
    "2 MB of %j is dealt with",
    async (unit) => {
      const sent = `\`\`\`\`${unit.repeat(2_000_000 / unit.length)}x`;
      for (const text of [sent, sent.slice(4)]) await expect(echo(z.object({}), text)).rejects.toThrow(AgentError);
    },
  );
});

describe("result", () => {
  const output = z.object({ ok: z.boolean() });

  test("it is the output schema's, for a value and for a stream", async () => {
    expect(await run({ output, run: () => ({ ok: true, secret: 1 }) })).toEqual({ ok: true });
    expect(await run({ output, run: streamOf('```json\n{"ok":', 'true,"secret":1}\n```') })).toEqual({ ok: true });
    expect(await run({ output: z.string().max(2), run: streamOf("4", "2") })).toBe("42");
    const masked = z.string().transform((text) => text.replace(/\d/g, "*"));
    expect(await run({ output: masked, run: streamOf("PIN ", "12") })).toBe("PIN **");
  });

  test.each([
    ["a value against the schema", { output, run: () => ({ ok: 1 }) }, /output schema at: ok/],
    ["a stream against the schema", { output, run: streamOf("{") }, /output schema/],
    ["too much text", { output: z.string().max(1), run: streamOf("a", "b") }, /output schema/],
    ["nothing", { run() {} }, /is undefined/],
    ["a Map", { run: () => ({ found: new Map() }) }, /holds a Map/],
    ["a promise that was not awaited", { run: () => ({ found: Promise.resolve(1) }) }, /holds a Promise/],
    ["a stream of objects", { run: streamOf({}) }, /must yield text/],
  ])("%s is an error", (_name, definition, message) => expect(run(definition)).rejects.toThrow(message));

  test("a pause is exempt from the output schema, also after a stream", async () => {
    async function* streamThenAsk(_input, context) {
      yield "Thinking";
      return context.needsInput("Sure?");
    }
    const pause = { status: "input_required", question: "Sure?" };
    expect(await run({ output, run: () => needsInput("Sure?") })).toEqual(pause);
    expect(await run({ output, run: streamThenAsk })).toEqual(pause);
  });
});

test("the given context reaches run and getRequestContext()", async () => {
  const said = [];
  const resumed = { question: "Sure?", answer: "yes" };
  const history = [{ role: "user", content: "Hi" }];
  async function show(_input, context) {
    context.progress("half");
    const { userId, correlationId } = getRequestContext();
    return [userId, correlationId, context.conversationId, context.resumed, await context.history()];
  }
  const context = { userId: "ann", correlationId: "c", conversationId: "t", resumed };
  const result = await run({ run: show }, "", {
    ...context,
    history: async () => history,
    progress: said.push.bind(said),
  });
  expect([result, said]).toEqual([["ann", "c", "t", resumed, history], ["half"]]);
});

test("the given signal stops a run", async () => {
  const caller = new AbortController();
  async function wait(_input, { signal }) {
    setImmediate(() => caller.abort(new Error("stop")));
    await once(signal, "abort");
    signal.throwIfAborted();
  }
  await expect(run({ run: wait }, "", { signal: caller.signal })).rejects.toThrow("stop");
});
