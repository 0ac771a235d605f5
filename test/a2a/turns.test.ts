import { setTimeout as sleep } from "node:timers/promises";
import { ContentTypeNotSupportedError, JsonRpcTaskNotFoundError, RestTaskNotFoundError } from "@a2a-js/sdk/errors";
import { AgentEvent, RequestContext } from "@a2a-js/sdk/server";
import { getRequestContext } from "foundry-agent-host";
import { describe, expect, test } from "vitest";
import { echo, outline, publisher, startA2A, stateOf, textOf } from "../support/a2a.js";
import { deferred } from "../support/deferred.js";
import { collect } from "../support/sse.js";

const causeOf = (task) => task.status.message.parts[0].text;
const quickSilence = { limits: { silenceSeconds: 0.05 } };

/** As an executor in JavaScript writes one, without the SDK's decoders. */
const looseMessage = (fields) => ({
  kind: "message",
  data: { parts: [{ content: { $case: "text", value: "Hi" } }], ...fields },
});

describe("a turn that ends well", () => {
  test("blocking, returning at once and streaming agree", async () => {
    const { client } = await startA2A(echo);
    const task = await client.send("hi");
    expect([stateOf(task), textOf(task)]).toEqual(["COMPLETED", "hi"]);
    expect(task.history).toMatchObject([{ taskId: task.id, contextId: task.contextId, parts: [{ text: "hi" }] }]);
    expect(await client.get(task.id)).toEqual(task);

    const early = await client.start("hi");
    expect([stateOf(early), stateOf(await client.get(early.id))]).toEqual(["SUBMITTED", "COMPLETED"]);
    const events = ["task SUBMITTED", "status WORKING", "chunk hi", "status COMPLETED"];
    expect(await outline(client.stream("hi"))).toEqual(events);
  });

  test("a Message is the whole answer, and stores nothing", async () => {
    const { client } = await startA2A(({ message }) => message("yo"));
    expect((await client.send("hi")).message.parts).toEqual([{ text: "yo" }]);
    expect(await outline(client.stream("hi"))).toEqual(["message yo"]);
    expect((await client.list()).totalSize).toBe(0);
  });

  test("a Message after a Task completes it", async () => {
    const { client } = await startA2A(({ task, message }) => [task("WORKING"), message("done")]);
    expect((await client.send("hi")).message.parts).toEqual([{ text: "done" }]);
    expect(await outline(client.stream("hi"))).toEqual(["task WORKING", "status COMPLETED"]);
    expect((await client.list()).tasks.map(causeOf)).toEqual(["done", "done"]);
  });

  test("a terminal Task ends the call although the executor never returns", async () => {
    const { client } = await startA2A(({ task }) => new Promise(() => task("COMPLETED")));
    expect(stateOf(await client.send("hi"))).toBe("COMPLETED");
    expect(await outline(client.stream("hi"))).toEqual(["task COMPLETED"]);
  });

  test("events after execute has returned still count, and each one restarts the silence", async () => {
    const script = ({ task, chunk, status }) => {
      task("WORKING");
      for (const step of [1, 2, 3]) setTimeout(chunk, step * 400, `${step}`);
      setTimeout(status, 1600, "COMPLETED");
    };
    const { client } = await startA2A(script, {}, { limits: { silenceSeconds: 1.2 } });
    const task = await client.send("hi");
    expect([stateOf(task), textOf(task)]).toEqual(["COMPLETED", "123"]);
  });

  test("nothing changes a terminal task", async () => {
    const { client } = await startA2A(({ task, chunk, status }) => {
      task();
      status("REJECTED");
      chunk("late");
      task("COMPLETED");
      throw new Error("later still");
    });
    const task = await client.get((await client.send("hi")).id);
    expect([stateOf(task), textOf(task)]).toEqual(["REJECTED", ""]);
  });

  test("a second Task event reaches a stream as updates", async () => {
    const artifacts = [{ artifactId: "out", parts: [{ text: "all" }] }];
    const { client } = await startA2A(({ task }) => [task(), task("COMPLETED", { artifacts })]);
    expect(await outline(client.stream("hi"))).toEqual(["task SUBMITTED", "chunk all", "status COMPLETED"]);
  });

  test("an object that the executor reuses is stored as it was each time", async () => {
    const { client } = await startA2A(({ task, status, bus }) => {
      task();
      const part = { content: { $case: "text", value: "" } };
      const event = AgentEvent.artifactUpdate({ artifact: { artifactId: "out", parts: [part] }, append: true });
      for (part.content.value of "abc") bus.publish(event);
      status("COMPLETED");
    });
    expect(textOf(await client.send("hi"))).toBe("abc");
    expect((await outline(client.stream("hi"))).slice(1, 4)).toEqual(["chunk a", "chunk b", "chunk c"]);
  });

  test("metadata adds up over events, and does not change what a stream was sent earlier", async () => {
    const { client } = await startA2A(({ task, chunk, status }) => {
      task("WORKING", { metadata: { a: 0 } });
      for (const metadata of [{ a: 1 }, { b: 2 }, JSON.parse('{"__proto__":3}')]) {
        chunk("", { metadata, artifact: { artifactId: "out", parts: [{ text: "x" }], metadata } });
      }
      status("COMPLETED");
    });
    const [{ task }, { artifactUpdate }] = await collect(client.stream("hi"));
    expect([task.metadata, artifactUpdate.artifact.metadata]).toEqual([{ a: 0 }, { a: 1 }]);
    const { metadata, artifacts } = await client.get(task.id);
    for (const sum of [metadata, artifacts[0].metadata])
      expect(JSON.stringify(sum)).toBe('{"a":1,"b":2,"__proto__":3}');
  });

  test("a role may be given by its name", async () => {
    const { client } = await startA2A(({ bus }) => bus.publish(looseMessage({ role: "ROLE_AGENT" })));
    expect((await client.send("hi")).message.role).toBe("ROLE_AGENT");
  });

  test("a status without a timestamp gets one, and a repeated messageId runs again", async () => {
    const { client } = await startA2A(echo);
    const tasks = [await client.send("a", { messageId: "same" }), await client.send("b", { messageId: "same" })];
    expect(tasks.map(textOf)).toEqual(["a", "b"]);
    expect(Date.now() - Date.parse(tasks[0].status.timestamp)).toBeLessThan(60_000);
  });

  test("an executor's own task id is replaced, and updates for other tasks are ignored", async () => {
    const { client } = await startA2A(({ bus }) => {
      const own = publisher(bus, "my-id", "my-context");
      own.task();
      publisher(bus, "downstream", "").status("FAILED");
      own.status("COMPLETED");
    });
    const task = await client.send("hi", { contextId: "c" });
    expect(await client.get(task.id)).toMatchObject({ contextId: "c", status: { state: "TASK_STATE_COMPLETED" } });
  });

  test("the executor gets the SDK's RequestContext, and a bus that it can listen to", async () => {
    const seen = [];
    const { client } = await startA2A((agent) => {
      seen.push(agent.request instanceof RequestContext);
      agent.bus.once("event", ({ kind }) => seen.push(kind));
      echo(agent);
    });
    await client.send("hi");
    expect(seen).toEqual([true, "task"]);
  });
});

describe("a turn that does not end", () => {
  test.each([
    ["an Error", new Error("pw=secret")],
    ["an object", { message: "pw=secret" }],
    ["another agent's JSON-RPC error", new JsonRpcTaskNotFoundError({ message: "pw=secret" })],
    ["another agent's REST error", new RestTaskNotFoundError({ message: "pw=secret" })],
  ])("throwing %s fails the task, and only the log has the text", async (_, error) => {
    const execute = () => {
      throw error;
    };
    const { client, logs } = await startA2A({ execute, cancelTask() {} });
    const task = await client.with({ "x-client-correlation-id": "c-1" }).send("hi");
    expect([stateOf(task), causeOf(task)]).toEqual(["FAILED", expect.stringContaining("c-1")]);
    expect(JSON.stringify([task, await client.get(task.id)])).not.toContain("secret");
    expect(JSON.stringify(logs.find(({ correlationId, err }) => correlationId === "c-1" && err))).toContain(
      "pw=secret",
    );
  });

  test("a throw in mid-stream keeps what came before", async () => {
    const { client } = await startA2A(async ({ task, chunk }) => {
      task();
      chunk("a");
      await sleep(5);
      throw new ContentTypeNotSupportedError("too late to refuse");
    });
    expect(await outline(client.stream("hi"))).toEqual(["task SUBMITTED", "chunk a", "status FAILED"]);
  });

  test("an A2A error before the first event reaches the caller", async () => {
    const { client } = await startA2A(() => Promise.reject(new ContentTypeNotSupportedError("Send text.")));
    expect((await client.send("hi")).error).toMatchObject({ code: -32005, message: "Send text." });
    expect(await outline(client.stream("hi"))).toEqual(["error -32005"]);
    expect((await client.list()).totalSize).toBe(0);
  });

  test.each([
    ["nothing", () => {}],
    ["only finished()", ({ bus }) => bus.finished()],
    ["a status with no Task", ({ status }) => status("COMPLETED")],
    ["something that is no event", ({ bus }) => bus.publish({ role: "agent" })],
  ])("publishing %s gives -32006 in every mode", async (_, script) => {
    const { client } = await startA2A(script, {}, quickSilence);
    expect((await client.send("hi")).error.code).toBe(-32006);
    expect((await client.start("hi")).error.code).toBe(-32006);
    expect(await outline(client.stream("hi"))).toEqual(["error -32006"]);
  });

  const circular = {};
  circular.self = circular;
  test.each([
    ["silence", () => {}, "limits.silenceSeconds"],
    ["finished()", ({ bus }) => bus.finished(), "finished()"],
    ["metadata that is not JSON", ({ chunk }) => chunk("a", { metadata: circular }), "not valid"],
    ["metadata that is no object", ({ bus }) => bus.publish(looseMessage({ metadata: [1] })), "not valid"],
    ["extensions that are no list", ({ bus }) => bus.publish(looseMessage({ extensions: "urn:x" })), "not valid"],
    ["an id that is no string", ({ bus }) => bus.publish(looseMessage({ referenceTaskIds: [1] })), "not valid"],
    ["an unknown role", ({ bus }) => bus.publish(looseMessage({ role: "assistant" })), "not valid"],
    ["an unknown state", ({ status }) => status("DONE"), "not valid"],
  ])("%s fails a working task with the cause", async (_, script, cause) => {
    const { client } = await startA2A((agent) => [agent.task("WORKING"), script(agent)], {}, quickSilence);
    const task = await client.get((await client.send("hi")).id);
    expect([stateOf(task), causeOf(task)]).toEqual(["FAILED", expect.stringContaining(cause)]);
  });

  test("a run past the limit is refused, and its slot is free again afterwards", async () => {
    const finish = deferred();
    const script = ({ task, status }) => [task(), finish.promise.then(() => status("COMPLETED"))];
    const { client } = await startA2A(script, {}, { limits: { concurrentRuns: 1 } });
    const { id } = await client.start("hi");
    expect((await client.send("hi")).error.message).toContain("limits.concurrentRuns");
    finish.resolve();
    await expect.poll(async () => stateOf(await client.get(id))).toBe("COMPLETED");
    expect(stateOf(await client.send("hi"))).toBe("COMPLETED");
  });
});

test("a run keeps its request context after the request has ended", async () => {
  const finish = deferred();
  const { client } = await startA2A(async ({ task, chunk, status }) => {
    task();
    await finish.promise;
    const { userId, callId, signal } = getRequestContext();
    chunk(`${userId} ${callId} ${signal.aborted}`);
    status("COMPLETED");
  });
  const ada = client.as("ada").with({ "x-agent-foundry-call-id": "call-1" });
  const { id } = await ada.start("hi");
  finish.resolve();
  await expect.poll(async () => textOf(await ada.get(id))).toBe("ada call-1 false");
});
