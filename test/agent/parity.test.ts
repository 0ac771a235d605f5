import fc from "fast-check";
import { AgentError, runAgent } from "foundry-agent-host";
import { expect, test } from "vitest";
import { z } from "zod";
import { wireClient } from "../support/a2a.js";
import { callers, startAgent } from "./callers.js";

const headers = { "x-client-correlation-id": "c1" };
const askAll = (url, texts) =>
  Promise.all(["invocations", "responses", "a2a"].map((name) => callers[name](url, texts, { headers })));

const awkwardText = fc
  .array(fc.oneof(fc.constantFrom("```", "~~~", '"', "\\", "\r\n", "{", "[DONE]"), fc.string({ unit: "grapheme" })))
  .map((pieces) => pieces.join(""));

const dress = fc.constantFrom(
  (json) => json,
  (json) => `\uFEFF ${json}\r\n`,
  (json) => `\`\`\`json\n${json}\n\`\`\``,
  (json) => `\`\`\`\r\n${json.replaceAll("\n", "\r\n")}\r\n\`\`\`\r\n`,
  (json) => `Please check "this":\n\n\`\`\`JSON\n${json}\n\`\`\`\nThanks.`,
);

const checker = {
  name: "checker",
  description: "Does as it is told.",
  input: z.object({ act: z.enum(["return", "stream", "refuse", "crash"]), note: z.string(), extra: z.unknown() }),
  run({ act, ...rest }) {
    if (act === "refuse") throw new AgentError("NO", rest.note, { status: 422 });
    if (act === "crash") throw new Error(rest.note);
    return act === "stream" ? ReadableStream.from(JSON.stringify(rest)) : rest;
  },
};

test("JSON gives the same result or envelope, however it is dressed, split or carried", async () => {
  const { url } = await startAgent(checker);
  const request = fc.record({
    act: fc.constantFrom("return", "stream", "refuse", "crash", "dance"),
    note: awkwardText,
    extra: fc.jsonValue({ maxDepth: 2 }),
  });
  const property = fc.asyncProperty(request, dress, fc.nat(), async (value, dressUp, cut) => {
    const characters = [...dressUp(JSON.stringify(value, null, cut % 3))];
    const at = cut % characters.length;
    const [first, ...others] = await askAll(url, [characters.slice(0, at).join(""), characters.slice(at).join("")]);
    for (const other of others) expect([other.outcome, other.correlationId]).toEqual([first.outcome, "c1"]);

    const { act, ...rest } = value;
    const errorCode = { refuse: "NO", crash: "INTERNAL_ERROR", dance: "VALIDATION_ERROR" }[act];
    const envelope = { errorCode, correlationId: "c1", detail: act === "refuse" ? rest.note : expect.any(String) };
    expect(first.outcome).toEqual(errorCode ? { envelope } : { text: JSON.stringify(rest) });

    const { status, artifacts } = await wireClient(url, headers).send("", { parts: [{ data: value }] });
    const said = (status.message ?? artifacts[0]).parts[0].text;
    expect(JSON.parse(said)).toEqual(first.outcome.envelope ?? JSON.parse(first.outcome.text));
  });
  await fc.assert(property, { seed: 6, numRuns: 50 });
});

test("any other text is refused in the same words, and runAgent agrees", async () => {
  const { url } = await startAgent(checker);
  const property = fc.asyncProperty(awkwardText, async (text) => {
    const { detail } = await runAgent(checker, text).catch((error) => error);
    const envelope = { errorCode: "VALIDATION_ERROR", correlationId: "c1", detail };
    for (const { outcome } of await askAll(url, text)) expect(outcome).toEqual({ envelope });
  });
  await fc.assert(property, { seed: 6, numRuns: 25 });
});

test("an agent without a schema gets the text as it was sent", async () => {
  const { url } = await startAgent({ run: (text) => text });
  const property = fc.asyncProperty(awkwardText, async (text) => {
    for (const { outcome } of await askAll(url, text)) expect(outcome).toEqual({ text });
  });
  await fc.assert(property, { seed: 6, numRuns: 25, examples: [[""]] });
});
