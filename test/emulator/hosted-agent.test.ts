import OpenAI from "openai";
import { expect, test } from "vitest";
import { stateOf, textOf, userMessage } from "../support/a2a.ts";
import { collect } from "../support/sse.ts";
import { DESK_AGENT, emulate } from "./support/emulator.ts";

test("a task is answered, read and canceled from other sandboxes, by its own user only", async () => {
  const { say, rpc, as, url } = await emulate(DESK_AGENT);
  const asked = await say("ask");
  const { id, contextId } = asked.body.result.task;
  const answered = await say("billing", { taskId: id, contextId });
  expect(answered.session).not.toBe(asked.session);
  expect(textOf(answered.body.result.task)).toBe("You chose billing.");
  expect((await as("bob").rpc("GetTask", { id })).body.error.code).toBe(-32001);

  const params = { message: userMessage("wait", { contextId }), configuration: { returnImmediately: true } };
  const waiting = (await rpc("SendMessage", params)).body.result.task;
  const canceled = await rpc("CancelTask", { id: waiting.id }, undefined, `?agent_session_id=${asked.session}`);
  expect(stateOf(canceled.body.result)).toBe("CANCELED");
  expect((await (await fetch(`${url}/inspector/overview`)).json()).tasks).toMatchObject([
    { id: waiting.id, state: "canceled", user: "alice", sessionId: answered.session },
    { id, state: "completed" },
  ]);
});

test("OpenAI's client holds a conversation, and a model call is told what to do", async () => {
  const { urls } = await emulate(DESK_AGENT);
  const openai = new OpenAI({ baseURL: urls.openai, apiKey: "alice", defaultQuery: { "api-version": "v1" } });
  const conversation = (await openai.conversations.create()).id;
  const events = await collect(await openai.responses.create({ input: "Hi", conversation, stream: true }));
  expect(events.flatMap(({ delta }) => delta ?? [])).toEqual(["Hello, alice. ", "You said: Hi"]);
  const counted = await openai.responses.create({ input: "count", conversation });
  expect((await openai.responses.retrieve(counted.id)).output_text).toBe("Earlier: 2");
  const { error } = JSON.parse((await openai.responses.create({ input: "model", conversation })).output_text);
  expect(error).toEqual({ code: "model_not_emulated", message: expect.stringContaining("--models") });
});

test("the bridge carries a pause, its answer and a failure", async () => {
  const { say } = await emulate({ ...DESK_AGENT, a2a: "bridge" });
  const { contextId, ...asked } = (await say("ask")).body.result.task;
  expect(textOf(asked)).toBe("Which queue?");
  expect(textOf((await say("billing", { contextId })).body.result.task)).toBe("You chose billing.");
  expect(stateOf((await say("fail", { contextId })).body.result)).toBe("FAILED");
});

test("a turn's record has the gateway's spans over the agent's, its logs once, and its audit record", async () => {
  const { invoke, url } = await emulate(DESK_AGENT);
  const id = (await invoke("", { body: '"Hi"' })).headers.get("apim-request-id");
  const read = async () => (await fetch(`${url}/inspector/calls/${id}`)).json();
  await expect.poll(async () => (await read()).spans.map(({ name }) => name)).toContain("look up");
  await expect.poll(async () => (await read()).logs.map(({ message }) => message)).toContain("POST /invocations 200");

  const { spans, logs } = await read();
  const parentOf = (name) => spans.find(({ id }) => id === spans.find((span) => span.name === name).parentId)?.name;
  expect(["Start the sandbox", "look up", "Hi"].map(parentOf)).toEqual(["Gateway", "invoke_agent agent", "look up"]);
  expect(
    logs
      .map(({ message }) => message)
      .filter((message) => /Hi$/.test(message))
      .sort(),
  ).toEqual(["Heard Hi", "Printed Hi"]);
  expect(logs.find(({ fields }) => fields.audit).fields.audit).toMatchObject({ outcome: "completed", userId: "alice" });
});
