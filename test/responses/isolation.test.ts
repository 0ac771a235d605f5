import { defineAgent } from "foundry-agent-host";
import { responses } from "foundry-agent-host/responses";
import { describe, expect, test } from "vitest";
import { deferred } from "../support/deferred.ts";
import { startHost } from "../support/host.ts";
import { caller, echo, heldHandler, memoryStore, newId, outputText, startAgent } from "./setup.ts";

/** Two callers of one agent, told apart in each of the ways that there are. */
const PAIRS = {
  "local files": (respond) => byUser(startAgent("local", respond)),
  "Foundry's storage": (respond) => byUser(startAgent("hosted", respond)),
  "a store of one's own": (respond) => byUser(startAgent("hosted", respond, { store: memoryStore() })),
  "a user and nobody": (respond) => startAgent("local", respond).then((agent) => [agent, caller(agent.url)]),
  async "call ids alone"(respond) {
    const { url, services } = await startAgent("hosted", respond);
    return ["alice", "bob"].map((user) => caller(url, () => ({ "x-agent-foundry-call-id": services.callIdFor(user) })));
  },
};

async function byUser(starting) {
  const agent = await starting;
  return [agent, agent.as("bob")];
}

/** All the ways to use a response's id, with what differs between requests left out. */
async function attempts({ call, get, post }, id) {
  const answers = [
    await get(id),
    await get(`${id}?stream=true`),
    await get(`${id}/input_items`),
    await call("POST", `/${id}/cancel`),
    await call("DELETE", `/${id}`),
    await post({ previous_response_id: id }),
  ];
  return answers.map(({ status, body }) => [status, { ...body.error, additionalInfo: undefined }]);
}

describe.each(Object.keys(PAIRS))("with %s", (kind) => {
  test("another's response, running or ended, is like one that does not exist", async () => {
    const held = heldHandler();
    const [alice, bob] = await PAIRS[kind](held.respond);
    const response_id = newId();
    const unknown = await attempts(bob, response_id);
    expect(unknown.map(([status]) => status)).toEqual(Array(6).fill(404));
    const answer = alice.post({ response_id, background: true, stream: true });
    await held.entered;
    expect(await attempts(bob, response_id)).toEqual(unknown);
    held.release();
    const { events } = await answer;
    expect(await attempts(bob, response_id)).toEqual(unknown);
    expect((await alice.get(`${response_id}?stream=true`)).events).toEqual(events);
    expect(events.at(-1).type).toBe("response.completed");
  });

  test("two callers can run the same id at once without meeting", async () => {
    const released = deferred();
    const [alice, bob] = await PAIRS[kind](async function* ({ inputText }) {
      yield inputText;
      await released.promise;
    });
    const id = newId();
    const sent = { response_id: id, background: true };
    const text = async ({ get }) => outputText((await get(id)).body);
    await alice.post({ ...sent, input: "alice" });
    await bob.post({ ...sent, input: "bob" });
    await expect.poll(async () => [await text(alice), await text(bob)]).toEqual(["alice", "bob"]);
    expect((await bob.call("POST", `/${id}/cancel`)).body.status).toBe("cancelled");
    expect((await bob.call("DELETE", `/${id}`)).status).toBe(200);
    released.resolve();
    await expect.poll(async () => (await alice.get(id)).body.status).toBe("completed");
    expect(await text(alice)).toBe("alice");
  });

  test("another's items and conversation are out of reach", async () => {
    const respond = async ({ inputItems }, { history }) => `${inputItems.length} ${(await history()).length}`;
    const [alice, bob] = await PAIRS[kind](respond);
    const conversation = newId();
    const { body } = await alice.post({ input: "secret", conversation });
    const input = [{ type: "item_reference", id: body.output[0].id }];
    expect((await bob.post({ input })).body.error.message).toContain("not found");
    const joined = await bob.post({ conversation });
    // Foundry's conversations have one owner. Elsewhere each caller has their own under any name.
    if (kind === "Foundry's storage" || kind === "call ids alone") {
      expect([joined.status, joined.body.error.param]).toEqual([404, "conversation"]);
    } else expect(outputText(joined.body)).toBe("0 0");
    expect(outputText((await alice.post({ input, conversation })).body)).toBe("1 2");
  });
});

test.each([
  ["nobody", {}, undefined],
  ["a user id alone, on Foundry's storage", { "x-agent-user-id": "alice" }, undefined],
  ["a call id alone, on another store", { "x-agent-foundry-call-id": "1" }, memoryStore()],
])("hosted, %s can only make calls that use no storage", async (_, identity, store) => {
  const { url, services } = await startAgent("hosted", echo, { store });
  const { post, get } = caller(url, () => identity);
  const unstored = { store: false };
  const refused = [
    await post({}),
    await post({ ...unstored, conversation: "c" }),
    await post({ ...unstored, previous_response_id: newId() }),
    await post({ ...unstored, input: [{ type: "item_reference", id: "msg_1" }] }),
    await get(newId()),
  ];
  expect(refused.map(({ status, body }) => `${status} ${body.error.code}`)).toEqual(
    Array(5).fill("403 caller_unknown"),
  );
  expect((await post(unstored)).body.status).toBe("completed");
  expect(services.requests.count).toBe(0);
});

test("allowAnonymous lets callers with no identity use a store of one's own", async () => {
  const { url } = await startAgent("hosted", echo, { store: memoryStore(), allowAnonymous: true });
  const { post, get } = caller(url);
  expect((await get((await post({})).body.id)).status).toBe(200);
});

test.each([
  ["a state folder", undefined],
  ["a store of one's own", memoryStore()],
])("two agents on %s each have their own turns of a conversation", async (_, store) => {
  async function start(name) {
    const run = async (input, { history }) =>
      `${(await history()).filter(({ role }) => role === "user").map(({ content }) => content)}+${input}`;
    const agent = defineAgent({ name, description: "A test.", run });
    return caller((await startHost({ protocols: [responses({ agent, store })] })).url);
  }
  const [bank, doctor, conversation] = [await start("bank"), await start("doctor"), newId().slice(7)];
  const said = [];
  for (const [n, agent] of [bank, doctor, bank, doctor, await start("bank")].entries())
    said.push(outputText((await agent.post({ input: String(n), conversation })).body));
  expect(said).toEqual(["+0", "+1", "0+2", "1+3", "0,2+4"]);
});
