import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { echo, heldHandler, memoryStore, newId, outputText, startAgent } from "./setup.ts";

const KEY = "0123456789abcdef00";
const agent_reference = { type: "agent_reference", name: "demo", version: "1" };
const manyPairs = Object.fromEntries(Array.from({ length: 17 }, (_, n) => [n, "v"]));

test.each([
  ["", "invalid_request_error", null],
  ["{", "invalid_request_error", null],
  [{ response_id: " " }, "invalid_request", "response_id"],
  [{ response_id: "caresp_short" }, "invalid_request", "response_id"],
  [{ agent_reference: "demo" }, "invalid_request", "agent_reference"],
  [{ agent_reference: { name: "demo" } }, "invalid_request", "agent_reference.type"],
  [{ agent_reference: { ...agent_reference, name: " " } }, "invalid_request", "agent_reference.name"],
  [{ stream_options: {} }, "invalid_mode", "stream"],
  [{ metadata: manyPairs }, "invalid_request", "metadata"],
  [{ metadata: { ["k".repeat(65)]: "v" } }, "invalid_request", "metadata"],
  [{ metadata: { k: "v".repeat(513) } }, "invalid_request", "metadata"],
  [{ stream: true, previous_response_id: "resp_1" }, "invalid_parameters", "previous_response_id"],
])("%j is refused with %s", async (sent, code, param) => {
  const { status, headers, body } = await (await startAgent("local", echo)).post(sent);
  expect([status, headers.get("x-platform-error-source")]).toEqual([400, "user"]);
  const additionalInfo = { request_id: headers.get("x-request-id") };
  expect(body.error).toMatchObject({ type: "invalid_request_error", code, param, additionalInfo });
});

test.each([
  [[], "$"],
  [{ stream: "yes" }, "$.stream"],
  [{ input: 5 }, "$.input"],
  [{ input: [{ content: "Hi" }] }, "$.input[0].role"],
  [{ input: [{ type: { toString: 1 } }] }, "$.input[0].type"],
  [{ input: [{ role: "user", content: [{ type: "input_text", text: 1 }] }] }, "$.input[0].content[0].text"],
  [{ input: [{ type: "function_call_output", output: "1" }] }, "$.input[0].call_id"],
  [{ conversation: {} }, "$.conversation.id"],
  [{ agent_session_id: "a\r\nb" }, "$.agent_session_id"],
  [{ metadata: { k: 1 } }, "$.metadata.k"],
  [{ temperature: 3 }, "$.temperature"],
])("%j breaks the schema at %s", async (sent, param) => {
  const { status, body } = await (await startAgent("local", echo)).post(sent);
  expect(status).toBe(400);
  expect(body.error).toMatchObject({
    code: "invalid_request",
    param: null,
    details: [{ code: "invalid_value", param }],
  });
});

test("no body makes the host fail", async () => {
  const agent = await startAgent("local", echo, { store: memoryStore() });
  const value = fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.constantFrom("message", "user", "item_reference", newId()));
  const some = (keys, values) => fc.dictionary(fc.constantFrom(...keys.split(" ")), values, { maxKeys: 3 });
  const items = fc.array(some("type role content id", value), { maxLength: 2 });
  const keys = "input model metadata conversation previous_response_id agent_session_id agent_reference tools";
  const property = fc.asyncProperty(some(keys, fc.oneof(value, items)), async (sent) => {
    expect([200, 400, 404]).toContain((await agent.post(sent)).status);
  });
  await fc.assert(property, { seed: 5, numRuns: 300 });
});

test("what azd sends to a local agent works", async () => {
  const agent = await startAgent("local", echo);
  const sent = { input: "Hi", session_id: "made-up", conversation: { id: "also made up" } };
  expect((await agent.post(sent)).body).toMatchObject({
    status: "completed",
    model: "",
    conversation: sent.conversation,
  });
  const plain = (text) => agent.post(text, { headers: { "content-type": "text/plain; charset=utf-8" } });
  expect(outputText((await plain("Hi there")).body)).toBe("Hi there");
  expect(outputText((await plain(JSON.stringify(sent))).body)).toBe("Hi");
  expect((await plain('{"input":')).status).toBe(400);
});

test("nulls mean the defaults, and limits count characters", async () => {
  const agent = await startAgent("local", echo);
  const { body } = await agent.post({
    store: null,
    input: null,
    conversation: null,
    metadata: { k: "😀".repeat(512) },
  });
  expect((await agent.get(body.id)).status).toBe(200);
});

test("the response id comes from the header, else the body, else the partition of what it follows", async () => {
  const { post } = await startAgent("local", () => "Hi");
  const [inHeader, response_id] = [newId(), newId()];
  const withHeader = (id) => post({ response_id }, { headers: { "x-agent-response-id": id } });
  expect((await withHeader(inHeader)).body.id).toBe(inHeader);
  expect((await withHeader("bad")).body.error.param).toBe("response_id");
  expect((await withHeader("")).body.id).toBe(response_id);
  const { body } = await post({ previous_response_id: response_id });
  expect(body.id).toMatch(new RegExp(`^caresp_${KEY}[A-Za-z0-9]{32}$`));
  expect(body.output[0].id).toMatch(new RegExp(`^msg_${KEY}[A-Za-z0-9]{32}$`));
  const legacy = `conv_${"x".repeat(32)}fedcba9876543210`;
  expect((await post({ conversation: legacy })).body.id).toMatch(/^caresp_fedcba987654321000/);
  expect((await post({})).body.id).toMatch(/^caresp_[0-9a-f]{16}00[A-Za-z0-9]{32}$/);
});

test("an id is never a path", async () => {
  const agent = await startAgent("hosted", echo);
  const response_id = `caresp_${"/../?#%".padEnd(50, "x")}`;
  await agent.post({ response_id });
  expect((await agent.get(encodeURIComponent(response_id))).body.id).toBe(response_id);
});

test("the session comes from the body, else the environment, else the conversation", async () => {
  const sessionOf = async ({ post }, sent) => {
    const { headers, body } = await post(sent);
    expect(body.agent_session_id).toBe(headers.get("x-agent-session-id"));
    return body.agent_session_id;
  };
  const agent = await startAgent("local", echo);
  expect(await sessionOf(agent, {})).toMatch(/^[0-9a-f]{63}$/);
  expect(await sessionOf(agent, { agent_reference, conversation: `conv_${KEY}${"x".repeat(32)}` })).toBe(
    "6850bba0d084c661e64e7c8e9fa4c8552945aea0cd5a25a3dc15ff1fdb4e966",
  );
  vi.stubEnv("FOUNDRY_AGENT_SESSION_ID", "from-env");
  const inSandbox = await agent.again();
  expect(await sessionOf(inSandbox, { conversation: "c" })).toBe("from-env");
  expect(await sessionOf(inSandbox, { agent_session_id: "mine" })).toBe("mine");
  expect((await inSandbox.get(newId())).headers.get("x-agent-session-id")).toBe("from-env");
  expect((await inSandbox.post("{")).headers.get("x-agent-session-id")).toBe("from-env");
});

test("responses and items are stamped", async () => {
  const { post } = await startAgent("local", () => "Hi");
  const { body, events } = await post({ stream: true, agent_reference });
  const stamp = { response_id: body.id, agent_reference };
  expect(events[0].response).toMatchObject({ ...stamp, object: "response", background: false, output: [] });
  expect(events[2].item).toMatchObject({ ...stamp, status: "in_progress", role: "assistant", content: [] });
  expect(body.output[0]).toMatchObject({ ...stamp, status: "completed" });
  const unnamed = (await post({})).body;
  expect([unnamed.agent_reference.name, unnamed.output[0].agent_reference]).toEqual([
    "server-default-agent",
    undefined,
  ]);
});

test.each([
  ["GET", ""],
  ["DELETE", ""],
  ["POST", "/cancel"],
  ["GET", "/input_items"],
])("%s /responses/{id}%s refuses a malformed id before it asks storage", async (method, rest) => {
  const agent = await startAgent("hosted", echo);
  const { status, body } = await agent.call(method, `/resp_1${rest}`);
  expect([status, body.error.code, body.error.param]).toEqual([400, "invalid_parameters", "responseId{resp_1}"]);
  expect(agent.services.requests.count).toBe(0);
});

test.each(["local", "hosted"])("input items are paged by both cursors, %s", async (place) => {
  const agent = await startAgent(place, echo);
  const { body } = await agent.post({ input: [..."abcde"].map((content) => ({ role: "user", content })) });
  const page = async (query) => (await agent.get(`${body.id}/input_items?${query}`)).body;
  const { data } = await page("order=ASC");
  expect(await page(`order=asc&after=${data[0].id}&before=${data[4].id}&limit=2`)).toEqual({
    object: "list",
    data: data.slice(1, 3),
    first_id: data[1].id,
    last_id: data[2].id,
    has_more: true,
  });
  expect(await page("after=unknown&limit=5")).toMatchObject({ data: data.toReversed(), has_more: false });
  expect(await page(`after=${data[0].id}`)).toMatchObject({ data: [], first_id: null, last_id: null });
  for (const query of ["limit=0", "limit=101", "limit=x", "order=up"]) {
    expect((await page(query)).error.param).toBe(query.split("=")[0]);
  }
});

test("the host's limits answer in this protocol's shape", async () => {
  const held = heldHandler();
  const { post } = await startAgent("local", held.respond, { limits: { bodyBytes: 100, concurrentRuns: 1 } });
  await post({ background: true });
  const refusals = [await post({}), await post({ input: "x".repeat(100) })];
  expect(refusals.map(({ status, body }) => [status, body.error.code, body.error.param])).toEqual([
    [429, "too_many_runs", null],
    [413, "body_too_large", null],
  ]);
  held.release();
});
