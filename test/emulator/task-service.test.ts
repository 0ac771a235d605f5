import { expect, test } from "vitest";
import { startServices } from "../support/services.ts";
import { taskClient } from "./support/task-client.ts";

const RECORD = { id: "t1", agent_name: "a", session_id: "s", title: "turn", status: "in_progress" };
const FIRST = ["owner", "first", 60];
const INVALID = "400 invalid_request";

/** Starts the services with the record `t1`, which `FIRST` holds. */
async function start(options) {
  const services = await startServices(options);
  const call = taskClient(services.projectEndpoint, "test-token");
  const create = (fields, more) => call("POST", "", { body: { ...RECORD, ...fields }, lease: FIRST, ...more });
  return { ...services, call, create, created: await create({ payload: { a: 1 }, tags: { k: "v" } }) };
}

test.each([
  ["an id that is taken", {}, {}, "409 task_already_exists"],
  ["an id with a dot", { id: "a.b" }, {}, INVALID],
  ["a blank title", { id: "t2", title: " " }, {}, INVALID],
  ["a source without a type", { id: "t2", source: {} }, {}, INVALID],
  ["a payload over 1 MiB", { id: "t2", payload: "x".repeat(2 ** 20) }, {}, INVALID],
  ["work with no lease", { id: "t2" }, { lease: undefined }, INVALID],
  ["a pending task with a lease", { id: "t2", status: "pending" }, {}, INVALID],
  ["a lease of 5 s", { id: "t2" }, { lease: ["owner", "first", 5] }, INVALID],
  ["no feature header", { id: "t2" }, { headers: { "foundry-features": "" } }, "403 forbidden"],
  ["a developer's token", { id: "t2" }, { headers: { authorization: "Bearer ada" } }, "403 hosted_agent_required"],
])("a create with %s is refused", async (_name, fields, more, outcome) => {
  const { create, tasks } = await start();
  expect([(await create(fields, more)).outcome, tasks.list().length]).toEqual([outcome, 1]);
});

test.each([
  ["the holder", 0, FIRST, { outcome: "200", lease: { generation: 0 } }],
  ["the holder, late", 61, FIRST, { lease: { generation: 0, expiry_count: 0 } }],
  ["its owner's next process", 0, ["owner", "second", 60], { lease: { generation: 1, expiry_count: 0 } }],
  ["another owner", 0, ["other", "x", 60], { outcome: "409 lease_held_by_another" }],
  ["another owner, late", 61, ["other", "x", 60], { lease: { owner: "other", generation: 1, expiry_count: 1 } }],
  ["another process that expires it", 0, ["owner", "second", 0], { outcome: "409 lease_held_by_another" }],
])("a lease write by %s", async (_name, seconds, lease, expected) => {
  const { call, clock } = await start();
  clock.advance(seconds);
  expect(await call("PATCH", "/t1", { lease })).toMatchObject(expected);
});

test("a PATCH merges, follows the statuses and checks the ETag", async () => {
  const { call, created } = await start();
  const patch = (body, more) => call("PATCH", "/t1", { body, ...more });
  const headers = { "if-match": created.etag };
  const merged = await patch({ payload: { b: null }, tags: { k: null } }, { headers });
  expect([merged.payload, merged.tags]).toEqual([{ a: 1, b: null }, {}]);
  expect((await patch({}, { headers })).outcome).toBe("412 etag_mismatch");
  for (const body of [{ title: "x" }, { status: "failed" }]) expect((await patch(body)).outcome).toBe(INVALID);
  expect((await patch({ status: "suspended" }, { lease: FIRST })).outcome).toBe(INVALID);
  expect(await patch({ status: "suspended", suspension_reason: "asked" })).toMatchObject({ lease: null });
  expect(await patch({ status: "in_progress" }, { lease: FIRST })).not.toHaveProperty("suspension_reason");
  expect(await patch({ status: "done" })).toMatchObject({ status: "completed", completed_at: expect.any(String) });
  expect([(await patch({})).outcome, (await patch({ payload: { c: 1 } })).outcome]).toEqual([
    "200",
    "409 task_immutable",
  ]);
});

test("unfinished work is deleted only by force, and its id stays taken", async () => {
  const { call, create } = await start();
  expect((await call("DELETE", "/t1")).outcome).toBe(INVALID);
  expect((await call("DELETE", "/t1", { query: { force: "true" } })).outcome).toBe("204");
  expect([(await call("GET", "/t1")).outcome, (await create()).outcome]).toEqual([
    "404 task_not_found",
    "409 task_already_exists",
  ]);
});

test("a list is filtered, and goes on after a record that has gone", async () => {
  const { call, create, clock } = await start({ taskTimes: "seconds" });
  clock.advance(61);
  await create({ id: "t2", source: { type: "x" } });
  await create({ id: "t3", session_id: "other" });
  const ids = async (query) => (await call("GET", "", { query })).data.map(({ id }) => id).join();
  const queries = [
    {},
    { session_id: "s", order: "asc" },
    { source_type: "x" },
    { lease_expired: "true" },
    { "tag.k": "v" },
    { tag: "k:v" },
  ];
  expect(await Promise.all(queries.map(ids))).toEqual(["t3,t2,t1", "t1,t2", "t2", "t1", "t1", "t1"]);
  const page = await call("GET", "", { query: { limit: 1 } });
  expect(page).toMatchObject({ has_more: true, data: [{ id: "t3", created_at: expect.any(Number) }] });
  await call("DELETE", "/t3", { query: { force: "true" } });
  expect(await ids({ after: page.last_id })).toBe("t2,t1");
});

test("a replaced sandbox gets binding_mismatch, and the new one does not", async () => {
  const { call, create, tasks } = await start();
  tasks.replaceSandbox(RECORD);
  expect((await create({ id: "t2" })).outcome).toBe("409 binding_mismatch");
  expect((await call("PATCH", "/t1", { lease: ["owner", "second", 60] })).outcome).toBe("200");
  expect((await call("PATCH", "/t1", { lease: FIRST })).outcome).toBe("409 binding_mismatch");
});

test("the service has its own switch, faults and request log", async () => {
  const { call, tasks, faults, requests } = await start();
  const read = async () => (await call("GET", "/t1")).outcome;
  faults.inject({ status: 500 });
  expect(await read()).toBe("200");
  tasks.faults.inject({ status: 503 });
  expect(await read()).toBe("503 service_unavailable");
  tasks.refused = true;
  expect([await read(), requests.count, tasks.requests.count]).toEqual(["403 forbidden", 0, 4]);
});

test.each([
  ["on demand", {}, ({ expireCallIds }) => expireCallIds()],
  ["with age", { callIdSeconds: 100 }, ({ clock }) => clock.advance(101)],
])("call ids expire %s, and the same user's next one works", async (_name, options, expire) => {
  const services = await startServices(options);
  const read = async (headers) => (await services.request("GET", "responses/caresp_1", { headers })).status;
  const old = services.as("ada");
  services.clock.advance(50);
  expect(await read(old)).toBe(404);
  expire(services);
  expect([await read(old), await read(services.as("ada"))]).toEqual([403, 404]);
});
