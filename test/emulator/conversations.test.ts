import OpenAI from "openai";
import { expect, test } from "vitest";
import { DESK_AGENT, emulate } from "./support/emulator.ts";

const clientOf = ({ urls }, user = "alice") => new OpenAI({ baseURL: urls.openai, apiKey: user, maxRetries: 0 });
const message = (role, content) => ({ type: "message", role, content });
const texts = (items) => items.map(({ content }) => content[0].text);

test("initial and added items reach the agent's history in order, and a deleted one does not", async () => {
  const openai = clientOf(await emulate(DESK_AGENT));
  const items = [{ role: "user", content: "I am Ada." }, message("assistant", "Hello, Ada.")];
  const { id: conversation } = await openai.conversations.create({ items });
  await openai.responses.create({ input: "Hi", conversation });
  const added = await openai.conversations.items.create(conversation, {
    items: [message("user", "Forget this."), message("user", [{ type: "input_text", text: "I like tea." }])],
  });
  await openai.conversations.items.delete(added.first_id, { conversation_id: conversation });

  const expected = ["I am Ada.", "Hello, Ada.", "Hi", "Hello, alice. You said: Hi", "I like tea."];
  const listed = [];
  for await (const item of openai.conversations.items.list(conversation, { order: "asc", limit: 2 })) listed.push(item);
  expect(texts(listed)).toEqual(expected);
  const history = JSON.parse((await openai.responses.create({ input: "recall", conversation })).output_text);
  expect(history.map(({ content }) => content)).toEqual(expected);
  expect(history.map(({ role }) => role)).toEqual(["user", "assistant", "user", "assistant", "user"]);
});

test("a conversation is read, changed and deleted, by its own user only", async () => {
  const emulator = await emulate();
  const { conversations, responses } = clientOf(emulator);
  const made = await conversations.create({ metadata: { topic: "tea" }, items: [message("user", "One")] });
  const { id } = made;
  expect(await conversations.retrieve(id)).toEqual(made);
  expect((await conversations.update(id, { metadata: { topic: "milk" } })).metadata).toEqual({ topic: "milk" });
  const [item] = (await conversations.items.list(id)).data;
  expect(await conversations.items.retrieve(item.id, { conversation_id: id })).toEqual(item);

  const other = await conversations.create();
  const bob = clientOf(emulator, "bob").conversations;
  const refused = [
    () => bob.retrieve(id),
    () => bob.update(id, { metadata: {} }),
    () => bob.delete(id),
    () => bob.items.list(id),
    () => bob.items.create(id, { items: [] }),
    () => bob.items.delete(item.id, { conversation_id: id }),
    () => conversations.items.delete(item.id, { conversation_id: other.id }),
    () => responses.create({ input: "Hi", conversation: "conv_made_up" }),
  ];
  for (const call of refused) await expect(call()).rejects.toMatchObject({ status: 404 });

  expect(await conversations.delete(id)).toEqual({ id, object: "conversation.deleted", deleted: true });
  await expect(responses.create({ input: "Hi", conversation: id })).rejects.toMatchObject({ status: 404 });
  expect(emulator.sandboxes()).toEqual([]);
});

test("a wrong body is refused with the field's name", async () => {
  const { ask } = await emulate();
  for (const [body, named] of [
    ["{", "JSON object"],
    [{ items: "Hi" }, "items"],
    [{ items: [message("robot", "Hi")] }, "items.0.role"],
    [{ items: [{ role: "user" }] }, "items.0.content"],
    [{ items: Array(21).fill(message("user", "Hi")) }, "items"],
    [{ metadata: { count: 1 } }, "metadata.count"],
  ]) {
    const refusal = await ask("protocols/openai/conversations", { body });
    expect([refusal.status, refusal.body.error.message]).toEqual([400, expect.stringContaining(named)]);
  }
});
