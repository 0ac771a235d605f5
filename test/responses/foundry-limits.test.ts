import { describe, expect, test } from "vitest";
import { startServices } from "../support/services.ts";
import { newId, PLACES, startAgent } from "./setup.ts";

const pairs = (count, value) =>
  Object.fromEntries(Array.from({ length: count }, (_, n) => [String(n).padEnd(64, "k"), value]));
const FULL = pairs(16, "😀".repeat(512));

async function* respond({ added = {}, state, reason }, { previous }) {
  yield JSON.stringify((await previous())?.state ?? null);
  yield { type: "metadata", metadata: added };
  yield { type: "state", state };
  if (reason) yield { type: "incomplete", reason };
}

test.each([
  ["17 pairs", { metadata: pairs(17, "v") }, 400],
  ["a long value", { metadata: { key: "v".repeat(513) } }, 400],
  ["a long key", { metadata: { ["k".repeat(65)]: "v" } }, 400],
  ["a reason of its own", { incomplete_details: { reason: "tired" } }, 400],
  ["an item without an id", { output: [{ type: "message" }] }, 500],
])("the emulated service refuses %s, in a create and in an update", async (_, fault, status) => {
  const { request } = await startServices();
  const response = { id: "r1", status: "in_progress", agent_reference: { name: "a" }, metadata: pairs(16, "v") };
  const post = async (path, body) => (await request("POST", path, { user: "alice", body })).status;
  const create = (changes) =>
    post("responses", { response: { ...response, ...changes }, input_items: [], history_item_ids: [] });
  expect([await create(fault), await create()]).toEqual([status, 201]);
  expect(await post("responses/r1", { ...response, ...fault })).toBe(status);
});

describe.each(PLACES)("what Foundry's storage cannot hold reads back whole, %s", (place) => {
  test.each([
    ["16 short pairs", { metadata: pairs(16, "v") }],
    ["16 full pairs and the handler's", { metadata: FULL, added: { ["k".repeat(99)]: "v".repeat(999), more: "v" } }],
    ["a large state", { state: { text: "é".repeat(1_200_000) } }],
    ["a reason of the handler's", { reason: "tired" }],
  ])("%s", async (_, sent) => {
    const agent = await startAgent(place, respond);
    const conversation = newId();
    const { body } = await agent.post({ ...sent, conversation });
    expect(body.metadata).toEqual({ ...sent.metadata, ...sent.added });
    expect(body.incomplete_details?.reason).toBe(sent.reason);
    const other = await agent.again();
    expect((await other.get(body.id)).body).toEqual(body);
    for (const link of [{ previous_response_id: body.id }, { conversation }]) {
      expect((await other.openai.create(link)).output_text).toBe(JSON.stringify(sent.state ?? null));
    }
  });
});

test("the part in the state store outlives a lost reply and a taken id, and goes with its response", async () => {
  const { post, get, call, services } = await startAgent("hosted", respond);
  const when = ({ method, path }) => method === "POST" && path.startsWith("responses");
  services.faults.inject({ when: (request) => when(request) && request.path !== "responses", loseReply: true });
  const { body } = await post({ metadata: FULL, state: "kept" });
  expect((await post({ metadata: FULL, response_id: body.id })).status).toBe(409);
  expect((await get(body.id)).body.metadata).toEqual(FULL);
  const items = async () =>
    (await services.request("GET", `state_stores/${btoa("responses-overflow")}/items:keys`, { user: "alice" })).body
      .data;
  expect(await items()).toHaveLength(1);
  await call("DELETE", `/${body.id}`);
  expect(await items()).toEqual([]);
});
