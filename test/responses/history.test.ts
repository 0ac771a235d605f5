import { textOf } from "foundry-agent-host/responses";
import { beforeEach, describe, expect, test, vi } from "vitest";
import { memoryStore, newId, outputText, PLACES, startAgent } from "./setup.ts";

/** Answers "a" with "A", fails for "!", keeps the input as its state, and reports what it was told of the past. */
async function* respond({ inputText }, { history, previous, firstResponseId }) {
  const [items, turn] = [await history(), await previous()];
  const past = { history: items.map(textOf).join(""), previous: turn?.response.id ?? "", state: turn?.state?.of ?? "" };
  yield { type: "metadata", metadata: { ...past, firstResponseId } };
  yield { type: "state", state: { of: inputText } };
  yield inputText.toUpperCase();
  if (inputText === "!") throw new Error("Failed.");
}

async function start(place, options) {
  const agent = await startAgent(place, respond, options);
  const say = async (input, rest) => {
    const { body } = await agent.post({ input, ...rest });
    return { ...body.metadata, id: body.id, next: { previous_response_id: body.id } };
  };
  return { ...agent, say };
}

describe.each(PLACES)("history, %s", (place) => {
  // Each test has a caller of its own, and a conversation belongs to the caller who began it.
  let conversation;
  beforeEach(() => {
    conversation = newId();
  });

  test("follows previous_response_id past failed turns, and along each branch", async () => {
    const { say } = await start(place);
    const a = await say("a");
    const failed = await say("!", a.next);
    const b = await say("b", failed.next);
    expect(a).toMatchObject({ history: "", previous: "", firstResponseId: a.id });
    expect(b).toMatchObject({ history: "aA", previous: failed.id, firstResponseId: a.id });
    expect(await say("c", b.next)).toMatchObject({ history: "aAbB", state: "b", firstResponseId: a.id });
    expect((await say("d", a.next)).history).toBe("aA");
  });

  test("follows a conversation, without its failed and unstored turns", async () => {
    const { say } = await start(place);
    await say("a", { conversation });
    const b = await say("b", { conversation: { id: conversation } });
    await say("!", { conversation });
    await say("x", { conversation: "another" });
    expect((await say("y", { conversation, store: false })).history).toBe("aAbB");
    expect(await say("c", { conversation })).toMatchObject({ history: "aAbB", previous: b.id, state: "b" });
  });

  test("has each message once and in order when both links are given", async () => {
    const { say } = await start(place);
    const outside = await say("a");
    await say("b", { conversation, ...outside.next });
    const c = await say("c", { conversation });
    const d = await say("d", { conversation, ...c.next });
    expect(d.history).toBe("aAbBcC");
    expect((await say("e", { conversation, ...d.next })).history).toBe("aAbBcCdD");
  });

  test("loses a deleted turn and nothing else", async () => {
    const { say, call, post } = await start(place);
    const a = await say("a", { conversation });
    const b = await say("b", { conversation, ...a.next });
    const c = await say("c", { conversation, ...b.next });
    await call("DELETE", `/${b.id}`);
    expect((await say("d", c.next)).history).toBe("aAcC");
    expect((await say("d", { conversation })).history).toBe("aAcC");
    expect((await post(b.next)).body.error.param).toBe("previous_response_id");
  });

  test("an unknown previous response is a 404, also for a stream", async () => {
    const { post } = await start(place);
    expect(await post({ previous_response_id: newId(), stream: true })).toMatchObject({
      status: 404,
      events: undefined,
    });
  });

  test("turns that come at once, through two hosts, all join the conversation", async () => {
    const agent = await start(place);
    const hosts = [agent, await agent.again()];
    const letters = [..."abcdefghijklmnopqrst"];
    await Promise.all(letters.map((input, n) => hosts[n % 2].post({ input, conversation })));
    const { history } = await agent.say("z", { conversation });
    expect(history.match(/../g).sort()).toEqual(letters.map((letter) => letter + letter.toUpperCase()));
  });

  test("a request that is refused for its id adds nothing to a conversation", async () => {
    const { say, post } = await start(place);
    const { id } = await say("a");
    expect((await post({ input: "b", response_id: id, conversation })).status).toBe(409);
    expect((await say("c", { conversation })).history).toBe("");
  });

  test("a repeated request does not make its earlier turn the conversation's latest", async () => {
    const { post } = await startAgent(place, respond);
    const first = { input: "a", conversation: "c", response_id: newId() };
    await post(first);
    await post({ input: "b", conversation: "c" });
    expect((await post(first)).status).toBe(409);
    expect((await post({ input: "c", conversation: "c" })).body.metadata).toMatchObject({
      history: "aAbB",
      state: "b",
    });
  });

  test("a reference is replaced by the stored item, or refused by name", async () => {
    const { post, get } = await startAgent(place, ({ inputItems }) => `<${inputItems.map(textOf)}>`);
    const { body } = await post({ input: "a" });
    const [asked] = (await get(`${body.id}/input_items`)).body.data;
    const referring = (...ids) => post({ input: ids.map((id) => ({ type: "item_reference", id })) });
    const reply = body.output[0].id;
    expect(outputText((await post({ input: [{ id: asked.id }, { id: reply }] })).body)).toBe("<a,<a>>");
    expect(outputText((await referring(asked.id, reply, reply)).body)).toBe("<a,<a>>");
    expect(await referring(asked.id, "msg_unknown")).toMatchObject({
      status: 400,
      body: { error: { param: "input[1].id", message: "Item with id 'msg_unknown' not found." } },
    });
    expect((await referring(asked.id, reply, asked.id)).body.error.message).toContain("more than once");
  });

  test("state is never shown to the caller", async () => {
    const { post, get } = await startAgent(place, () => ({ type: "state", state: "private" }));
    const { body, events } = await post({ stream: true });
    expect(JSON.stringify([events, (await get(body.id)).body])).not.toMatch(/private|_internal/);
  });

  test("DEFAULT_FETCH_HISTORY_ITEM_COUNT keeps the newest items", async () => {
    vi.stubEnv("DEFAULT_FETCH_HISTORY_ITEM_COUNT", "3");
    const { say } = await start(place);
    for (const input of "ab") await say(input, { conversation });
    expect((await say("c", { conversation })).history).toBe("AbB");
  });
});

test("a late turn of a long conversation writes no more than an early one, and reads little", async () => {
  const store = memoryStore();
  const [reads, writes] = [vi.spyOn(store, "get"), vi.spyOn(store, "create")];
  const { post } = await startAgent("local", () => "reply", { store });
  const written = [];
  let previous_response_id;
  for (let turn = 0; turn < 200; turn++) {
    vi.clearAllMocks();
    previous_response_id = (await post({ input: "Hi", conversation: "c", previous_response_id })).body.id;
    written.push(writes.mock.calls.join().length);
  }
  // Only the numbers of its places are longer.
  expect(written.at(-1) - written[1]).toBeLessThan(10);
  expect(reads.mock.calls.length).toBeLessThan(20);
});
