import { getRequestContext } from "foundry-agent-host";
import { FoundryTaskStore } from "foundry-agent-host/a2a";
import { describe, expect, test } from "vitest";
import { echo, outline, stateOf } from "../support/a2a.ts";
import { contextOf, isItemWrite, STORE, startAgent, startStorage, startStore, taskWith } from "./setup.ts";

async function startCounting(services, options, hostOptions) {
  const signals = [];
  async function script({ task, status, text }) {
    signals.push(getRequestContext().signal);
    task();
    if (text !== "wait") status("COMPLETED");
  }
  return { ...(await startAgent(services, script, options, hostOptions)), signals };
}

const errorLines = (logs) =>
  logs
    .filter(({ level }) => level >= 50)
    .map(({ msg }) => msg)
    .join("\n");

test.each([
  ["the default store", () => ({})],
  ["allowAnonymous", () => ({ allowAnonymous: true, taskStore: new FoundryTaskStore(STORE) })],
])("with %s, a caller with no identity is refused before anything runs or is asked", async (_name, options) => {
  const services = await startStorage();
  const { client, logs, signals } = await startCounting(services, options());
  for (const { error } of [
    await client.send("hi"),
    await client.get("a"),
    await client.list({}),
    await client.cancel("a"),
  ]) {
    expect(error.message).toContain("identity is unknown");
  }
  expect([signals.length, services.requests.count]).toEqual([0, 0]);
  expect(errorLines(logs)).toContain("likely cause is a gateway");
});

test("on its own, the store refuses such a caller too, and a user name counts only if it is authenticated", async () => {
  const { storeFor, requests } = await startStore();
  const context = Object.defineProperty(contextOf(), "user", { value: { userName: "ann", isAuthenticated: false } });
  for (const { save, load, list, delete: remove } of [storeFor({}), storeFor({}, context)]) {
    for (const operation of [() => save(taskWith("a")), () => load("a"), () => list({}), () => remove("a")]) {
      await expect(operation()).rejects.toMatchObject({ code: "caller_unknown" });
    }
  }
  expect(requests.count).toBe(0);
});

test("callers with a name and no call id are kept apart, where the service takes them", async () => {
  const { client } = await startAgent(await startStorage({ requireCallId: false }), echo);
  const { id } = await client.as("ann").send("hi");
  expect(stateOf(await client.as("ann").get(id))).toBe("COMPLETED");
  expect((await client.as("bob").get(id)).error.code).toBe(-32001);
  expect((await client.as("bob").list({})).totalSize ?? 0).toBe(0);
});

const always = (status) => (services) => services.faults.inject({ status, times: Number.POSITIVE_INFINITY });
async function notIsolated({ items }) {
  await items.createStore(false);
  return items.deleteStore;
}

describe.each([
  ["a store that is not isolated", notIsolated, "does not keep users apart"],
  ["a 401", always(401), "likely cause is that the agent's identity has no role"],
  ["a 403", always(403), "likely cause is that the request's call id is unknown"],
])("%s", (_name, breakStore, cause) => {
  test("fails every method, with the cause in the log only", async () => {
    const services = await startStorage();
    await breakStore(services);
    const { ann, logs } = await startCounting(services);
    const replies = [await ann.send("hi"), await ann.get("a"), await ann.list({}), await ann.cancel("a")];
    for (const { error } of replies) {
      expect(error.code).toBe(-32603);
      expect(error.message).toMatch(
        /^(Internal error|The state of task \S+ could not be stored)\. Correlation id: \S+$/,
      );
    }
    expect([await outline(ann.stream("hi")), await outline(ann.subscribe("a"))].flat()).toEqual([
      "error -32603",
      "error -32603",
    ]);
    expect(errorLines(logs)).toContain(cause);
    expect(services.requests.recent.filter(isItemWrite)).toEqual([]);
  });

  test("stops the first run, and lets no other start until it is mended", async () => {
    const services = await startStorage();
    const mend = await breakStore(services);
    const { ann, signals } = await startCounting(services);
    await ann.start("wait");
    await ann.start("wait");
    expect(signals.map(({ aborted }) => aborted)).toEqual([true]);
    await mend();
    expect(stateOf(await ann.send("hi"))).toBe("COMPLETED");
    expect((await ann.list({})).totalSize).toBe(1);
  });
});

test("a store that is made again without isolation is noticed at once", async () => {
  const { ann, items } = await startStore();
  await ann.save(taskWith("a"));
  await items.deleteStore();
  await items.createStore(false);
  await expect(ann.save(taskWith("b"))).rejects.toMatchObject({ code: "isolation_mismatch" });
});

test("a task's end needs no check of its own, and does not reach a store that has lost its isolation since", async () => {
  const services = await startStorage();
  await services.items.createStore();
  const { ann, logs } = await startAgent(services, async ({ task, status, text }) => {
    task();
    await expect.poll(() => services.requests.recent.filter(isItemWrite)).toHaveLength(text === "first" ? 1 : 3);
    if (text === "second") await services.items.deleteStore().then(() => services.items.createStore(false));
    status("COMPLETED");
  });
  const before = services.requests.count;
  expect(stateOf(await ann.send("first"))).toBe("COMPLETED");
  expect(services.requests.recent.slice(before).map(({ method }) => method)).toEqual(["GET", "POST", "PUT"]);

  expect((await ann.send("second")).error.code).toBe(-32603);
  expect(errorLines(logs)).toContain("does not keep users apart");
  expect(await services.items.all("bob")).toEqual([]);
});

test("one caller's bad call id does not hold up the others", async () => {
  const { ann } = await startCounting(await startStorage());
  expect((await ann.with({ "x-agent-foundry-call-id": "expired" }).send("hi")).error.code).toBe(-32603);
  expect(stateOf(await ann.send("hi"))).toBe("COMPLETED");
});
