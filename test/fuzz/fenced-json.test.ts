import fc from "fast-check";
import { AgentError, defineAgent, runAgent } from "foundry-agent-host";
import { expect, test } from "vitest";
import { z } from "zod";
import { runs } from "./damage.ts";

const agent = defineAgent({ name: "echo", description: "Echoes.", input: z.any(), run: (value) => ({ value }) });

/** `{ value }`, or the code of an `AgentError`. Any other error is thrown. */
function read(text) {
  return runAgent(agent, text).catch((error) =>
    error instanceof AgentError ? error.errorCode : Promise.reject(error),
  );
}

const MARKS = ["`", "```", "````", "~", "~~~", "json", '"', "\\", "\n", "\r\n", " ", "{", "}", "[", "]", ",", ":", "1"];
const marks = (constraints) => fc.string({ unit: fc.constantFrom(...MARKS), ...constraints });

const { value: json } = fc.letrec((tie) => ({
  value: fc.oneof({ maxDepth: 3 }, marks(), fc.jsonValue({ maxDepth: 0 }), tie("list"), tie("object")),
  list: fc.array(tie("value"), { maxLength: 3 }),
  object: fc.dictionary(marks(), tie("value"), { maxKeys: 3 }),
}));

const wrapping = fc.record({
  before: fc.constantFrom("", "\uFEFF", "Here it is:\n", 'The 5" one, see `x`:\n\n', "[Ticket 12] Hi\n", '"Hi"\n'),
  fence: fc.constantFrom("```", "````", "~~~"),
  language: fc.constantFrom("", "json", "JSON", " json"),
  newline: fc.constantFrom("\n", "\r\n"),
  indent: fc.constantFrom(0, 2, "\t"),
  after: fc.constantFrom("", "\n", "\nThanks!", '\nSay "yes"'),
});

test("any value comes out of any fence as it went in, whatever its strings hold", async () => {
  const property = fc.asyncProperty(
    json,
    wrapping,
    async (value, { before, fence, language, newline, indent, after }) => {
      const text = JSON.stringify(value, null, indent);
      const fenced = `${before}${fence}${language}\n${text}\n${fence}${after}`.replaceAll("\n", newline);
      for (const sent of [text, fenced]) expect(await read(sent)).toEqual({ value: JSON.parse(text) });
    },
  );
  await fc.assert(property, runs(1000));
});

test("any jumble of fences and JSON's marks gives a value or a validation error", async () => {
  const outcomes = new Set();
  const property = fc.asyncProperty(marks({ maxLength: 12 }), async (text) => {
    const outcome = await read(text);
    outcomes.add(typeof outcome === "string" ? outcome : "value");
  });
  await fc.assert(property, runs(3000));
  expect(outcomes).toEqual(new Set(["value", "VALIDATION_ERROR"]));
});

// Anything quadratic would need hours for these, and so meet the test's time limit.
test("a megabyte each of two such jumbles, repeated, is dealt with", async () => {
  const megabyte = (unit) => unit.repeat(1_000_000 / unit.length);
  const unit = marks({ minLength: 1, maxLength: 4 });
  const property = fc.asyncProperty(marks({ maxLength: 3 }), unit, unit, async (start, first, second) => {
    const outcome = await read(start + megabyte(first) + megabyte(second));
    expect(typeof outcome === "object" || outcome === "VALIDATION_ERROR").toBe(true);
  });
  await fc.assert(property, runs(60));
});
