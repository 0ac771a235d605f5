import { createHost } from "foundry-agent-host";
import { a2a, FoundryTaskStore, MemoryTaskStore } from "foundry-agent-host/a2a";
import { expect, test, vi } from "vitest";
import { echo, scripted, startA2A, stateOf, testCard, textOf } from "../support/a2a.ts";
import { startAgent, startStorage } from "./setup.ts";

test("hosted, tasks are in the state store, where another host finds them", async () => {
  const services = await startStorage();
  const [first, second] = [await startAgent(services, echo), await startAgent(services, echo)];
  const task = await first.ann.send("hello");
  expect([stateOf(task), textOf(task)]).toEqual(["COMPLETED", "hello"]);
  expect(await second.ann.get(task.id)).toEqual(task);
  expect((await services.items.describe()).body).toMatchObject({ user_isolation: true, item_ttl_seconds: 2_592_000 });
});

test.each([
  ["stable-agent-guid", "a2a/tasks/stable-agent-guid", "YTJhL3Rhc2tzL3N0YWJsZS1hZ2VudC1ndWlk"],
  ["", "a2a/tasks/my-agent", "YTJhL3Rhc2tzL215LWFnZW50"],
])("with FOUNDRY_AGENT_ID=%s the store is %s, and the log says so", async (guid, name, segment) => {
  const services = await startStorage();
  vi.stubEnv("FOUNDRY_AGENT_ID", guid);
  vi.stubEnv("FOUNDRY_AGENT_NAME", "my-agent");
  const { ann, logs } = await startAgent(services, echo);
  await ann.send("hello");
  expect((await services.request("GET", `state_stores/${segment}`)).body.name).toBe(name);
  expect(logs).toContainEqual(expect.objectContaining({ store: name }));
});

test("a hosted agent with neither GUID nor name cannot be constructed", async () => {
  await startStorage();
  vi.stubEnv("FOUNDRY_AGENT_NAME", "");
  const protocols = [a2a({ card: testCard(), executor: scripted(echo) })];
  expect(() => createHost({ protocols })).toThrow(/FOUNDRY_AGENT_ID or FOUNDRY_AGENT_NAME/);
});

test("a supplied store is used in place of Foundry's", async () => {
  const services = await startStorage();
  const { ann } = await startAgent(services, echo, { taskStore: new MemoryTaskStore() });
  expect(stateOf(await ann.send("hello"))).toBe("COMPLETED");
  expect(services.requests.count).toBe(0);
});

test("not hosted, tasks are in memory", async () => {
  const [first, second] = [await startA2A(echo), await startA2A(echo)];
  const { id } = await first.client.send("hello");
  expect(stateOf(await first.client.get(id))).toBe("COMPLETED");
  expect((await second.client.get(id)).error.code).toBe(-32001);
});

test("a subclass's own save is not bypassed", async () => {
  class Redacting extends FoundryTaskStore {
    save(task, context) {
      return super.save({ ...task, history: [] }, context);
    }
  }
  const { client } = await startA2A(echo, { taskStore: new Redacting("redacted") });
  expect(await client.get((await client.send("secret")).id)).not.toHaveProperty("history");
});
