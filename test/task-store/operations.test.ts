import { DefaultRequestHandler } from "@a2a-js/sdk/server";
import { a2a, FoundryTaskStore } from "foundry-agent-host/a2a";
import { expect, test } from "vitest";
import { scripted, stateOf, testCard, textOf, wireClient } from "../support/a2a.ts";
import { deferred } from "../support/deferred.ts";
import { startHost } from "../support/host.ts";
import { collect } from "../support/sse.ts";
import { contextOf, isItemWrite, STORE, startAgent, startStorage, startStore, taskWith } from "./setup.ts";

test("reads and deletes create no store, and a save does", async () => {
  const { ann, items } = await startStore({ itemTtlSeconds: 60 });
  expect(await ann.load("a")).toBeUndefined();
  expect(await ann.list({})).toEqual({ tasks: [], nextPageToken: "", pageSize: 50, totalSize: 0 });
  await ann.delete("a");
  expect((await items.describe()).status).toBe(404);
  await ann.save(taskWith("a"));
  expect((await items.describe()).body).toMatchObject({ user_isolation: true, item_ttl_seconds: 60 });
});

test("a task is replaced, deleted, and expires after its last write", async () => {
  const { ann, clock } = await startStore({ itemTtlSeconds: 1000 });
  await ann.save(taskWith("a", { state: "WORKING" }));
  await ann.save(taskWith("b"));
  await ann.delete("b");
  expect(await ann.load("b")).toBeUndefined();
  clock.advance(600);
  await ann.save(taskWith("a"));
  clock.advance(600);
  expect(await ann.load("a")).toEqual(taskWith("a"));
  clock.advance(600);
  expect(await ann.load("a")).toBeUndefined();
});

test("users, user names and tenants each have their own tasks", async () => {
  const { ann, as, storeFor } = await startStore();
  await ann.save(taskWith("a"));
  for (const other of [
    storeFor(as("bob")),
    storeFor(as("ann"), contextOf("app")),
    storeFor(as("ann"), contextOf("", "t")),
  ]) {
    expect([await other.load("a"), (await other.list({})).totalSize]).toEqual([undefined, 0]);
    await other.save(taskWith("a", { state: "FAILED" }));
    await other.delete("a");
  }
  expect(await ann.load("a")).toEqual(taskWith("a"));
});

test("a store that was deleted is made again", async () => {
  const { ann, items } = await startStore();
  await ann.save(taskWith("a"));
  await items.deleteStore();
  await ann.save(taskWith("b"));
  expect((await ann.list({})).tasks).toEqual([taskWith("b")]);
});

test("the given credential is the one used", async () => {
  const credential = { getToken: async () => ({ token: "unknown", expiresOnTimestamp: Date.now() + 3_600_000 }) };
  const { ann } = await startStore({ credential });
  await expect(ann.load("a")).rejects.toMatchObject({ status: 401 });
});

test("a store needs a name, and a task an id", async () => {
  expect(() => new FoundryTaskStore("")).toThrow("name");
  await expect(new FoundryTaskStore("tasks").save(taskWith(""), contextOf())).rejects.toThrow("needs an id");
});

test("saves of one task at the same time all succeed", async () => {
  const { ann } = await startStore();
  await Promise.all(Array.from({ length: 8 }, (_, n) => ann.save(taskWith("a", { metadata: { n } }))));
  expect((await ann.list({})).totalSize).toBe(1);
});

test("a save cannot change a terminal state, even one that is stored while it is under way", async () => {
  const { ann, faults } = await startStore();
  await ann.save(taskWith("a", { state: "WORKING" }));
  faults.inject({ when: isItemWrite, before: () => ann.save(taskWith("a", { state: "CANCELED" })) });
  await expect(ann.save(taskWith("a", { state: "COMPLETED" }))).rejects.toThrow("has ended");
  await expect(ann.save(taskWith("a", { state: "WORKING" }))).rejects.toThrow("has ended");
  expect(await ann.load("a")).toEqual(taskWith("a", { state: "CANCELED" }));
});

test("a save of a running task leaves it with its worker and its lease", async () => {
  const services = await startStore();
  const work = deferred();
  const agent = await startAgent(services, async ({ task, status }) => {
    task("WORKING");
    await work.promise;
    status("COMPLETED");
  });
  const { id } = await agent.ann.start("hi");
  await services.ann.save(await services.ann.load(id));
  expect((await services.items.all("ann"))[0].tags.agent_host_lease).toBe("120");
  work.resolve();
  await expect.poll(async () => stateOf(await agent.ann.get(id))).toBe("COMPLETED");
});

async function startSdkHandler(script) {
  const executor = scripted(script, ({ status }) => status("CANCELED"));
  const requestHandler = new DefaultRequestHandler(testCard(), new FoundryTaskStore(STORE), executor);
  return wireClient((await startHost({ protocols: [a2a({ card: testCard(), requestHandler })] })).url);
}

test("the SDK's own handler runs, continues, cancels and lists with it", async () => {
  const { as } = await startStorage();
  const script = ({ task, status, chunk, text, request }) => {
    task();
    chunk(text);
    status(request.task ? "COMPLETED" : "INPUT_REQUIRED");
  };
  const [first, second] = [(await startSdkHandler(script)).with(as("ann")), await startSdkHandler(script)];
  const [answered, canceled] = [await first.send("a"), await first.send("b")];
  const done = await second.with(as("ann")).send("c", { taskId: answered.id });
  expect([stateOf(done), textOf(done)]).toEqual(["COMPLETED", "ac"]);
  expect(stateOf(await first.cancel(canceled.id))).toBe("CANCELED");
  expect((await first.list({})).tasks.map(stateOf).sort()).toEqual(["CANCELED", "COMPLETED"]);
  expect((await second.with(as("bob")).get(answered.id)).error.code).toBe(-32001);
});

test("with it, the SDK's own handler serves callers known only by call id, and keeps them apart", async () => {
  const { callIdFor } = await startStorage();
  const client = await startSdkHandler(({ task }) => new Promise(() => task("WORKING")));
  const as = (user) => client.with({ "x-agent-foundry-call-id": callIdFor(user) });
  const { id } = await as("ann").start("hi");
  const replies = [await as("bob").get(id), await as("bob").cancel(id), await as("bob").send("hi", { taskId: id })];
  replies.push(...(await collect(as("bob").subscribe(id))));
  expect(replies.map(({ error }) => error?.code)).toEqual([-32001, -32001, -32001, -32001]);
  expect(stateOf(await as("ann").cancel(id))).toBe("CANCELED");
});
