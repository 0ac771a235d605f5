import { StateStore } from "foundry-agent-host/storage";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { deferred } from "../support/deferred.ts";
import { keysOf, onService } from "./backends.ts";

const STORE = "state_stores/bm90ZXM";
const isItemWrite = ({ method, path }) => method !== "GET" && path.includes("/items");
const isCheck = ({ method, path }) => method === "GET" && path === STORE;

/** A hosted process whose store exists and holds ada's item `k`. */
async function start(options) {
  const place = await onService(options);
  const store = new StateStore("notes");
  const asAda = (work) => place.as("ada", work);
  const { etag } = await asAda(() => store.put("k", { n: 1 }));
  const { requests } = place.services;
  const sent = () => requests.recent.map(({ method, path }) => `${method} ${path}`);
  const firstWrite = sent();
  requests.clear();
  return { ...place, ...place.services, as: place.as, asAda, store, etag, sent, firstWrite };
}

describe("requests", () => {
  test("the first write creates the store; after that an operation is one check and one call", async () => {
    const { asAda, store, etag, sent, firstWrite, request } = await start();
    expect(firstWrite).toEqual([`GET ${STORE}`, "POST state_stores", `PUT ${STORE}/items/aw`]);
    await asAda(async () => {
      await store.put("k", {}, { ifMatch: etag });
      await store.create("j", {});
      await store.get("k");
      await store.delete("k");
    });
    const calls = [`PUT ${STORE}/items/aw`, `POST ${STORE}/items`, `GET ${STORE}/items/aw`, `DELETE ${STORE}/items/aw`];
    expect(sent()).toEqual(calls.flatMap((call) => [`GET ${STORE}`, call]));
    expect((await request("GET", STORE)).body).toMatchObject({ user_isolation: true, item_ttl_seconds: 2_592_000 });
  });

  test("they carry the call id and the trace, and never the user id", async () => {
    const { inRequest, store, requests, callIdFor } = await start();
    const passedOn = {
      "x-agent-foundry-call-id": callIdFor("ada"),
      "x-client-correlation-id": "c-1",
      traceparent: "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01",
    };
    await inRequest({ ...passedOn, "x-agent-user-id": "ada-lovelace" }, () => store.list({ tags: { a: "b c" } }));
    expect(requests.recent.map(({ query }) => query)).toEqual([
      "api-version=v1",
      "api-version=v1&tags.a=b%20c&limit=20&order=desc",
    ]);
    for (const { headers } of requests.recent) expect(headers).toMatchObject(passedOn);
    expect(JSON.stringify(requests.recent)).not.toContain("ada-lovelace");
  });

  test("concurrent operations share a check, and so do the reads of one read()", async () => {
    const { asAda, store, requests } = await start();
    await asAda(() => Promise.all(Array.from({ length: 20 }, (_, n) => store.put(`k${n}`, {}))));
    expect([requests.count, requests.recent.filter(isCheck).length]).toEqual([21, 1]);
    requests.clear();
    await asAda(() =>
      store.read(async ({ listAll, get }) => {
        for (const { key } of await listAll()) await get(key);
      }),
    );
    expect([requests.count, requests.recent.filter(isCheck).length]).toEqual([23, 1]);
  });

  test("concurrent first writes create the store once", async () => {
    const { as, services } = await onService();
    const store = new StateStore("notes");
    await as("ada", () => Promise.all(Array.from({ length: 20 }, (_, n) => store.put(`k${n}`, {}))));
    expect(services.requests.recent.filter(({ path }) => !path.includes("/items")).length).toBeLessThanOrEqual(5);
  });

  test("listAll finds its place again among more than a page of items from one second", async () => {
    const { asAda, store, faults } = await start();
    vi.spyOn(Date, "now").mockReturnValue(Date.now());
    onTestFinished(() => vi.restoreAllMocks());
    await asAda(() => Promise.all(Array.from({ length: 210 }, (_, n) => store.put(`k${n}`, {}))));
    const keys = keysOf(await asAda(() => store.listAll()));
    let pages = 0;
    const when = ({ path }) => path.includes("items:keys") && ++pages === 3;
    faults.inject({ when, before: () => asAda(() => store.delete(keys[199])) });
    expect(keysOf(await asAda(() => store.listAll()))).toEqual(keys);
    expect(faults.hits).toBe(1);
  });

  test("keys serve as cursors too", async () => {
    const { asAda, store } = await start({ cursors: "key" });
    await asAda(async () => {
      await store.put("a/b &c", {});
      const { next } = await store.list({ limit: 1 });
      expect(keysOf((await store.list({ after: next })).items)).toEqual(["k"]);
    });
  });
});

describe("the isolation check", () => {
  test("notices a store that was made again without isolation", async () => {
    const { asAda, store, request, requests } = await start();
    await request("DELETE", STORE);
    await request("POST", "state_stores", { body: { name: "notes" } });
    await expect(asAda(() => store.put("k", {}))).rejects.toMatchObject({ code: "isolation_mismatch" });
    expect(requests.recent.filter(isItemWrite)).toEqual([]);
  });

  test("does not trust its own arguments when somebody else created the store first", async () => {
    const { as, services } = await onService();
    const before = () => services.request("POST", "state_stores", { body: { name: "notes" } });
    services.faults.inject({ when: ({ method }) => method === "POST", before });
    await expect(as("ada", () => new StateStore("notes").put("k", {}))).rejects.toMatchObject({
      code: "isolation_mismatch",
    });
  });

  test("makes a store again that is deleted between the check and the write", async () => {
    const { asAda, store, request, faults } = await start();
    faults.inject({ when: isItemWrite, before: () => request("DELETE", STORE) });
    await asAda(() => store.put("j", {}));
    expect(keysOf(await asAda(() => store.listAll()))).toEqual(["j"]);
  });

  test("does not take 'no such store' from a check that began before the operation", async () => {
    const { as, services } = await onService();
    const [store, answered, release] = [new StateStore("notes"), deferred(), deferred()];
    services.faults.inject({ after: () => Promise.all([answered.resolve(), release.promise]) });
    await as("ada", async () => {
      const early = store.get("k");
      await answered.promise;
      await new StateStore("notes").put("k", { n: 1 });
      const late = store.get("k");
      release.resolve();
      expect([await early, (await late).value]).toEqual([undefined, { n: 1 }]);
    });
  });

  test("does not pass one caller's 403 on to another", async () => {
    const { asAda, as, store, faults } = await start();
    const [arrived, release] = [deferred(), deferred()];
    faults.inject({ status: 403, before: () => Promise.all([arrived.resolve(), release.promise]) });
    const refused = as("eve", () => store.get("k")).catch(({ code }) => code);
    await arrived.promise;
    const [item] = await asAda(() => Promise.all([store.get("k"), release.resolve()]));
    expect([await refused, item.value]).toEqual(["denied", { n: 1 }]);
  });
});

describe("refusals", () => {
  test.each([
    ["no identity", {}],
    ["a user id that the service cannot see", { "x-agent-user-id": "ada" }],
  ])("a request with %s reaches no storage", async (_name, headers) => {
    const { inRequest, store, requests, logs } = await start({ requireCallId: false });
    const calls = [() => store.get("k"), () => store.put("k", {}), () => store.delete("k"), () => store.listAll()];
    for (const call of calls) await expect(inRequest(headers, call)).rejects.toMatchObject({ code: "caller_unknown" });
    expect(requests.count).toBe(0);
    expect(logs.find(({ level }) => level === 50).msg).toMatch(/x-agent-foundry-call-id.*likely cause is a gateway/);
  });

  test("callers known only by call id are kept apart", async () => {
    const { inRequest, store, callIdFor } = await start();
    const get = (user) => inRequest({ "x-agent-foundry-call-id": callIdFor(user) }, () => store.get("k"));
    expect([(await get("ada")).value, await get("bob")]).toEqual([{ n: 1 }, undefined]);
  });

  test.each([
    [401, 3, /likely cause is that the agent's identity has no role/],
    [403, 2, /likely cause.*call id is unknown/],
  ])("a lasting %i is the platform's fault, and is logged without secrets", async (status, count, cause) => {
    const { inRequest, store, faults, requests, logs, callIdFor } = await start();
    faults.inject({ when: isItemWrite, status, times: 5 });
    const callId = callIdFor("ada");
    const put = () => store.put("secret-key", { text: "secret-value" });
    const error = await inRequest({ "x-agent-foundry-call-id": callId }, put).catch((thrown) => thrown);
    expect(error).toMatchObject({ code: "denied", status, transient: false });
    expect(error["Azure.AI.AgentServer.PlatformError"]).toBe(true);
    expect(requests.count).toBe(count);
    expect(logs.find(({ level }) => level === 50).msg).toMatch(cause);
    expect(JSON.stringify(logs)).not.toMatch(new RegExp(`secret|c2VjcmV0|test-token|${callId}`));
  });

  test("the store's own credential comes before the host's", async () => {
    const { asAda } = await start();
    const credential = { getToken: async () => ({ token: "foreign", expiresOnTimestamp: Date.now() + 3_600_000 }) };
    await expect(asAda(() => new StateStore("notes", { credential }).get("k"))).rejects.toMatchObject({ status: 401 });
  });

  test.each([
    ["", /FOUNDRY_PROJECT_ENDPOINT is not set/],
    ["http://foundry.invalid/api/projects/p", /must use https/],
  ])("hosted with the endpoint %j, a store cannot be made", (endpoint, message) => {
    vi.stubEnv("FOUNDRY_HOSTING_ENVIRONMENT", "1");
    vi.stubEnv("FOUNDRY_PROJECT_ENDPOINT", endpoint);
    expect(() => new StateStore("notes")).toThrow(message);
  });
});

describe("lost replies", () => {
  test("a create, a conditional put and a conditional delete each recognize their own first attempt", async () => {
    const { asAda, store, faults } = await start();
    const loseNextReply = () => faults.inject({ when: isItemWrite, loseReply: true });
    await asAda(async () => {
      loseNextReply();
      const created = await store.create("j", { n: 1 }, { tags: { a: "b" } });
      expect(await store.get("j")).toMatchObject({ etag: created.etag, tags: created.tags });
      loseNextReply();
      const { etag } = await store.put("j", { n: 2 }, { ifMatch: created.etag });
      loseNextReply();
      await store.delete("j", { ifMatch: etag });
      expect([await store.get("j"), faults.hits]).toEqual([undefined, 3]);
    });
  });

  test("somebody else's write of the same value is a conflict", async () => {
    const { asAda, store, etag, faults } = await start();
    const count = () => asAda(() => store.put("k", { n: 2 }, { ifMatch: etag }));
    faults.inject({ when: isItemWrite, status: 503, before: count });
    await expect(count()).rejects.toMatchObject({ code: "precondition_failed" });
  });

  test("so is an item that was there all along, and any conflict after a 429", async () => {
    const { asAda, store, faults, clock } = await start();
    faults.inject({ when: isItemWrite, status: 429 });
    await expect(asAda(() => store.create("k", {}))).rejects.toMatchObject({ code: "conflict", retried: false });
    clock.advance(600);
    faults.inject({ when: isItemWrite, loseReply: true });
    await expect(asAda(() => store.create("k", {}))).rejects.toMatchObject({ code: "conflict", retried: true });
  });

  test("a write that was applied and then replaced is not called a conflict", async () => {
    const { asAda, store, etag, faults } = await start();
    faults.inject({ when: isItemWrite, loseReply: true, after: () => asAda(() => store.put("k", { n: 3 })) });
    await expect(asAda(() => store.put("k", { n: 2 }, { ifMatch: etag }))).rejects.toMatchObject({
      code: "outcome_unknown",
    });
  });

  test("under random faults, a chain of conditional writes meets no false conflict", async () => {
    const { asAda, store, faults } = await start();
    faults.random({ seed: 7, rate: 0.1 });
    async function countTo10(key) {
      let { etag } = await store.create(key, { n: 0 });
      for (let n = 1; n <= 10; n++) ({ etag } = await store.put(key, { n }, { ifMatch: etag }));
      return (await store.get(key)).value.n;
    }
    expect(await asAda(() => Promise.all([..."abcdefgh"].map(countTo10)))).toEqual(Array(8).fill(10));
    expect(faults.hits).toBeGreaterThan(5);
  });
});
