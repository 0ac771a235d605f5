// Tool calls, usage, reasoning and files, streamed and stored, on each protocol.
import { AgentError, defineAgent, runAgent } from "foundry-agent-host";
import OpenAI from "openai";
import { describe, expect, test } from "vitest";
import { startAgent as startHandler } from "../responses/setup.ts";
import { wireClient } from "../support/a2a.ts";
import { deferred } from "../support/deferred.ts";
import { collect, sseEvents } from "../support/sse.ts";
import { PLACES, startRuns } from "./ways.ts";

const CSV = Buffer.from("a,b\n".repeat(750_000));
const CALL = { type: "tool_call", id: "c1", name: "weather", input: { city: "Oslo" } };
const RESULT = { type: "tool_result", id: "c1", output: { degrees: 3 } };

async function* run(text, { progress, emit, history, remember, recall }) {
  if (text === "show") return yield JSON.stringify([await history({ tools: true }), await recall()]);
  progress("looking");
  yield { type: "reasoning", text: "Needs a tool." };
  yield CALL;
  emit(RESULT);
  yield { type: "usage", inputTokens: 10, outputTokens: 2, model: "m" };
  yield { type: "usage", inputTokens: 5, outputTokens: 1 };
  yield { type: "file", name: "data.csv", mediaType: "text/csv", bytes: text === "big" ? CSV : CSV.subarray(0, 4) };
  yield { type: "file", name: "map.png", mediaType: "image/png", url: "https://example.com/map.png" };
  remember({ private: text });
  yield "Cold.";
}

describe.each(PLACES)("%s", (place) => {
  test("Invocations: the body stays the value, and GET lists the files and the usage", async () => {
    const host = await startRuns(place, "invocations", { run });
    const reply = await host.send("big");
    expect([reply.body, reply.response.headers.get("x-agent-file-count")]).toEqual(["Cold.", "2"]);
    const { files, usage } = (await (await host.again()).get(reply)).body;
    expect([files[0].base64 === CSV.toString("base64"), files[1].url, usage]).toEqual([
      true,
      "https://example.com/map.png",
      { inputTokens: 15, outputTokens: 3 },
    ]);
    expect(host.records[0].usage).toEqual(usage);
  });

  test("Invocations: each output is an event of its type, also in a replay", async () => {
    const host = await startRuns(place, "invocations", { run });
    const headers = { ...host.headers, accept: "text/event-stream" };
    const response = await fetch(`${host.url}/invocations`, { method: "POST", headers, body: "small" });
    const live = await response.text();
    const names = ["progress", "reasoning", "tool_call", "tool_result", "usage", "usage", "file", "file", "delta"];
    expect(live.match(/(?<=^event: ).*/gm)).toEqual(names);
    const target = `${(await host.again()).url}/invocations/${response.headers.get("x-agent-invocation-id")}`;
    expect(await (await fetch(target, { headers })).text()).toBe(live);
  });

  test("Responses: items, usage and files are streamed and stored alike", async () => {
    const host = await startRuns(place, "responses", { run });
    const { responses } = new OpenAI({ baseURL: host.url, apiKey: "unused", defaultHeaders: host.headers });
    const stream = responses.stream({ input: "big" });
    const events = await collect(stream);
    const stored = (await (await host.again()).get(await stream.finalResponse())).body;
    expect(stored.output.map(({ type, name }) => name ?? type)).toEqual([
      "reasoning",
      ...["weather", "attach_file", "attach_file"].flatMap((name) => [name, "function_call_output"]),
      "message",
    ]);
    expect(stored.output[4].output[0].file_data === `data:text/csv;base64,${CSV.toString("base64")}`).toBe(true);
    expect(stored.output[6].output).toMatchObject([{ type: "input_image", image_url: "https://example.com/map.png" }]);
    expect(stored.usage).toMatchObject({ input_tokens: 15, output_tokens: 3, total_tokens: 18 });
    expect(JSON.stringify(events.at(-1).response.output) === JSON.stringify(stored.output)).toBe(true);
    expect(events.flatMap(({ response }) => response?.metadata.progress ?? [])).toEqual(["looking"]);
    expect(JSON.stringify(stored.metadata)).not.toMatch(/looking|private/);
  });

  test("A2A: tool events are data parts, usage is metadata, and a file is an artifact", async () => {
    const host = await startRuns(place, "a2a", { run });
    const events = await collect(wireClient(host.url, host.headers).stream("big"));
    const said = events.flatMap(({ statusUpdate }) => statusUpdate?.status.message?.parts ?? []);
    expect(said.map(({ text, data }) => text ?? data)).toEqual(["looking", "Needs a tool.", CALL, RESULT]);
    const { artifacts, metadata } = (await (await host.again()).get(events[0].task)).body;
    expect(artifacts.map(({ name }) => name)).toEqual(["result", "data.csv", "map.png"]);
    expect(artifacts[1].parts[0].raw === CSV.toString("base64")).toBe(true);
    expect(metadata).toEqual({ correlationId: expect.any(String), usage: { inputTokens: 15, outputTokens: 3 } });
  });

  test.each(["responses", "conversation", "a2a"])(
    "a later turn on %s knows the tools' results, and what was remembered",
    async (way) => {
      const host = await startRuns(place, way, { run });
      const { text } = await (await host.again()).send("show", { after: await host.send("small") });
      const history = [{ role: "user", content: "small" }, CALL, RESULT, { role: "assistant", content: "Cold." }];
      expect(JSON.parse(text)).toEqual([history, { private: "small" }]);
    },
  );
});

test("on Responses a call and its result are a pair, also around a question", async () => {
  async function run(_text, { emit, approve, history }) {
    if (_text === "show") return (await history({ tools: true })).filter(({ type }) => type);
    emit(CALL);
    await approve(CALL);
    emit(RESULT);
    return "done";
  }
  const host = await startRuns("local", "responses", { run });
  const first = await host.send("go");
  const second = await host.send("yes", { after: first });
  for (const { body } of [first, second]) {
    expect(body.output.slice(0, 2)).toMatchObject([
      { name: "weather", call_id: "c1" },
      { type: "function_call_output", call_id: "c1" },
    ]);
  }
  expect(JSON.parse((await host.send("show", { after: second })).text)).toEqual([CALL, RESULT]);
});

test("GET on a running background response shows its output so far, in any process", async () => {
  const goOn = deferred();
  async function* run() {
    yield "so far";
    await goOn.promise;
  }
  const host = await startRuns("hosted", "responses", { run });
  const started = await host.send("go", { background: true });
  for (const each of [host, await host.again()]) {
    await expect.poll(() => each.get(started)).toMatchObject({ state: "working", text: "so far" });
  }
  goOn.resolve();
});

test("instructions, system and developer messages reach the agent, also after a question", async () => {
  const run = async (_text, { ask, instructions }) => `${await ask("Sure?")}: ${instructions}`;
  const host = await startRuns("local", "responses", { run });
  const input = [
    { role: "developer", content: "In French." },
    { role: "user", content: "Hi" },
  ];
  const after = await host.send(input, { instructions: "Be brief." });
  expect((await host.send("yes", { after })).text).toBe("yes: Be brief.\n\nIn French.");
});

test("an AgentError from a respond handler is shown as an agent's is", async () => {
  const { post } = await startHandler("local", () => Promise.reject(new AgentError("BUSY", "Later.")));
  const { status, body } = await post({});
  expect([status, body.status, body.error.code, body.error.message]).toEqual([200, "failed", "BUSY", "Later."]);
  expect(JSON.parse(body.output[0].content[0].text)).toMatchObject({ errorCode: "BUSY", detail: "Later." });
});

test("a loop that only emits is stopped by the limit too", async () => {
  function run(_text, { emit }) {
    for (;;) emit("x".repeat(100));
  }
  const host = await startRuns("local", "invocations", { run }, { limits: { outputBytes: 1000 } });
  const response = await fetch(`${host.url}/invocations`, { method: "POST", headers: { accept: "text/event-stream" } });
  expect((await collect(sseEvents(response))).at(-1).data.errorCode).toBe("OUTPUT_TOO_LARGE");
});

test.each([
  [{ type: "tool_call", id: "c", name: "a", arguments: {} }, /input of a tool_call/],
  [{ type: "usage", input_tokens: 1, outputTokens: 1 }, /inputTokens of a usage/],
  [{ type: "file", name: "a", mediaType: "text/csv", bytes: "text" }, /either bytes/],
  [{ type: "tool_result", id: "c", output: new Map() }, /is a Map/],
  [{ type: "message" }, /must yield text/],
])("a wrong output %j is refused", (output, message) => {
  const agent = defineAgent({ name: "t", description: "A test.", run: (_text, { emit }) => emit(output) ?? "" });
  return expect(runAgent(agent, "")).rejects.toThrow(message);
});
