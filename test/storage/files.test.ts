import fs, { mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { dirname, join } from "node:path";
import { StateStore } from "foundry-agent-host/storage";
import { expect, onTestFinished, test, vi } from "vitest";
import { inline, spawnNode } from "../support/process.ts";
import { keysOf, onFiles } from "./backends.ts";

const pathsIn = (root) => readdirSync(root, { recursive: true }).map((name) => join(root, name));
const itemFiles = (root) => pathsIn(root).filter((path) => path.endsWith(".jsonl"));

function spawnWithStore(source) {
  return spawnNode(
    inline(`import { StateStore } from "foundry-agent-host/storage"; const store = new StateStore("notes"); ${source}`),
  );
}

/** A process that gets as far as the rename that commits its put or delete, and then sends itself a signal. */
async function interruptedWriter(signal, method = "put") {
  const [rename, value] = method === "put" ? ["fs.promises.rename", '{ by: "interrupted" },'] : ["fs.renameSync", ""];
  const writer = spawnWithStore(`
    import fs from "node:fs";
    import { syncBuiltinESMExports } from "node:module";
    const rename = ${rename};
    ${rename} = (...paths) => {
      ${rename} = rename;
      syncBuiltinESMExports();
      fs.writeSync(1, "about to commit");
      process.kill(process.pid, "${signal}");
      return rename(...paths);
    };
    syncBuiltinESMExports();
    const { etag } = await store.get("k");
    await store.${method}("k", ${value} { ifMatch: etag }).catch(({ code }) => console.log(code));`);
  await expect.poll(writer.output).toContain("about to commit");
  return writer;
}

/** A store with enough items for their headers to be kept in memory, as they are after its first list. */
async function filledStore() {
  const store = new StateStore("notes");
  await Promise.all(Array.from({ length: 100 }, (_, n) => store.create(`k${n}`, {}, { tags: { group: `${n % 50}` } })));
  expect(keysOf(await store.listAll({ tags: { group: "7" } }))).toEqual(["k57", "k7"]);
  return store;
}

test("an item is one private file with a format version, and a write touches no other", async () => {
  const { root } = await onFiles();
  const store = new StateStore("../notes");
  await store.put("../../first", { n: 1 });
  const [first] = itemFiles(root);
  const before = statSync(first);
  await store.put("second", {});
  expect(itemFiles(root)).toHaveLength(2);
  expect(statSync(first)).toMatchObject({ ino: before.ino, mtimeMs: before.mtimeMs });
  const lines = readFileSync(first, "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(lines).toMatchObject([{ format: 1, key: "../../first" }, { n: 1 }]);
  for (const path of [root, ...pathsIn(root)]) {
    expect(statSync(path).mode & 0o077).toBe(0);
    expect(path.slice(root.length)).toMatch(/^[a-z\d/.-]*$/);
  }
});

test("a call id alone is a caller of its own, and callers with no identity share", async () => {
  const { inRequest, as } = await onFiles();
  const store = new StateStore("notes");
  const callers = [
    {},
    { "x-agent-foundry-call-id": "a" },
    { "x-agent-foundry-call-id": "b" },
    { "x-agent-user-id": "a" },
  ];
  for (const [n, headers] of callers.entries()) await inRequest(headers, () => store.create("k", { n }));
  expect((await store.get("k")).value).toEqual({ n: 0 });
  expect((await inRequest(callers[1], () => store.get("k"))).value).toEqual({ n: 1 });
  expect((await as("a", () => store.get("k"))).value).toEqual({ n: 3 });
});

test("processes that count on one item lose no update", async () => {
  await onFiles();
  const counters = [1, 2, 3].map(() =>
    spawnWithStore(`
      await store.create("k", { n: 0 }).catch((error) => { if (error.code !== "conflict") throw error; });
      await store.put("ready-" + process.pid, {});
      while ((await store.listAll()).length < 4);
      for (let done = 0; done < 40; ) {
        const { value, etag } = await store.get("k");
        await store.put("k", { n: value.n + 1 }, { ifMatch: etag }).then(
          () => done++,
          (error) => { if (error.code !== "precondition_failed") throw error; },
        );
      }`),
  );
  for (const { exited, output } of counters) expect([await exited, output()]).toEqual([0, ""]);
  expect((await new StateStore("notes").get("k")).value).toEqual({ n: 120 });
});

test("a write succeeds while another process keeps removing its empty folder, as a sweep does", async () => {
  const { root } = await onFiles();
  const store = new StateStore("notes");
  await store.put("k", { n: 0 });
  const [item] = itemFiles(root);
  const remover = spawnNode(
    inline(`import fs from "node:fs";
      fs.writeSync(1, "started");
      for (;;) try { fs.rmdirSync(${JSON.stringify(dirname(item))}); } catch {}`),
  );
  await expect.poll(remover.output).toBe("started");
  for (let n = 1; n <= 100; n++) await store.delete("k").then(() => store.create("k", { n }));
  expect((await store.get("k")).value).toEqual({ n: 100 });
});

test("kill -9 while holding the lock leaves the old value, and the next write clears up", async () => {
  const { root } = await onFiles();
  const store = new StateStore("notes");
  const { etag } = await store.put("k", { by: "first" });
  expect(await (await interruptedWriter("SIGKILL")).exited).toBe("SIGKILL");
  expect(pathsIn(root).some((path) => path.endsWith(".lock"))).toBe(true);
  expect([(await store.get("k")).value, keysOf(await store.listAll())]).toEqual([{ by: "first" }, ["k"]]);
  await store.put("k", { by: "next" }, { ifMatch: etag });
  expect(pathsIn(root).filter((path) => path.includes(".lock"))).toEqual([]);
});

test("a frozen process loses its lock, and cannot overwrite what came after when it thaws", async () => {
  const { advance } = await onFiles();
  const store = new StateStore("notes");
  const { etag } = await store.put("k", { by: "first" });
  const frozen = await interruptedWriter("SIGSTOP");
  advance(10);
  await store.put("k", { by: "next" }, { ifMatch: etag });
  // The process says that it stops just before it does, so one signal could come too early.
  await expect.poll(() => [frozen.child.kill("SIGCONT"), frozen.output()].join()).toContain("precondition_failed");
  expect((await store.get("k")).value).toEqual({ by: "next" });
});

test("kill -9 at any moment of large writes leaves a whole value that is no older than the last confirmed", async () => {
  await onFiles();
  const store = new StateStore("notes");
  for (let round = 1; round <= 4; round++) {
    const writer = spawnWithStore(`
      for (let n = 1; ; n++) console.log((await store.put("k", { n, text: "x".repeat(900_000) })) && n);`);
    await expect.poll(writer.output, { interval: round }).toContain(`${round}\n`);
    writer.child.kill("SIGKILL");
    await writer.exited;
    const { value } = await store.get("k");
    expect(value.text).toHaveLength(900_000);
    expect(value.n).toBeGreaterThanOrEqual(Number(writer.stdout().trim().split("\n").at(-1)));
  }
});

test("expired files and abandoned locks are removed, also those of users who never return", async () => {
  const { root, as, advance } = await onFiles();
  const store = new StateStore("notes", { itemTtlSeconds: 1000 });
  await as("gone", () => store.put("old", {}));
  const [old] = itemFiles(root);
  mkdirSync(join(`${old}.lock`, "1-0-abandoned"), { recursive: true });
  advance(600);
  await store.put("recent", {});
  advance(600);
  await expect.poll(async () => (await store.get("recent")) && pathsIn(root).includes(dirname(old))).toBe(false);
  expect(itemFiles(root)).toHaveLength(1);
});

test.each([
  ["damaged", '{"format":1,"key":"secret', /is damaged/],
  ["of a later format", '{"format":2}\n{}\n', /not in format 1/],
])("a file that is %s fails its own read, is left out of lists and can be deleted", async (_name, text, message) => {
  const { root, logs } = await onFiles();
  const store = new StateStore("notes");
  await store.put("bad", {});
  writeFileSync(itemFiles(root)[0], text);
  await store.put("good", {});
  await expect(store.get("bad")).rejects.toMatchObject({ code: "unreadable", message: expect.stringMatching(message) });
  await expect(store.create("bad", {})).rejects.toMatchObject({ code: "unreadable" });
  expect(keysOf(await store.listAll())).toEqual(["good"]);
  expect(logs.at(-1).msg).toMatch(message);
  await store.delete("bad");
  expect(itemFiles(root)).toHaveLength(1);
});

test("a state root that is no folder gives an error that names the variable", async () => {
  const { root } = await onFiles();
  writeFileSync(root, "");
  await expect(new StateStore("notes").put("k", {})).rejects.toMatchObject({
    code: "unavailable",
    message: expect.stringMatching(/ENOTDIR.*AGENTSERVER_STATE_ROOT/),
  });
});

test("a project endpoint alone does not select the service", async () => {
  const { root } = await onFiles();
  vi.stubEnv("FOUNDRY_PROJECT_ENDPOINT", "http://127.0.0.1:1/api/projects/p");
  await new StateStore("notes").put("k", {});
  expect(itemFiles(root)).toHaveLength(1);
});

test("of processes that create the same keys, one wins each", async () => {
  await onFiles();
  const racers = [1, 2].map((by) =>
    spawnWithStore(`
      await store.put("ready-${by}", {});
      while ((await store.listAll()).length < 2);
      const won = [];
      for (let n = 0; n < 100; n++) await store.create("k" + n, { by: ${by} }).then(({ key }) => won.push(key), () => {});
      console.log(JSON.stringify(won));`),
  );
  await Promise.all(racers.map(({ exited }) => exited));
  const wins = racers.flatMap(({ stdout }, index) => JSON.parse(stdout()).map((key) => [key, index + 1]));
  expect(wins).toHaveLength(100);
  for (const [key, by] of wins) expect((await new StateStore("notes").get(key)).value).toEqual({ by });
});

test("a sweep removes what a killed process had half written", async () => {
  const { root, advance } = await onFiles();
  await new StateStore("notes").put("k", { by: "first" });
  await (await interruptedWriter("SIGKILL")).exited;
  const locks = () => pathsIn(root).filter((path) => path.endsWith(".lock"));
  expect(locks()).toHaveLength(1);
  advance(4000);
  expect((await new StateStore("notes").get("k")).value).toEqual({ by: "first" });
  await expect.poll(locks).toEqual([]);
});

test("a process that froze while deleting cannot remove what came after when it thaws", async () => {
  const { advance } = await onFiles();
  const store = new StateStore("notes");
  const { etag } = await store.put("k", { by: "first" });
  const frozen = await interruptedWriter("SIGSTOP", "delete");
  advance(10);
  await store.put("k", { by: "next" }, { ifMatch: etag });
  await expect.poll(() => [frozen.child.kill("SIGCONT"), frozen.output()].join()).toContain("precondition_failed");
  expect((await store.get("k")).value).toEqual({ by: "next" });
});

test("a caller that polls does not hold up the write that it waits for", async () => {
  await onFiles();
  const store = new StateStore("notes");
  await store.put("other", {});
  const writing = store.put("k", { n: 1 });
  let item;
  while (!item) item = await store.get("k");
  expect(item.etag).toBe((await writing).etag);
});

test("a store whose folder is deleted is empty at once, and can be made again with another isolation", async () => {
  const { root } = await onFiles();
  const store = await filledStore();
  rmSync(root, { recursive: true });
  await store.put("new", {});
  expect(keysOf(await store.listAll())).toEqual(["new"]);
  rmSync(root, { recursive: true });
  await new StateStore("notes", { userIsolation: false }).put("k", {});
  await expect(store.get("k")).rejects.toMatchObject({ code: "isolation_mismatch" });
});

test("a list of many items shows every change by another process, and opens only the changed files", async () => {
  await onFiles();
  const store = await filledStore();
  const other = spawnWithStore(`
    await store.create("added", {}, { tags: { group: "7" } });
    await store.put("k1", {}, { tags: { group: "7" } });
    await store.put("k7", {});
    await store.delete("k57");`);
  expect(await other.exited).toBe(0);
  const open = vi.spyOn(fs, "openSync");
  syncBuiltinESMExports();
  onTestFinished(() => [open.mockRestore(), syncBuiltinESMExports()]);
  const items = await store.listAll({ tags: { group: "7" } });
  expect(keysOf(items)).toEqual(["added", "k1"]);
  expect(open).toHaveBeenCalledTimes(4);
  items[0].tags.group = "changed by the reader";
  expect(keysOf(await store.listAll({ tags: { group: "7" } }))).toEqual(["added", "k1"]);
});

test("a list of many items stays right after a sweep has removed the change log", async () => {
  const { root, advance } = await onFiles();
  const store = await filledStore();
  const logs = () => pathsIn(root).filter((path) => path.endsWith("changes"));
  expect(logs()).toHaveLength(1);
  advance(4000);
  await store.get("k1");
  await expect.poll(logs).toEqual([]);
  await store.delete("k7");
  expect(keysOf(await store.listAll({ tags: { group: "7" } }))).toEqual(["k57"]);
});
