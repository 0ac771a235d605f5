import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { textOf } from "foundry-agent-host/responses";
import { describe, expect, test, vi } from "vitest";
import { deferred } from "../support/deferred.ts";
import { isPage, startServices } from "../support/services.ts";
import { echo, heldHandler, memoryStore, newId, outputText, startAgent } from "./setup.ts";

const isCreate = ({ method, path }) => method === "POST" && path === "responses";
const isUpdate = ({ method, path }) => method === "POST" && path.startsWith("responses/");

describe("on Foundry's storage", () => {
  test("a response is one create and one update, both with the call id of its request", async () => {
    const { post, services } = await startAgent("hosted", echo);
    const headers = services.as("alice");
    const { body } = await post({ stream: true }, { headers });
    const { recent } = services.requests;
    expect(recent.map(({ method, path }) => `${method} ${path}`)).toEqual([
      "POST responses",
      `POST responses/${body.id}`,
    ]);
    for (const request of recent) {
      expect(request.headers["x-agent-foundry-call-id"]).toBe(headers["x-agent-foundry-call-id"]);
      expect(request.headers["x-agent-user-id"]).toBeUndefined();
    }
  });

  test("nobody learns of the end before it is stored, and a cancel then comes too late", async () => {
    const { openai, services } = await startAgent("hosted", () => "Hi");
    const [logging, mayLog, writing, allowed] = [deferred(), deferred(), deferred(), deferred()];
    const isEndPage = (request) =>
      isPage(request) && services.requests.recent.some((sent) => isPage(sent) && sent.status === 201);
    services.faults.inject({ when: isEndPage, before: () => logging.resolve() ?? mayLog.promise });
    services.faults.inject({ when: isUpdate, before: () => writing.resolve() ?? allowed.promise });
    const response_id = newId();
    const types = [];
    const stream = openai.stream({ background: true }, { headers: { "x-agent-response-id": response_id } });
    stream.on("event", ({ type }) => types.push(type));
    await logging.promise;
    expect((await openai.retrieve(response_id)).status).toBe("in_progress");
    mayLog.resolve();
    await writing.promise;
    await expect.poll(() => types.at(-1)).toBe("response.output_item.done");
    const reading = openai.retrieve(response_id);
    const cancelling = openai.cancel(response_id).catch((error) => error.message);
    allowed.resolve();
    expect([(await stream.finalResponse()).status, (await reading).status]).toEqual(["completed", "completed"]);
    expect(await cancelling).toContain("Cannot cancel a completed response.");
    expect(services.requests.recent.filter(isUpdate)).toHaveLength(1);
  });

  test.each([
    ["the create's reply is lost", { when: isCreate, loseReply: true }],
    ["the update's reply is lost", { when: isUpdate, loseReply: true }],
    ["the update fails for a while", { when: isUpdate, status: 503, times: 6 }],
  ])("the response completes when %s", async (_, fault) => {
    const { post, get, services } = await startAgent("hosted", echo);
    services.faults.inject(fault);
    const { body } = await post({ input: "Hi" });
    expect([body.status, outputText(body), services.faults.hits]).toEqual(["completed", "Hi", fault.times ?? 1]);
    expect((await get(body.id)).body).toEqual(body);
  });

  test("a failed create runs nothing, and each mode says so", async () => {
    const respond = vi.fn(echo);
    const { post, services } = await startAgent("hosted", respond, { limits: { concurrentRuns: 1 } });
    services.faults.inject({ when: isCreate, status: 403, times: Number.POSITIVE_INFINITY });
    for (const background of [false, true]) {
      const { status, headers, body } = await post({ background });
      expect([status, body.error.code]).toEqual([500, "storage_error"]);
      expect(headers.get("x-platform-error-source")).toBe("platform");
      expect(headers.get("x-platform-error-detail")).toContain("403");
    }
    expect((await post({ stream: true })).events).toMatchObject([
      { type: "response.created" },
      { type: "response.failed", sequence_number: 1, response: { error: { code: "storage_error" } } },
    ]);
    const { events } = await post({ stream: true, background: true });
    expect(events).toMatchObject([{ type: "error", code: "storage_error", sequence_number: 0 }]);
    expect(respond).not.toHaveBeenCalled();
  });

  test.each([413, 403])("an end that Responses storage refuses with %i is kept in the run's log", async (status) => {
    const agent = await startAgent("hosted", () => "Too much");
    agent.services.faults.inject({ when: isUpdate, status, times: 2 });
    const { body } = await agent.post({});
    expect([body.status, outputText(body)]).toEqual(["completed", "Too much"]);
    expect((await (await agent.again()).get(body.id)).body).toEqual(body);
  });

  test("an end that cannot be stored anywhere ends the stream as a failure", async () => {
    const held = heldHandler();
    const { post, services } = await startAgent("hosted", held.respond);
    const answer = post({ stream: true });
    await held.entered;
    services.faults.inject({ status: 403, times: Number.POSITIVE_INFINITY });
    held.release();
    const { body, events } = await answer;
    expect([events.at(-1).type, body.error.code]).toEqual(["response.failed", "storage_error"]);
  });

  test.each([
    [404, 404, "user"],
    [400, 400, "user"],
    [409, 400, "user"],
    [403, 500, "platform"],
  ])("a read that meets %i gives %i", async (status, expected, source) => {
    const { post, get, services } = await startAgent("hosted", echo);
    services.faults.inject({ status, times: Number.POSITIVE_INFINITY });
    for (const answer of [await get(newId()), await post({ conversation: "c" })]) {
      expect([answer.status, answer.headers.get("x-platform-error-source")]).toEqual([expected, source]);
    }
  });
});

test("a store that never answers does not hold a run for ever", async () => {
  const store = memoryStore();
  const held = heldHandler();
  const { post } = await startAgent("local", held.respond, { store, limits: { writeRetrySeconds: 0.01 } });
  const answer = post({ stream: true });
  await held.entered;
  vi.spyOn(store, "create").mockReturnValue(new Promise(() => {}));
  held.release();
  expect((await answer).body.error.code).toBe("storage_error");
});

test("local files hold input and output of several megabytes, and delete all of it", async () => {
  const root = join(process.env.AGENTSERVER_STATE_ROOT, "large");
  vi.stubEnv("AGENTSERVER_STATE_ROOT", root);
  const input = '😀\u0001"é\ud800'.repeat(200_000);
  const { post, get, call } = await startAgent("local", async ({ inputText }, { history }) => {
    return inputText || String((await history()).map(textOf).join("") === input + input);
  });
  const { body } = await post({ input });
  expect(outputText((await get(body.id)).body) === input).toBe(true);
  expect(outputText((await post({ previous_response_id: body.id, store: false })).body)).toBe("true");
  await call("DELETE", `/${body.id}`);
  const left = readdirSync(root, { recursive: true }).filter((name) => name.endsWith(".jsonl"));
  // The two marks of the delete.
  expect(left.map((name) => statSync(join(root, name)).size < 500)).toEqual([true, true]);
});

test("the emulated service keeps the rules reported of the real one", async () => {
  const { request } = await startServices();
  const user = "alice";
  const item = { type: "message", id: "msg_1" };
  const response = { id: "r1", status: "completed", output: [item], agent_reference: { name: "a" } };
  const create = (changes, options = { user }) =>
    request("POST", "responses", { ...options, body: { response, input_items: [], history_item_ids: [], ...changes } });
  expect(await create({}, {})).toMatchObject({ status: 500, body: {} });
  expect(await create({ response: { ...response, agent_reference: {} } })).toMatchObject({ status: 500, body: {} });
  expect((await create()).status).toBe(201);
  expect((await create()).status).toBe(409);
  const other = { ...response, id: "r2", output: [] };
  expect((await create({ response: other, input_items: [item] })).body.error.message).toContain("already exists");
  expect((await request("POST", "responses/r1", { user, body: response })).status).toBe(400);

  const retrieve = (user) => request("POST", "items/batch/retrieve", { user, body: { item_ids: ["no", "msg_1"] } });
  expect([(await retrieve(user)).body, (await retrieve("bob")).body]).toEqual([
    [null, item],
    [null, null],
  ]);
  await create({ response: other, history_item_ids: ["msg_1"] }, { user: "bob" });
  const history = (id) => request("GET", `history/item_ids?previous_response_id=${id}`, { user: "bob" });
  expect([(await history("r2")).body, (await history("r1")).body.error.code]).toEqual([[], "not_found"]);
});
