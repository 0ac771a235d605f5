import fc from "fast-check";
import { getRequestContext } from "foundry-agent-host";
import { responses } from "foundry-agent-host/responses";
import { describe, expect, test, vi } from "vitest";
import { startHost } from "../support/host.ts";
import { caller, echo, memoryStore, outputText, startAgent } from "./setup.ts";

const fail = () => {
  throw new Error("secret");
};

describe.each([false, true])("outcomes (stream: %s)", (stream) => {
  test.each([
    ["a string", () => "Hello"],
    ["a promise", async () => "Hello"],
    ["a list", () => ["Hel", "lo"]],
    ["an item", () => ({ type: "message", content: "Hello" })],
    ["a web stream", async () => ReadableStream.from(["Hel", "lo"])],
    [
      "a generator with gaps and a result",
      async function* () {
        yield* ["", "Hel", undefined, null];
        return "lo";
      },
    ],
  ])("%s is a result", async (_, respond) => {
    const { status, body } = await (await startAgent("local", respond)).post({ stream });
    expect([status, body.status, body.output.length, outputText(body)]).toEqual([200, "completed", 1, "Hello"]);
  });

  test.each([
    ["a throw", fail, "secret"],
    ["a rejection", async () => fail(), "secret"],
    ["no return value", () => {}, "respond returned nothing"],
    ["a number", () => 5, "strings, or objects that have a type"],
    ["an event", () => ({ type: "response.created" }), "not an item"],
    ["a bad remark", () => ({ type: "usage", input_tokens: "1" }), "wrong input_tokens"],
    ["the reserved key", () => ({ type: "metadata", metadata: { _internal_metadata: "x" } }), "wrong metadata"],
    ["what JSON cannot hold", () => ({ type: "state", state: 1n }), "BigInt"],
  ])("%s before any output is an error", async (_, respond, logged) => {
    const errors = [];
    const logger = { child: () => logger, error: ({ err }) => errors.push(err.message), info() {}, warn() {} };
    const { status, headers, body, events } = await (await startAgent("local", respond, { logger })).post({ stream });
    expect(body.error.code).toBe("server_error");
    if (stream) expect(events.at(-1).type).toBe("response.failed");
    else expect([status, headers.get("x-platform-error-source")]).toEqual([500, "upstream"]);
    expect(JSON.stringify([body, events, [...headers]])).not.toContain(logged);
    expect(errors).toEqual([expect.stringContaining(logged)]);
  });

  test("a throw after the first chunk fails the response and keeps the text", async () => {
    const agent = await startAgent("local", async function* () {
      yield "So far";
      fail();
    });
    const { status, body } = await agent.post({ stream });
    expect([status, body.status, body.output[0].status]).toEqual([200, "failed", "incomplete"]);
    expect([outputText(body), body.completed_at]).toEqual(["So far", null]);
    expect(body.error).toMatchObject({ code: "server_error", message: "An internal server error occurred." });
    expect((await agent.get(body.id)).body).toEqual(body);
  });
});

test("a background handler that throws at once is accepted, and then shows as failed", async () => {
  const agent = await startAgent("local", fail);
  const { body } = await agent.post({ background: true });
  await expect.poll(async () => (await agent.get(body.id)).body.status).toBe("failed");
});

test.each([
  [[], "completed", { status: "completed", completed_at: expect.any(Number) }],
  [[{ type: "paused" }], "paused", { status: "completed" }],
  [[{ type: "incomplete", reason: "r" }], "completed", { status: "incomplete", incomplete_details: { reason: "r" } }],
  [[{ type: "failed", code: "C", message: "m" }], "failed", { status: "failed", error: { code: "C", message: "m" } }],
  [[{ type: "rejected", code: "C", message: "m" }], "rejected", { status: "failed", error: { code: "C" } }],
])("%j ends the run as %s and keeps its text", async (remarks, outcome, expected) => {
  const end = vi.fn();
  const protocol = responses({ respond: () => ["text", ...remarks] });
  const mount = (host) => protocol.mount({ ...host, runs: { begin: () => ({ end }) } });
  const { url } = await startHost({ protocols: [{ name: "responses", mount }] });
  const { body, events } = await caller(url).post({ stream: true });
  expect(body).toMatchObject(expected);
  expect([events.at(-1).type, outputText(body)]).toEqual([`response.${body.status}`, "text"]);
  await expect.poll(() => end.mock.calls).toEqual([[outcome]]);
});

test("the events of each kind of item come in the protocol's order", async () => {
  const annotations = [{ type: "url_citation", url: "https://example.com" }];
  const parts = [
    { type: "output_text", text: "See", annotations },
    { type: "refusal", refusal: "No" },
  ];
  const agent = await startAgent("local", () => [
    { type: "reasoning", summary: "Hm" },
    { type: "message", content: parts },
    { type: "function_call", name: "f", arguments: "{}", call_id: "c" },
    { type: "function_call_output", call_id: "c", output: "1" },
  ]);
  const { events, body } = await agent.post({ stream: true });
  const order = `created in_progress
    output_item.added reasoning_summary_part.added reasoning_summary_text.delta reasoning_summary_text.done
      reasoning_summary_part.done output_item.done
    output_item.added content_part.added output_text.delta output_text.done output_text.annotation.added
      content_part.done content_part.added refusal.delta refusal.done content_part.done output_item.done
    output_item.added function_call_arguments.delta function_call_arguments.done output_item.done
    output_item.added output_item.done
    completed`;
  expect(events.map(({ type }) => type)).toEqual(order.split(/\s+/).map((name) => `response.${name}`));
  expect(body.output[1].content).toMatchObject(parts);
  expect(body.output.map(({ id }) => id.split("_")[0])).toEqual(["rs", "msg", "fc", "fco"]);
  expect(events.at(-5)).toMatchObject({ name: "f", arguments: "{}", item_id: body.output[2].id, output_index: 2 });
});

test("any sequence of outputs gives events from which a client rebuilds the stored output", async () => {
  const text = fc.string({ unit: "binary", maxLength: 5 });
  const output = fc.oneof(
    text,
    fc.record({ type: fc.constant("message"), content: text }),
    fc.record({ type: fc.constant("reasoning"), summary: text }),
    fc.record({ type: fc.constant("function_call"), name: text, arguments: text }),
    fc.constant({ type: "usage", input_tokens: 1, output_tokens: 2 }),
  );
  const { openai } = await startAgent("local", (request) => request.script, { store: memoryStore() });
  const property = fc.asyncProperty(fc.array(output), async (script) => {
    const [deltas, done] = [[], []];
    let [number, id] = [0];
    for await (const event of openai.stream({ script })) {
      expect(event.sequence_number).toBe(number++);
      id ??= event.response.id;
      if (event.delta) deltas[event.output_index] = (deltas[event.output_index] ?? "") + event.delta;
      if (event.type === "response.output_item.done") done.push(event.item);
    }
    const { output, usage } = await openai.retrieve(id);
    expect(output).toEqual(done);
    const texts = output.map((item) => item.arguments ?? (item.content ?? item.summary)[0].text);
    expect(texts).toEqual(output.map((_, index) => deltas[index] ?? ""));
    expect(texts.join("")).toBe(script.map((s) => (s.type ? (s.content ?? s.summary ?? s.arguments) : s)).join(""));
    expect(usage?.total_tokens ?? 0).toBe(3 * script.filter(({ type }) => type === "usage").length);
  });
  await fc.assert(property, { seed: 5, numRuns: 60 });
});

test("the handler gets the request as sent, its input in one form, and the context", async () => {
  let seen;
  const agent = await startAgent("local", (request, context) => {
    seen = { request, context: { ...context }, ambient: getRequestContext() };
    return "";
  });
  const parts = [{ type: "input_text", text: "two" }, { type: "input_image" }];
  const input = [{ role: "user", content: "one" }, { type: "message", role: "user", content: parts }, { type: "new" }];
  const sent = { input, instructions: "Be brief", custom: 1, conversation: "c1", agent_session_id: " s1 " };
  const { body } = await agent.call("POST", "?a=b", sent, { headers: { "X-Client-Locale": "nb" } });
  const first = { type: "message", role: "user", content: [{ type: "input_text", text: "one" }] };
  expect(seen.request).toEqual({ ...sent, inputItems: [first, ...input.slice(1)], inputText: "one\ntwo" });
  expect(seen.context).toMatchObject({ responseId: body.id, firstResponseId: body.id, conversationId: "c1" });
  expect(seen.context).toMatchObject({
    sessionId: "s1",
    query: { a: "b" },
    clientHeaders: { "x-client-locale": "nb" },
  });
  expect(seen.context.signal).toBe(seen.ambient.signal);
  const stored = (await agent.get(`${body.id}/input_items`)).body.data;
  expect(stored).toMatchObject([{ content: parts, status: "completed" }, first]);
});

test("a handler can add metadata to a caller's 16 pairs", async () => {
  const metadata = Object.fromEntries(Array.from({ length: 16 }, (_, n) => [`k${n}`, "v"]));
  const agent = await startAgent("hosted", () => ({ type: "metadata", metadata: { k0: "new", extra: "x" } }));
  const { body } = await agent.post({ metadata: { ...metadata, _internal_metadata: "mine" } });
  expect(body.metadata).toEqual({ ...metadata, k0: "new", extra: "x" });
  expect((await agent.get(body.id)).body).toEqual(body);
});

test.each([
  [{}, "exactly one of respond and agent"],
  [{ respond: echo, store: new Map() }, "get(), create(), delete()"],
  [{ respond: echo, allowAnonymous: true }, "store of your own"],
])("misuse throws at construction: %j", (options, message) => {
  expect(() => responses(options)).toThrow(message);
});
