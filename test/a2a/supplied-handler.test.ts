import { DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { getRequestContext } from "foundry-agent-host";
import { a2a } from "foundry-agent-host/a2a";
import { expect, test, vi } from "vitest";
import { echo, outline, scripted, stateOf, testCard, textOf, wireClient } from "../support/a2a.js";
import { deferred } from "../support/deferred.js";
import { startHost } from "../support/host.js";

async function startHandler(script, store = new InMemoryTaskStore()) {
  const requestHandler = new DefaultRequestHandler(testCard(), store, scripted(script));
  const started = await startHost({ protocols: [a2a({ card: testCard(), requestHandler })] });
  return { ...started, client: wireClient(started.url) };
}

test("it serves checked requests, with callers kept apart", async () => {
  const { client } = await startHandler(echo);
  const { id } = await client.as("ada").send("hi");
  expect([textOf(await client.as("ada").get(id)), (await client.as("bob").get(id)).error.code]).toEqual(["hi", -32001]);
  expect(await outline(client.stream("hi"))).toEqual([
    "task SUBMITTED",
    "status WORKING",
    "chunk hi",
    "status COMPLETED",
  ]);
  expect((await client.send("hi", { parts: [] })).error.code).toBe(-32602);
});

test("its task is stored to the end after the streaming caller has left", async () => {
  const finish = deferred();
  const { client, logs } = await startHandler(async ({ task, chunk, status }) => {
    task();
    await finish.promise;
    chunk(`aborted: ${getRequestContext().signal.aborted}`);
    status("COMPLETED");
  });
  const leave = new AbortController();
  const { id } = (await client.stream("hi", {}, leave.signal).next()).value.task;
  leave.abort();
  await expect.poll(() => logs.some(({ path }) => path === "/a2a")).toBe(true);
  finish.resolve();
  await expect.poll(async () => stateOf(await client.get(id))).toBe("COMPLETED");
  expect(textOf(await client.get(id))).toBe("aborted: false");
});

test("the text of its internal errors goes to the log only", async () => {
  const fail = () => Promise.reject(new Error("pw=secret"));
  const { client, logs } = await startHandler(echo, { save: fail, load: fail, list: fail });
  const answers = [await client.get("t"), await client.list(), (await client.stream("hi").next()).value];
  expect(answers.map(({ error }) => error.code)).toEqual([-32603, -32603, -32603]);
  expect(JSON.stringify(answers)).not.toContain("secret");
  expect(logs.filter(({ err }) => err?.message === "pw=secret")).toHaveLength(3);
});

test("a subscriber of a paused task is told when the host shuts down", async () => {
  const { client, host, logs } = await startHandler(({ task, status }) => [task(), status("INPUT_REQUIRED")]);
  const events = client.subscribe((await client.send("hi")).id);
  await events.next();
  await host.close();
  expect(await outline(events)).toEqual(["error -32603"]);
  expect(logs.filter(({ msg }) => msg.includes("deadline"))).toEqual([]);
});

test("hosted, a call id alone does not reach it", async () => {
  vi.stubEnv("FOUNDRY_HOSTING_ENVIRONMENT", "1");
  const { client } = await startHandler(echo);
  expect((await client.with({ "x-agent-foundry-call-id": "c" }).send("hi")).error.message).toContain("identity");
});

test("a result that the SDK cannot encode shows no exception text", async () => {
  const broken = {
    get id() {
      throw new Error("pw=secret");
    },
  };
  const requestHandler = new DefaultRequestHandler(testCard(), new InMemoryTaskStore(), scripted(echo));
  requestHandler.getTask = async () => broken;
  const { url, logs } = await startHost({ protocols: [a2a({ card: testCard(), requestHandler })] });
  const { error } = await wireClient(url).get("t");
  expect(error).toMatchObject({ code: -32603, message: expect.stringMatching(/^Internal error\. Correlation id/) });
  expect(JSON.stringify(logs)).toContain("pw=secret");
});
