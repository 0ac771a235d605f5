import { createOpenAI } from "@ai-sdk/openai";
import { generateText, streamText } from "ai";
import { AgentError, defineAgent } from "foundry-agent-host";
import { responses } from "foundry-agent-host/responses";
import OpenAI from "openai";
import { describe, expect, test } from "vitest";
import { startHost } from "../support/host.ts";
import { caller, echo, heldHandler, memoryStore, PLACES, startAgent } from "./setup.ts";

const NULLABLE = `completed_at incomplete_details previous_response_id instructions error reasoning usage
  max_output_tokens max_tool_calls safety_identifier prompt_cache_key access_programs`.split(/\s+/);
const NOT_NULL = `id object created_at status model output tools tool_choice truncation parallel_tool_calls text top_p
  presence_penalty frequency_penalty top_logprobs temperature store background service_tier metadata`.split(/\s+/);

function lacking(response) {
  return [...NULLABLE.filter((name) => !(name in response)), ...NOT_NULL.filter((name) => response[name] == null)];
}

describe.each(PLACES)("strict clients, %s", (place) => {
  test("every response has every required field, however it is read and however it ends", async () => {
    const held = heldHandler();
    const endings = { failed: { type: "failed", code: "c", message: "m" }, incomplete: { type: "incomplete" } };
    const { post, get, call } = await startAgent(place, (request, context) =>
      request.background ? held.respond(request, context) : ["Hi", endings[request.inputText]],
    );
    const seen = [];
    for (const input of ["completed", "failed", "incomplete"]) {
      const { body, events } = await post({ input, stream: true });
      seen.push((await post({ input })).body, (await get(body.id)).body, ...events.flatMap((e) => e.response ?? []));
    }
    const { body } = await post({ background: true });
    seen.push(body, (await get(body.id)).body, (await call("POST", `/${body.id}/cancel`)).body);
    held.release();
    expect(seen.map(lacking)).toEqual(Array(18).fill([]));
  });

  test("a response repeats the request's settings", async () => {
    const { post, get } = await startAgent(place, () => ({ type: "usage", input_tokens: 1, output_tokens: 2 }));
    const settings = { instructions: "Be brief.", temperature: 0, parallel_tool_calls: false, truncation: "auto" };
    const tools = [{ type: "function", name: "f" }];
    const { body } = await post({ ...settings, tools, reasoning: { effort: "low" }, text: { verbosity: "low" } });
    expect(body).toMatchObject({
      ...settings,
      tools: [{ name: "f", description: null, parameters: null, strict: null }],
      reasoning: { effort: "low", summary: null },
      text: { format: { type: "text" }, verbosity: "low" },
      usage: { input_tokens_details: { cached_tokens: 0, cache_write_tokens: 0 } },
    });
    expect((await get(body.id)).body).toEqual(body);
    expect((await post({ store: false })).body.store).toBe(false);
  });

  test("listed items have the parts that their role's type requires", async () => {
    const { post, get } = await startAgent(place, echo);
    const content = [
      { type: "text", text: "b" },
      { type: "input_image", image_url: "data:," },
    ];
    const input = [
      { role: "assistant", content: "a" },
      { role: "user", content },
    ];
    const { body } = await post({ input });
    expect((await get(`${body.id}/input_items?order=asc`)).body.data).toMatchObject([
      { content: [{ type: "output_text", text: "a", annotations: [] }] },
      { content: [{ type: "input_text", text: "b" }, { detail: "auto" }] },
    ]);
  });
});

test("a response that was stored without the required fields gets them when it is read", async () => {
  const store = memoryStore();
  const { post, get } = await startAgent("local", echo, { store });
  const { id } = (await post({ input: "Hi" })).body;
  const [key, value] = [...store.values].find(([, record]) => JSON.parse(record).status === "completed");
  const fields = ["id", "object", "created_at", "status", "model", "background", "output", "metadata"];
  store.values.set(key, JSON.stringify(Object.fromEntries(fields.map((name) => [name, JSON.parse(value)[name]]))));
  expect(lacking((await get(id)).body)).toEqual([]);
});

test("a part that is sent as an item is refused, where it would be lost", async () => {
  const { post } = await startAgent("local", echo);
  const { status, body } = await post({ input: [{ type: "input_text", text: "Hi" }] });
  expect([status, body.error.details[0].param]).toEqual([400, "$.input[0]"]);
});

describe("an agent's error reaches", () => {
  const words = "There is no ticket 42.";
  async function start() {
    const run = () => Promise.reject(new AgentError("UNKNOWN_TICKET", words));
    const agent = defineAgent({ name: "tickets", description: "Fails.", run });
    const { url } = await startHost({ protocols: [responses({ agent })] });
    return { baseURL: url, apiKey: "unused" };
  }

  test("openai, in the failed response", async () => {
    const client = new OpenAI(await start()).responses;
    expect((await client.create({ input: "Hi" })).error.message).toBe(words);
    expect((await client.stream({ input: "Hi" }).finalResponse()).error.message).toBe(words);
  });

  test("the AI SDK", async () => {
    const request = { model: createOpenAI(await start()).responses("agent"), prompt: "Hi" };
    await expect(generateText(request)).rejects.toThrow(words);
    const errors = [];
    await streamText({ ...request, onError: ({ error }) => errors.push(error.message) }).consumeStream();
    expect(errors).toEqual([words]);
  });

  test("@openai/agents, which shows only what its openai client throws", async () => {
    const options = await start();
    const headers = { "user-agent": "Agents/JavaScript 0.20.0" };
    const client = new OpenAI({ ...options, defaultHeaders: headers }).responses;
    await expect(client.create({ input: "Hi" })).rejects.toThrow(`422 ${words}`);
    await expect(client.stream({ input: "Hi" }).finalResponse()).rejects.toThrow(words);
    const { events } = await caller(options.baseURL).post({ input: "Hi", stream: true }, { headers });
    expect(events.slice(-2)).toMatchObject([
      { type: "error", message: words, error: { message: words } },
      { type: "response.failed" },
    ]);
  });
});
