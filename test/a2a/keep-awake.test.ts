import { DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { a2a } from "foundry-agent-host/a2a";
import { describe, expect, test, vi } from "vitest";
import { outline, scripted, stateOf, testCard, userMessage, wireClient } from "../support/a2a.js";
import { deferred } from "../support/deferred.js";
import { startHost } from "../support/host.js";
import { startServices } from "../support/services.js";

describe.each(["executor", "requestHandler"])("the work of an application's %s", (kind) => {
  /** Each task runs until `finish`, and then takes the state that its message names. */
  async function start(hostOptions) {
    const services = await startServices();
    for (const [name, value] of Object.entries(services.sessionEnv("s1", "test-agent"))) vi.stubEnv(name, value);
    const [started, finish] = [deferred(), deferred()];
    const executor = scripted(async ({ task, status, text }) => {
      task("WORKING");
      started.resolve();
      await finish.promise;
      status(text);
    });
    const requestHandler = new DefaultRequestHandler(testCard(), new InMemoryTaskStore(), executor);
    const protocols = [a2a({ card: testCard(), [kind]: { executor, requestHandler }[kind] })];
    const { url, host } = await startHost({ protocols, ...hostOptions });
    const records = () => services.tasks.list().length;
    const writes = () => services.tasks.requests.recent.filter(({ method }) => method !== "GET");
    return { ...services, host, ann: wireClient(url, services.as("ann")), started, finish, records, writes };
  }

  test.each(["COMPLETED", "INPUT_REQUIRED"])("holds a record from an early answer until %s", async (end) => {
    const { ann, finish, records, tasks } = await start();
    await ann.start(end);
    await expect.poll(records).toBe(1);
    expect(JSON.stringify(tasks.list())).not.toContain(end);
    finish.resolve();
    await expect.poll(records, { timeout: 3000 }).toBe(0);
  });

  test.each(["SendMessage", "SendStreamingMessage"])("holds one once the caller of %s has left", async (method) => {
    const { ann, started, finish, records, writes } = await start();
    const caller = new AbortController();
    ann.post(method, { message: userMessage("COMPLETED") }, caller.signal).catch(() => {});
    await started.promise;
    expect(writes()).toEqual([]);
    caller.abort();
    await expect.poll(records).toBe(1);
    finish.resolve();
    await expect.poll(records).toBe(0);
  });

  test("holds none while its caller waits", async () => {
    const { ann, finish, host, writes } = await start();
    finish.resolve();
    expect(stateOf(await ann.send("COMPLETED"))).toBe("COMPLETED");
    expect((await outline(ann.stream("INPUT_REQUIRED"))).at(-1)).toBe("status INPUT_REQUIRED");
    await host.close();
    expect(writes()).toEqual([]);
  });

  test("leaves no record behind at shutdown", async () => {
    const { ann, host, records, tasks } = await start({ limits: { shutdownSeconds: 1 } });
    await ann.start("COMPLETED");
    await expect.poll(records).toBe(1);
    tasks.faults.latencyMs = 100;
    await host.close();
    expect(records()).toBe(0);
  });

  test("goes on when the task service refuses", async () => {
    const { ann, finish, tasks, writes } = await start();
    tasks.refused = true;
    const { id } = await ann.start("COMPLETED");
    await expect.poll(writes).toHaveLength(1);
    finish.resolve();
    await expect.poll(async () => stateOf(await ann.get(id))).toBe("COMPLETED");
  });
});
