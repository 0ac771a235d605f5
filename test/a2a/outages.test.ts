import { DefaultRequestHandler } from "@a2a-js/sdk/server";
import { getRequestContext } from "foundry-agent-host";
import { a2a } from "foundry-agent-host/a2a";
import { StorageError } from "foundry-agent-host/storage";
import { describe, expect, test } from "vitest";
import { echo, scripted, startA2A, stateOf, testCard, userMessage, wireClient } from "../support/a2a.js";
import { deferred } from "../support/deferred.js";
import { startHost } from "../support/host.js";
import { startServices } from "../support/services.js";

const outage = () => new StorageError("unavailable", "pw=secret", { transient: true });
const storeThat = (fail) => ({ save: fail, load: fail, list: fail });
const brokenStore = storeThat(() => Promise.reject(outage()));
const shortRetry = { limits: { writeRetrySeconds: 0.1 } };

async function refusalOf(response) {
  const { id, error } = await response.json();
  expect([id, error.code, JSON.stringify(error).includes("secret")]).toEqual([1, -32603, false]);
  return [response.status, response.headers.get("retry-after"), error.data[0].metadata.code];
}
const UNAVAILABLE = [503, "1", "storage_unavailable"];

describe("a storage outage is 503 with Retry-After", () => {
  const requestHandler = new DefaultRequestHandler(testCard(), brokenStore, scripted(echo));
  test.each([
    ["an executor", { executor: scripted(echo), taskStore: brokenStore }],
    ["a supplied handler", { requestHandler }],
  ])("for every method of %s", async (_, options) => {
    const protocols = [a2a({ card: testCard(), legacyCompat: true, ...options })];
    const client = wireClient((await startHost({ protocols, ...shortRetry })).url);
    const message = userMessage("hi", { taskId: options.requestHandler && "t" });
    for (const method of [
      "SendMessage",
      "SendStreamingMessage",
      "GetTask",
      "ListTasks",
      "CancelTask",
      "SubscribeToTask",
    ]) {
      expect(await refusalOf(await client.post(method, { id: "t", message })), method).toEqual(UNAVAILABLE);
    }
    for (const method of ["tasks/get", "tasks/cancel", "tasks/resubscribe"]) {
      const response = await client.with({ "a2a-version": "0.3" }).post(method, { id: "t" });
      expect(await refusalOf(response), method).toEqual(UNAVAILABLE);
    }
  });

  test("when the executor's own storage fails before its first event", async () => {
    const { client } = await startA2A(() => Promise.reject(outage()));
    expect(await refusalOf(await client.post("SendMessage", { message: userMessage("hi") }))).toEqual(UNAVAILABLE);
  });

  test("but a refusal that will not pass is not", async () => {
    const taskStore = storeThat(() => Promise.reject(new StorageError("denied", "pw=secret")));
    const { client } = await startA2A(echo, { taskStore });
    for (const method of ["SendMessage", "GetTask"]) {
      const response = await client.post(method, { id: "t", message: userMessage("hi") });
      expect(await refusalOf(response)).toEqual([200, null, undefined]);
    }
  });
});

test("a full host answers 429 with Retry-After", async () => {
  const finish = deferred();
  const script = ({ task, status }) => [task("WORKING"), finish.promise.then(() => status("COMPLETED"))];
  const { client } = await startA2A(script, {}, { limits: { concurrentRuns: 1 } });
  await client.start("first");
  const response = await client.post("SendMessage", { message: userMessage("second") });
  expect(await refusalOf(response)).toEqual([429, "1", "too_many_runs"]);
  finish.resolve();
});

describe("a worker with a lease of one second", () => {
  async function startWorker() {
    const services = await startServices();
    const run = {};
    const script = (events) => {
      Object.assign(run, events, { signal: getRequestContext().signal });
      events.task("WORKING");
      return new Promise(() => {});
    };
    const ann = (await startA2A(script, { leaseSeconds: 1 })).client.with(services.as("ann"));
    const { id } = await ann.start("hi");
    return { ...services, run, state: async () => stateOf(await ann.get(id)) };
  }

  test("aborts itself while it is still cut off from storage, and its late result does not count", async () => {
    const { faults, run, state } = await startWorker();
    const mend = faults.inject({ status: 503, times: Number.POSITIVE_INFINITY });
    await expect.poll(() => run.signal.reason?.code, { timeout: 3000 }).toBe("abandoned");
    run.status("COMPLETED");
    mend();
    await expect.poll(state, { timeout: 10_000 }).toBe("FAILED");
  });

  test("aborts itself before its next timer, when it was blocked for longer", async () => {
    const { run, state } = await startWorker();
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1050);
    await new Promise((resolve) => setTimeout(resolve, 5));
    expect(run.signal.reason?.code).toBe("abandoned");
    await expect.poll(state).toBe("FAILED");
  });
});
