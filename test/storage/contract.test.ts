import fc from "fast-check";
import { StateStore, StorageError } from "foundry-agent-host/storage";
import { describe, expect, test } from "vitest";
import { keysOf, onFiles, onPostgres, onService } from "./backends.ts";

const tagsOf = (count) => Object.fromEntries(Array.from({ length: count }, (_, index) => [`t${index}`, "x"]));
const codeOf = (promise) =>
  promise.then(
    () => "ok",
    (error) => (error instanceof StorageError ? error.code : error),
  );

describe.each([
  ["the service", onService],
  ["files", onFiles],
  ...(process.env.TEST_POSTGRES_URL ? [["PostgreSQL", onPostgres]] : []),
])("StateStore on %s", (_name, start) => {
  /** A test that runs in one request by one user. */
  function check(title, body, options) {
    test(title, async () => {
      const place = await start();
      await place.as("ada", () => body(new StateStore("notes", options), place));
    });
  }

  check("returns what was written, with its tags, ETag and times", async (store) => {
    const value = { text: "zoë 😀\n\u2028", nested: { list: [1, null, true] } };
    const written = await store.put("a/b", value, { tags: { kind: "note" } });
    const item = await store.get("a/b");
    expect(item).toEqual({ ...written, value, observedAt: expect.any(Date) });
    expect(item).toMatchObject({ key: "a/b", tags: { kind: "note" }, etag: expect.stringMatching(/^".+"$/) });
    expect(item.observedAt >= item.updatedAt).toBe(true);
  });

  check("replaces value and tags together, and keeps the time of creation", async (store, { advance }) => {
    const first = await store.put("k", { n: 1 }, { tags: { old: "yes" } });
    await advance(100);
    await store.put("k", { n: 2 });
    const item = await store.get("k");
    expect([item.value, item.tags, item.createdAt]).toEqual([{ n: 2 }, {}, first.createdAt]);
    expect(item.etag).not.toBe(first.etag);
    expect(item.updatedAt - item.createdAt).toBeGreaterThanOrEqual(100_000);
  });

  check("measures an item's age on its own clock", async (store, { advance }) => {
    await store.put("k", {});
    await advance(500);
    for (const item of [await store.get("k"), ...(await store.listAll())]) {
      expect(Math.floor((item.observedAt - item.updatedAt) / 100_000)).toBe(5);
    }
  });

  check("creates a key once, and shows no tags but the user's", async (store) => {
    const outcomes = await Promise.all([1, 2, 3, 4].map((n) => codeOf(store.create("k", { n }, { tags: { a: "b" } }))));
    expect(outcomes.toSorted()).toEqual(["conflict", "conflict", "conflict", "ok"]);
    const { value, tags } = await store.get("k");
    expect([value, tags]).toEqual([{ n: outcomes.indexOf("ok") + 1 }, { a: "b" }]);
    expect((await store.list()).items[0].tags).toEqual({ a: "b" });
  });

  check("honours ifMatch on put and delete", async (store) => {
    const first = await store.put("k", { n: 1 });
    const second = await store.put("k", { n: 2 }, { ifMatch: first.etag });
    expect(await codeOf(store.put("k", { n: 3 }, { ifMatch: first.etag }))).toBe("precondition_failed");
    expect(await codeOf(store.delete("k", { ifMatch: first.etag }))).toBe("precondition_failed");
    expect((await store.get("k")).value).toEqual({ n: 2 });
    await store.delete("k", { ifMatch: second.etag });
    expect(await codeOf(store.put("k", {}, { ifMatch: "*" }))).toBe("precondition_failed");
    expect(await codeOf(store.delete("k", { ifMatch: "*" }))).toBe("precondition_failed");
    await store.delete("k");
    await store.put("k", {});
    expect(await codeOf(store.put("k", {}, { ifMatch: "*" }))).toBe("ok");
  });

  check("creates no store for a read, a delete or a conditional put", async (store) => {
    expect(await store.get("k")).toBeUndefined();
    expect(await store.list()).toEqual({ items: [], next: undefined });
    expect(await store.listAll()).toEqual([]);
    await store.delete("k");
    expect(await codeOf(store.put("k", {}, { ifMatch: "*" }))).toBe("precondition_failed");
    expect(await codeOf(store.delete("k", { ifMatch: "*" }))).toBe("precondition_failed");
    expect(await codeOf(new StateStore("notes", { userIsolation: false }).put("k", {}))).toBe("ok");
  });

  check("lists by creation, in pages, in either order and by tags", async (store) => {
    const keys = Array.from({ length: 25 }, (_, n) => `k${n}`);
    for (const [n, key] of keys.entries())
      await store.put(key, {}, { tags: { odd: `${n % 2}`, big: `${n > 19} &=+%` } });
    await store.put("k0", {});
    expect(keysOf((await store.list()).items)).toEqual(keys.toReversed().slice(0, 20));
    for (const order of ["asc", "desc"]) {
      const pages = [await store.list({ order, limit: 5 })];
      while (pages.at(-1).next) pages.push(await store.list({ order, limit: 5, after: pages.at(-1).next }));
      expect(pages).toHaveLength(5);
      expect(pages.flatMap(({ items }) => keysOf(items))).toEqual(order === "asc" ? keys : keys.toReversed());
    }
    const matches = await store.listAll({ tags: { odd: "1", big: "true &=+%" } });
    expect(keysOf(matches)).toEqual(["k23", "k21"]);
    expect(matches[0]).not.toHaveProperty("value");
  });

  check("shows changes on a later page, also through another instance", async (store) => {
    for (const key of ["a", "b", "c", "d"]) await store.put(key, {});
    const { next: after } = await store.list({ order: "asc", limit: 1 });
    await store.delete("b");
    const { etag } = await store.put("c", {});
    for (const reader of [new StateStore("notes"), store]) {
      expect((await reader.list({ order: "asc", after })).items).toMatchObject([{ key: "c", etag }, { key: "d" }]);
    }
  });

  check("goes on after a page whose last item was deleted", async (store, { advance }) => {
    const keys = ["a", "b", "c", "d", "e", "f", "g"];
    for (const order of ["asc", "desc"]) {
      for (const key of keys) {
        await store.put(`${order}-${key}`, {}, { tags: { order } });
        await advance(2);
      }
      const seen = [];
      let after;
      do {
        const { items, next } = await store.list({ tags: { order }, order, limit: 2, after });
        seen.push(...keysOf(items));
        await store.delete(seen.at(-1));
        after = next;
      } while (after);
      expect(seen).toEqual((order === "asc" ? keys : keys.toReversed()).map((key) => `${order}-${key}`));
    }
  });

  check("lists more than the largest page", async (store) => {
    await Promise.all(Array.from({ length: 205 }, (_, n) => store.put(`k${n}`, {})));
    expect(new Set(keysOf(await store.listAll())).size).toBe(205);
  });

  check(
    "expires an item after its last write; a read does not prolong it",
    async (store, { advance }) => {
      await store.put("read", {});
      await store.put("written", {});
      await advance(600);
      expect(await store.get("read")).toBeDefined();
      await store.put("written", {});
      await advance(600);
      expect(await store.get("read")).toBeUndefined();
      expect(keysOf(await store.listAll())).toEqual(["written"]);
      expect(await codeOf(store.create("read", {}))).toBe("ok");
    },
    { itemTtlSeconds: 1000 },
  );

  check("keeps items for 30 days by default, and for ever with -1", async (store, { advance }) => {
    const lasting = new StateStore("lasting", { itemTtlSeconds: -1 });
    await Promise.all([store.put("k", {}), lasting.put("k", {})]);
    await advance(29.9 * 86_400);
    expect(await store.get("k")).toBeDefined();
    await advance(0.2 * 86_400);
    expect([await store.get("k"), (await lasting.get("k")).key]).toEqual([undefined, "k"]);
  });

  check("warns once when the store has another TTL", async (store, { logs }) => {
    await store.put("k", {});
    const other = new StateStore("notes", { itemTtlSeconds: 5 });
    await other.get("k");
    await other.get("k");
    expect(logs.filter(({ msg }) => msg.includes("2592000, not 5"))).toHaveLength(1);
  });

  check("accepts what is just within the limits", async (store) => {
    const tags = { ...tagsOf(15), ["n".repeat(64)]: "\u0001".repeat(256) };
    await store.create("é".repeat(128), { text: "x".repeat(1_048_576 - 11) }, { tags });
    expect((await store.get("é".repeat(128))).value.text).toHaveLength(1_048_565);
    expect((await store.list({ limit: 100 })).items[0].tags).toEqual(tags);
  });

  check("refuses what is past them, and names the field", async (store) => {
    const refusals = [
      ["key", store.get("")],
      ["key", store.put("k".repeat(129), {})],
      ["key", store.delete("\ud800")],
      ...[[], null, "text", new Map(), new Date(), { n: 1n }].map((value) => ["value", store.put("k", value)]),
      ...[
        tagsOf(17),
        { "a b": "" },
        { a: 1 },
        { a: "x".repeat(257) },
        { ["n".repeat(65)]: "" },
        { agent_host_write: "" },
      ].map((tags) => ["tags", store.put("k", {}, { tags })]),
      ["ifMatch", store.put("k", {}, { ifMatch: "" })],
      ["tags", store.list({ tags: { "a-b": "c" } })],
      ["after", store.list({ after: "k1" })],
      ["order", store.listAll({ order: "up" })],
      ...[0, 101, 1.5].map((limit) => ["limit", store.list({ limit })]),
    ];
    await Promise.all(
      refusals.map(([param, call]) => expect(call).rejects.toMatchObject({ code: "invalid", param, transient: false })),
    );
    await expect(store.put("k", { text: "é".repeat(524_283) })).rejects.toMatchObject({
      code: "too_large",
      message: expect.stringMatching(/1048577 bytes.*1048576/),
    });
    expect(() => new StateStore("")).toThrow(/name must/);
    expect(() => new StateStore("n", { itemTtlSeconds: 0 })).toThrow(/itemTtlSeconds must/);
    expect(() => new StateStore("n", { userIsolation: "false" })).toThrow(/userIsolation must/);
  });

  check("keeps any two keys apart", async (store) => {
    const awkward = [
      "a",
      "A",
      "\u00e9",
      "e\u0301",
      ".",
      "..",
      "../../x",
      "a\\b",
      "NUL",
      "a\0b",
      " ",
      "__proto__",
      "?#%2F",
    ];
    const keys = [
      ...new Set([...awkward, ...fc.sample(fc.string({ unit: "binary", minLength: 1 }), { seed: 3, numRuns: 40 })]),
    ];
    await Promise.all(keys.map((key) => store.create(key, { key })));
    expect(await Promise.all(keys.map(async (key) => (await store.get(key)).value.key))).toEqual(keys);
    expect(keysOf(await store.listAll()).sort()).toEqual(keys.toSorted());
  });

  check("gives back any text in a value, a tag and a store's name", async () => {
    const text = 'a\0b \\u0000 \\ "quoted" {1,NULL} \' $1 \r\n 😀';
    const store = new StateStore(text);
    const [value, tags] = [
      { [text]: `${text}\ud800`, z: 1, a: 1e21 },
      JSON.parse(`{"__proto__":${JSON.stringify(text)}}`),
    ];
    await store.create("created", value, { tags });
    await store.put("put", value, { tags });
    await store.put("other", value, { tags: { kind: text } });
    for (const key of ["created", "put"]) {
      const item = await store.get(key);
      expect(JSON.stringify([item.value, item.tags])).toBe(JSON.stringify([value, tags]));
    }
    expect(keysOf(await store.listAll({ tags: { kind: text } }))).toEqual(["other"]);
  });

  check("stores the value as it was when put was called", async (store) => {
    const [value, tags] = [{ n: 1 }, { n: "1" }];
    const writing = store.put("k", value, { tags });
    value.n = tags.n = "changed";
    await writing;
    expect(await store.get("k")).toMatchObject({ value: { n: 1 }, tags: { n: "1" } });
  });

  test("keeps users apart, unless told otherwise", async () => {
    const { as } = await start();
    const [own, shared] = [new StateStore("own"), new StateStore("shared", { userIsolation: false })];
    await as("ada", () => Promise.all([own.put("k", { by: "ada" }), shared.put("k", { by: "ada" })]));
    await as("ADA", async () => {
      expect([await own.get("k"), await own.listAll()]).toEqual([undefined, []]);
      await own.delete("k");
      await own.create("k", { by: "ADA" });
    });
    const seen = await Promise.all(["ada", "ADA"].map((user) => as(user, () => own.get("k"))));
    expect(seen.map(({ value }) => value.by)).toEqual(["ada", "ADA"]);
    expect((await shared.get("k")).value).toEqual({ by: "ada" });
  });

  test.each([true, false])("refuses every operation on a store made with userIsolation: %s otherwise", async (made) => {
    const { as, logs } = await start();
    await as("ada", async () => {
      await new StateStore("notes", { userIsolation: made }).put("k", {});
      const store = new StateStore("notes", { userIsolation: !made });
      const calls = [store.get("k"), store.put("k", {}), store.create("j", {}), store.delete("k"), store.list()];
      expect(await Promise.all(calls.map(codeOf))).toEqual(Array(5).fill("isolation_mismatch"));
    });
    expect(logs.find(({ level }) => level === 50).msg).toMatch(/"notes".*users apart.*another name/);
  });
});
