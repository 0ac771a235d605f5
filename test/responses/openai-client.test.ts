import { describe, expect, test } from "vitest";
import { collect } from "../support/sse.ts";
import { echo, heldHandler, PLACES, startAgent } from "./setup.ts";

describe.each(PLACES)("the openai package, %s", (place) => {
  test("creates, retrieves and deletes", async () => {
    const { openai } = await startAgent(place, echo);
    const response = await openai.create({ model: " m ", input: "Hello", metadata: { a: "b" } });
    expect(response).toMatchObject({ status: "completed", output_text: "Hello", model: "m" });
    expect(response.metadata).toEqual({ a: "b" });
    expect(await openai.retrieve(response.id)).toEqual(response);
    await openai.delete(response.id);
    await expect(openai.retrieve(response.id)).rejects.toMatchObject({ status: 404, param: "response_id" });
  });

  test("its stream helper rebuilds every kind of item", async () => {
    async function* pieces(...texts) {
      yield* texts;
    }
    const { openai } = await startAgent(place, async function* () {
      yield { type: "reasoning", summary: pieces("Think", "ing") };
      yield* ["Hel", "lo"];
      yield { type: "function_call", name: "add", arguments: pieces('{"a"', ":1}") };
      yield { type: "usage", input_tokens: 3, output_tokens: 4 };
    });
    const stream = openai.stream({ input: "Hi" });
    const snapshots = [];
    stream.on("response.output_text.delta", ({ snapshot }) => snapshots.push(snapshot));
    stream.on("response.function_call_arguments.delta", ({ snapshot }) => snapshots.push(snapshot));
    expect(await stream.finalResponse()).toMatchObject({
      output_text: "Hello",
      output: [{ summary: [{ text: "Thinking" }] }, { type: "message" }, { name: "add", arguments: '{"a":1}' }],
      usage: { total_tokens: 7 },
    });
    expect(snapshots).toEqual(["Hel", "Hello", '{"a"', '{"a":1}']);
  });

  test("polls a background response", async () => {
    const held = heldHandler();
    const { openai } = await startAgent(place, held.respond);
    const { id, status } = await openai.create({ input: "Hi", background: true });
    expect(status).toBe("in_progress");
    await held.entered;
    expect(await openai.retrieve(id)).toMatchObject({ status: "in_progress", output_text: "before " });
    held.release();
    await expect.poll(() => openai.retrieve(id)).toMatchObject({ status: "completed", output_text: "before after" });
  });

  test("resumes a dropped stream where it left off", async () => {
    const held = heldHandler();
    const { openai } = await startAgent(place, held.respond);
    const seen = [];
    for await (const event of await openai.create({ input: "Hi", background: true, stream: true })) {
      if (seen.push(event) === 3) break;
    }
    const { id } = seen[0].response;
    const resumed = await openai.retrieve(id, { stream: true, starting_after: 2 });
    held.release();
    seen.push(...(await collect(resumed)));
    expect(seen.map((event) => event.sequence_number)).toEqual([...seen.keys()]);
    expect(seen.at(-1).type).toBe("response.completed");
    expect(await collect(await openai.retrieve(id, { stream: true }))).toEqual(seen);
    const helper = openai.stream({ response_id: id, starting_after: 2 });
    expect((await helper.finalResponse()).output_text).toBe("before after");
  });

  test("cancels, and the handler's later output does not count", async () => {
    const held = heldHandler();
    const { openai } = await startAgent(place, held.respond);
    const events = collect(await openai.create({ input: "Hi", background: true, stream: true }));
    const { responseId, signal } = await held.entered;
    const cancelled = await openai.cancel(responseId);
    expect(cancelled).toMatchObject({ status: "cancelled", output: [] });
    expect(signal.reason.code).toBe("canceled");
    expect((await events).at(-1)).toMatchObject({ type: "response.failed", response: cancelled });
    held.release();
    await held.closed;
    expect(await openai.cancel(responseId)).toEqual(cancelled);
  });

  test("pages through more than 100 input items, history first", async () => {
    const { openai } = await startAgent(place, () => "reply");
    const messages = (from, length) => Array.from({ length }, (_, n) => ({ role: "user", content: `${from + n}` }));
    const first = await openai.create({ input: messages(0, 130) });
    const { id } = await openai.create({ input: messages(130, 120), previous_response_id: first.id });
    const texts = async (query) => (await collect(openai.inputItems.list(id, query))).map((i) => i.content[0].text);
    const expected = messages(0, 250).map(({ content }) => content);
    expected.splice(130, 0, "reply");
    expect(await texts({ order: "asc", limit: 100 })).toEqual(expected);
    expect(await texts()).toEqual(expected.toReversed());
  });

  test("makes a function-call round trip", async () => {
    const { openai } = await startAgent(place, async ({ inputItems: [result], tools }, { history }) => {
      if (result.type === "message") return { type: "function_call", name: tools[0].name, arguments: { city: "Oslo" } };
      const call = (await history()).find((item) => item.call_id === result.call_id);
      return `${JSON.parse(call.arguments).city}: ${result.output}`;
    });
    const tools = [{ type: "function", name: "weather", parameters: {} }];
    const first = await openai.create({ input: "Weather?", tools });
    const input = [{ type: "function_call_output", call_id: first.output[0].call_id, output: "sunny" }];
    const second = await openai.create({ input, tools, previous_response_id: first.id });
    expect(second.output_text).toBe("Oslo: sunny");
  });
});
