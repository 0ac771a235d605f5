import { expect, test } from "vitest";
import { callers, PROTOCOLS } from "../agent/callers.ts";
import { stateOf, wireClient } from "../support/a2a.ts";
import { spawnNode, startProgram } from "../support/process.ts";
import { sendJson, startModel } from "./azure.ts";

const EXAMPLE = "examples/chat/main.ts";

// The events of OpenAI's Responses API.
const MESSAGE = { type: "message", id: "msg_1" };
const BEGIN = { type: "response.output_item.added", output_index: 0, item: MESSAGE };
const delta = (text) => ({ type: "response.output_text.delta", item_id: MESSAGE.id, delta: text });
const says = (text) => [BEGIN, delta(text), { ...BEGIN, type: "response.output_item.done" }];
const END = { type: "response.completed", response: { usage: { input_tokens: 1, output_tokens: 1 } } };
function callsTool(timeZone) {
  const call = { type: "function_call", id: "fc_1", call_id: "call_1", name: "currentTime" };
  const item = { ...call, arguments: JSON.stringify({ timeZone }), status: "completed" };
  return ["added", "done"].map((stage) => ({ type: `response.output_item.${stage}`, output_index: 1, item }));
}

function emit(response, ...events) {
  if (!response.headersSent) response.writeHead(200, { "content-type": "text/event-stream" });
  for (const event of events) response.write(`data: ${JSON.stringify(event)}\n\n`);
  return response;
}

async function startChat(answer) {
  const model = await startModel(answer);
  return { ...(await startProgram(EXAMPLE, model.env)), requests: model.requests };
}

test("the model is given the caller's earlier turns, and nobody else's", async () => {
  const { url, requests } = await startChat((response) => emit(response, ...says("Noted."), END).end());
  const lastPrompt = () => requests.at(-1).body.input.flatMap(({ content }) => content[0].text ?? []);
  for (const call of [callers.conversation, callers.a2a]) {
    const first = await call(url, "I like tea.");
    expect((await call(url, "What do I like?", { after: first })).outcome).toEqual({ text: "Noted." });
    expect(lastPrompt()).toEqual(["I like tea.", "Noted.", "What do I like?"]);
    const headers = { "x-agent-user-id": "bob" };
    await call(url, "And I?", { after: first, headers });
    expect(lastPrompt()).toEqual(["And I?"]);
  }
  expect(requests[0].body).toMatchObject({ model: "test-model", store: false });
});

test("the tool's result goes back to the model", async () => {
  const { url } = await startChat((response, { body }) => {
    const result = body.input.find(({ type }) => type === "function_call_output");
    emit(response, ...(result ? says(result.output) : [...says("One moment."), ...callsTool("Asia/Tokyo")]), END).end();
  });
  const { text } = (await callers.invocations(url, "What time is it in Tokyo?")).outcome;
  expect(text).toMatch(/^One moment\.\n\n\w+day.* (GMT\+9|JST)$/);
});

test("a model's failure fails the turn, and the conversation stays out of the log", async () => {
  let answer = (response) => sendJson(response, { error: { message: "Rate limit" } }, 429);
  const { url, requests, output, child, exited } = await startChat((response) => answer(response));
  const codeOf = async (call) => (await call(url, "PRIVATE")).outcome.envelope?.errorCode;
  for (const [, call] of PROTOCOLS) expect(await codeOf(call)).toBe("MODEL_RATE_LIMITED");
  expect(requests).toHaveLength(PROTOCOLS.length);

  answer = (response) => sendJson(response, { error: { message: "Broken" } }, 500);
  expect(await codeOf(callers.a2a)).toBe("INTERNAL_ERROR");
  answer = (response) => emit(response, BEGIN, delta("Half a")).end();
  expect(await codeOf(callers.a2a)).toBe("REPLY_INCOMPLETE");
  answer = (response) => emit(response, ...callsTool("Nowhere"), END).end();
  expect(await codeOf(callers.a2a)).toBe("REPLY_INCOMPLETE");

  child.kill("SIGTERM");
  expect(await exited).toBe(0);
  expect(output()).not.toContain("PRIVATE");
});

test("text arrives while the model is still writing, and a cancel closes its connection", async () => {
  const { url, requests } = await startChat((response) => emit(response, BEGIN, delta("Once upon")));
  const client = wireClient(url);
  let last;
  for await (last of client.stream("Tell me a story.")) {
    if (last.artifactUpdate) await client.cancel(last.artifactUpdate.taskId);
  }
  expect(stateOf(last)).toBe("CANCELED");
  await requests[0].closed;

  const leave = new AbortController();
  const headers = { accept: "text/event-stream" };
  await fetch(`${url}/invocations`, { method: "POST", body: "Another.", headers, signal: leave.signal });
  leave.abort();
  await requests[1].closed;
});

test("with no model it does not start, and names the variable", async () => {
  const chat = spawnNode([EXAMPLE], { env: { MODEL_DEPLOYMENT: "" } });
  expect(await chat.exited).toBe(1);
  expect(chat.output()).toContain("Set MODEL_DEPLOYMENT");
});
