// Steps and questions. They know no protocol, so most cases run through `runAgent`.
import { setTimeout as sleep } from "node:timers/promises";
import { AgentError, defineAgent, runAgent } from "foundry-agent-host";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { PROTOCOLS, startRuns } from "./ways.ts";

const flow = (run, options, more) =>
  runAgent(defineAgent({ name: "t", description: "A test.", run, ...more }), "in", options);
const question = (text) => ({ status: "input_required", question: expect.stringContaining(text) });

describe("steps", () => {
  test("each runs once over any number of questions, and gives JSON the first time too", async () => {
    const work = vi.fn(({ key }) => ({ key, at: new Date(0), gone: undefined }));
    const seen = [];
    async function run(_text, { step, ask }) {
      const values = [];
      for (let index = 0; index < 10; index++) {
        values.push(await step("work", work));
        if (index % 4 === 3) await ask("Go on?");
      }
      seen.push(structuredClone(values[0]));
      values[0].at = "changed";
      return new Set(values.map(({ key }) => key)).size;
    }
    expect([await flow(run, { answers: ["a", "b"] }), work.mock.calls.length]).toEqual([10, 10]);
    expect(seen).toEqual([{ key: expect.any(String), at: "1970-01-01T00:00:00.000Z" }]);
  });

  test("an error is stored after the retries, and is the same error in every entry", async () => {
    const fail = vi.fn(() => Promise.reject(Object.assign(new RangeError("busy"), { status: 429, prompt: "secret" })));
    const caught = [];
    async function run(_text, { step, ask }) {
      await step("call", fail, { retries: 1 }).catch((error) => caught.push({ ...error, message: error.message }));
      await ask("Go on?");
      return step("refuse", () => Promise.reject(new AgentError("NO", "Not today.", { status: 409 })));
    }
    await expect(flow(run, { answers: ["a"] })).rejects.toMatchObject({ errorCode: "NO", status: 409 });
    expect([fail.mock.calls.length, ...caught]).toEqual([
      2,
      ...Array(2).fill({ name: "RangeError", message: "busy", status: 429 }),
    ]);
  });

  test("parallel branches that use one name keep their own outcomes and keys", async () => {
    async function run(_text, { step, ask }) {
      const branch = async (name, milliseconds) => {
        await step(`fetch ${name}`, () => sleep(milliseconds));
        return step("save", ({ key }) => `${name} ${key}`);
      };
      const saved = await Promise.all([branch("slow", 60), branch("quick", 1)]);
      await ask(`Keep ${saved}?`);
      return saved.map((text) => text.split(" ")[0]);
    }
    expect(await flow(run, { answers: ["yes"] })).toEqual(["slow", "quick"]);
  });

  test.each([
    [({ step }) => Promise.all([1, 2].map(() => step("same", () => sleep(5)))), /still running.*names of their own/],
    [({ step }) => step("outer", () => step("inner", () => 1)), /step\(\) cannot be used inside the step "outer"/],
    [({ step, ask }) => step("outer", () => ask("Sure?")), /ask\(\) cannot be used inside/],
    [
      ({ step, approve }) => step("outer", () => approve({ name: "a", input: {} })),
      /approve\(\) cannot be used inside/,
    ],
    [({ step }) => step("bytes", () => ({ data: Buffer.from("x") })), /holds a Buffer at data/],
  ])("misuse %# is refused with advice", (use, advice) =>
    expect(flow((_text, context) => use(context))).rejects.toThrow(advice),
  );

  test("after a crash a durable run pays for no finished step, and its output is that of an unbroken run", async () => {
    const calls = [];
    async function* run(_text, { step, emit }) {
      yield "a";
      await step("one", () => calls.push(emit("b")));
      await step("two", () => calls.push(emit("c")));
      yield "d";
    }
    expect(await flow(run, { crashAfter: ["one", "two"] }, { durable: true })).toBe("abcd");
    expect(calls).toHaveLength(2);
    await expect(flow(run, { crashAfter: "one" })).rejects.toMatchObject({ errorCode: "WORKER_LOST" });
    await expect(flow(run, { crashAfter: "three" })).rejects.toThrow(/no such step.*"one"/);
  });
});

describe("questions", () => {
  test("neither a catch nor a race undoes a pause", async () => {
    const caught = vi.fn();
    const run = (_text, { ask }) => Promise.race([ask("Sure?").catch(caught), Promise.resolve("done anyway")]);
    expect([await flow(run), caught.mock.calls]).toEqual([question("Sure?"), []]);
  });

  test("a question waits for running steps, and no new one starts meanwhile", async () => {
    const ran = [];
    function run(_text, { step, ask }) {
      const branch = step("slow", () => sleep(30).then(() => ran.push("slow"))).then(() =>
        step("next", () => ran.push("next")),
      );
      return Promise.all([branch, ask("Sure?")]);
    }
    await flow(run);
    expect(ran.splice(0)).toEqual(["slow"]);
    await flow(run, { answers: ["yes"] });
    expect(ran).toEqual(["slow", "next"]);
  });

  test("parallel questions are asked one at a time in call order, and a bad answer keeps its place", async () => {
    const run = (_text, { ask }) => Promise.all([ask("How many?", { schema: z.number() }), ask("Why?")]);
    expect(await flow(run, { answers: ["many"] })).toEqual(question("How many?"));
    expect(await flow(run, { answers: ["many", "3"] })).toEqual(question("Why?"));
    expect(await flow(run, { answers: ["many", 3, "so"] })).toEqual([3, "so"]);
  });

  test("an answer belongs to the very question that was asked", async () => {
    const amounts = [5, 500, 500];
    const run = (_text, { approve }) => approve({ name: "pay", input: { amount: amounts.shift() } });
    expect(await flow(run, { answers: [true] })).toEqual(question('{"amount":500}'));
  });

  test.each([
    ...["yes", "Y", " Approve. ", "YES!", "**yes**", "“yes”\r\n", "ｙｅｓ"].map((text) => [text, true]),
    ...["no", "N", "Deny.", "no!"].map((text) => [text, false]),
    ...["yes?", "yes, but not production", "not yes", "ok", ""].map((text) => [text, question("must be yes or no")]),
  ])("the answer %j to an approval", async (text, expected) => {
    expect(await flow((_text, { approve }) => approve({ name: "pay", input: {} }), { answers: [text] })).toEqual(
      expected,
    );
  });

  test("the answer to needsInput() is still there after a later ask()", async () => {
    const run = async (_text, { resumed, needsInput, ask }) =>
      resumed ? [resumed.answer, await ask("Two?")] : needsInput("One?");
    expect(await flow(run, { answers: ["a", "b"] })).toEqual(["a", "b"]);
  });
});

describe.each(PROTOCOLS)("on %s", (way) => {
  test("callers get a question's schema, and an answer that fails it leaves the question open with the cause", async () => {
    const plan = vi.fn(() => "plan");
    async function* run(_text, { step, ask, runId }) {
      yield await step("plan", plan);
      const { budget } = await ask("Budget?", { schema: z.object({ budget: z.number() }) });
      yield `${budget} ${runId}`;
    }
    const host = await startRuns("hosted", way, { run });
    const first = await host.send("go");
    expect(JSON.stringify(first.body)).toContain('"required":["budget"]');
    const again = await host.send('{"budget":"much"}', { after: first });
    expect([again.state, again.text]).toEqual(["paused", expect.stringMatching(/^Budget\?\n\n.*budget: /)]);
    const done = await (await host.again()).send('```json\n{"budget":5}\n```', { after: first });
    expect([done.text, plan.mock.calls.length]).toEqual([`5 ${host.records[0].runId}`, 1]);
  });

  test("a step takes two storage requests, and parallel steps share them", async () => {
    const costs = [];
    async function run(_text, { step }) {
      for (const width of [1, 1, 20]) {
        host.services.requests.clear();
        await Promise.all(Array.from({ length: width }, (_, index) => step(`step ${index}`, () => index)));
        costs.push(host.services.requests.count);
      }
      return "done";
    }
    const host = await startRuns("hosted", way, { run, durable: true });
    await host.send("go");
    expect(costs).toEqual([2, 2, 2]);
  });

  test("text is not lost when a new version no longer asks the question", async () => {
    const host = await startRuns("local", way, { run: (_text, { ask }) => ask("Sure?") });
    const after = await host.send("go");
    const changed = await host.again({ run: () => ReadableStream.from(["all ", "new"]) });
    expect((await changed.send("yes", { after })).text).toBe("all new");
  });
});
