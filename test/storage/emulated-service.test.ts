import { startFoundryServices } from "foundry-agent-host/emulator";
import { expect, test } from "vitest";
import { inline, spawnNode } from "../support/process.ts";
import { startServices } from "../support/services.ts";

const DEMO = "state_stores/ZGVtbw";
const ITEM = `${DEMO}/items/azE`;

async function withDemoStore(options) {
  const services = await startServices(options);
  await services.request("POST", "state_stores", { body: { name: "demo", user_isolation: true } });
  const call = (method, path, body, headers) => services.request(method, path, { user: "ada", body, headers });
  return { ...services, call };
}

test("a hosted process gets its token from DefaultAzureCredential", async () => {
  const { request } = await startServices();
  const program = spawnNode(
    inline(`import { StateStore } from "foundry-agent-host/storage";
      await new StateStore("demo", { userIsolation: false }).put("k1", { from: "child" });`),
    { env: { AZURE_CLIENT_ID: "a-developer-has-set-this" } },
  );
  expect([await program.exited, program.output()]).toEqual([0, ""]);
  expect((await request("GET", ITEM)).body.value).toEqual({ from: "child" });
});

test("the token endpoint needs its header, and storage a token for Foundry", async () => {
  const { env, request } = await startServices();
  const ask = (resource, secret) =>
    fetch(`${env.IDENTITY_ENDPOINT}?resource=${resource}`, { headers: { "x-identity-header": secret } });
  async function statusWithTokenFor(resource) {
    const { access_token } = await (await ask(resource, env.IDENTITY_HEADER)).json();
    return (await request("GET", "state_stores", { headers: { authorization: `Bearer ${access_token}` } })).status;
  }
  expect((await ask("https://ai.azure.com", "wrong")).status).toBe(401);
  expect(await statusWithTokenFor("https://ai.azure.com")).toBe(200);
  expect(await statusWithTokenFor("https://vault.azure.net")).toBe(401);
});

test("stores are created, changed, listed and deleted", async () => {
  const { call } = await withDemoStore();
  expect((await call("POST", "state_stores", { name: "demo" })).status).toBe(409);
  expect(await call("POST", "state_stores", { name: "b", description: "d" })).toMatchObject({
    status: 201,
    body: { object: "state_store", user_isolation: false, item_ttl_seconds: 2_592_000, description: "d", tags: {} },
  });
  await call("PATCH", DEMO, { description: "kept" });
  expect((await call("PATCH", DEMO, { tags: { a: "b" } })).body).toMatchObject({
    description: "kept",
    tags: { a: "b" },
  });
  expect((await call("PATCH", DEMO, { description: null })).body).toMatchObject({
    description: null,
    tags: { a: "b" },
  });
  expect((await call("GET", "state_stores")).body.data.map(({ name }) => name)).toEqual(["b", "demo"]);
  expect((await call("DELETE", DEMO)).body).toMatchObject({ id: expect.any(String), name: "demo", deleted: true });
  expect((await call("DELETE", DEMO)).body).toEqual({ object: "state_store", name: "demo", deleted: true });
  expect((await call("PUT", ITEM, { value: {} })).status).toBe(404);
});

test("items have the service's statuses, ETags and shapes", async () => {
  const { call } = await withDemoStore();
  const created = await call("PUT", ITEM, { value: { n: 1 }, tags: { a: "b" } });
  expect([created.status, created.headers.get("etag")]).toEqual([201, created.body.etag]);
  expect((await call("GET", ITEM)).body).toEqual({ ...created.body, value: { n: 1 }, tags: { a: "b" } });
  expect((await call("POST", `${DEMO}/items`, { key: "k1", value: {} })).status).toBe(409);
  const stale = await call("PUT", ITEM, { value: {} }, { "if-match": '"old"' });
  expect([stale.status, stale.headers.get("etag")]).toEqual([412, created.body.etag]);
  expect(await call("PUT", ITEM, { value: {} })).toMatchObject({ status: 200, body: { id: created.body.id } });
  expect((await call("DELETE", ITEM)).body).toEqual({
    id: created.body.id,
    object: "state_store.item",
    key: "k1",
    deleted: true,
  });
  expect((await call("GET", `${DEMO}/items:keys`)).body).toEqual({
    object: "list",
    data: [],
    first_id: null,
    last_id: null,
    has_more: false,
  });
});

test("before pages towards the start", async () => {
  const { call } = await withDemoStore({ cursors: "key" });
  for (const key of ["a", "b", "c"]) await call("POST", `${DEMO}/items`, { key, value: {} });
  expect((await call("GET", `${DEMO}/items:keys?order=asc&before=c`)).body).toMatchObject({
    first_id: "a",
    last_id: "b",
  });
});

test("a breach of a limit is a 400 that names the field", async () => {
  const { call } = await withDemoStore();
  const breaches = [
    ["name", "POST", "state_stores", { name: "n".repeat(129) }],
    ["item_ttl_seconds", "POST", "state_stores", { name: "n", item_ttl_seconds: 0 }],
    ["description", "PATCH", DEMO, { description: "d".repeat(1025) }],
    ["user_isolation", "PATCH", DEMO, { user_isolation: false }],
    ["key", "POST", `${DEMO}/items`, { key: "", value: {} }],
    ["value", "PUT", ITEM, { value: [] }],
    ["value", "PUT", ITEM, { value: { text: "x".repeat(1_048_566) } }],
    ["tags", "PUT", ITEM, { value: {}, tags: { a: "x".repeat(257) } }],
    ["tags", "GET", `${DEMO}/items:keys?tags.a-b=c`],
    ["limit", "GET", `${DEMO}/items:keys?limit=101`],
    ["before", "GET", `${DEMO}/items:keys?after=a&before=b`],
  ];
  for (const [param, ...request] of breaches) {
    expect(await call(...request)).toMatchObject({ status: 400, body: { error: { param } } });
  }
});

test.each([
  [true, 403],
  [false, 404],
])("with requireCallId: %s, no call id gives %i, and a made-up one always 403", async (requireCallId, status) => {
  const { call, request, callIdFor } = await withDemoStore({ requireCallId });
  await call("PUT", ITEM, { value: {} });
  const withId = async (id) => (await request("GET", ITEM, { headers: { "x-agent-foundry-call-id": id } })).status;
  const [first, second] = [callIdFor("ada"), callIdFor("ada")];
  expect(first).not.toBe(second);
  expect([await withId(first), await withId(second), await withId(`${first}0`)]).toEqual([200, 200, 403]);
  expect((await request("GET", ITEM)).status).toBe(status);
});

test("a lost reply is applied, an injected status is not, and a fault can be removed", async () => {
  const { call, faults, requests } = await withDemoStore();
  faults.inject({ loseReply: true });
  await expect(call("PUT", ITEM, { value: { n: 1 } })).rejects.toThrow("fetch failed");
  const remove = faults.inject({ status: 429, retryAfterSeconds: 7, times: Number.POSITIVE_INFINITY });
  await call("PUT", ITEM, { value: { n: 2 } });
  expect((await call("PUT", ITEM, { value: { n: 2 } })).headers.get("retry-after")).toBe("7");
  remove();
  expect((await call("GET", ITEM)).body.value).toEqual({ n: 1 });
  expect(requests.recent.map(({ status }) => status)).toEqual([201, 201, 429, 429, 200]);
});

test("latency holds a request back", async () => {
  const { call, faults, requests } = await withDemoStore();
  faults.latencyMs = 3_600_000;
  call("GET", DEMO).catch(() => {});
  await expect.poll(() => requests.count).toBe(2);
  faults.clear();
  await call("GET", DEMO);
  expect(requests.recent.map(({ status }) => status)).toEqual([201, undefined, 200]);
});

test("random faults follow their seed, and the record of requests is bounded", async () => {
  const { faults, requests, close } = await startFoundryServices();
  await close();
  function draw(seed) {
    faults.random({ seed, rate: 0.3 });
    return Array.from({ length: 50 }, () => faults.take({}));
  }
  expect(draw(1)).toEqual(draw(1));
  expect(draw(1)).not.toEqual(draw(2));
  for (let n = 0; n < 1500; n++) requests.add({ n });
  expect([requests.count, requests.recent.length, requests.recent[0]]).toEqual([1500, 1000, { n: 500 }]);
});
