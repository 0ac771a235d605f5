import { describe, expect, test } from "vitest";
import { stateOf, textOf, userMessage } from "../support/a2a.ts";
import { emulate } from "./support/emulator.ts";

const legacyMessage = { kind: "message", messageId: "m", role: "user", parts: [{ kind: "text", text: "Hi" }] };

describe("native", () => {
  test("the card is the container's, without what Foundry drops", async () => {
    const { ask, urls } = await emulate();
    const kept = {
      name: "bare",
      description: "Reports what it was sent.",
      version: "2.0",
      capabilities: { streaming: true, pushNotifications: false },
      skills: [{ id: "report", name: "Report", description: "Anything in, JSON out.", tags: [] }],
    };
    const supportedInterfaces = [{ url: urls.a2a, protocolBinding: "JSONRPC", protocolVersion: "1.0" }];
    expect((await ask(urls.card)).body).toEqual({ ...kept, supportedInterfaces });
    const older = (await ask("protocols/a2a/agentCard/v0.3")).body;
    expect(older).toEqual({ ...kept, url: urls.a2a, protocolVersion: "0.3.0", preferredTransport: "JSONRPC" });
    expect((await ask("sessions")).body.data).toEqual([]);
    expect((await fetch(urls.card)).status).toBe(401);
  });

  test("only version 1.0 reaches the container", async () => {
    const { rpc, ask } = await emulate();
    const get = async (headers, query) => rpc("GetTask", { id: "t" }, headers, query);
    expect((await get({}, "?a2a-version=1.0")).body.headers["a2a-version"]).toBe("1.0");
    expect((await get({})).body).toMatchObject({ id: 7, error: { code: -32099, data: { code: expect.any(String) } } });
    expect((await get({ "a2a-version": "2.0" })).body.error.code).toBe(-32009);
    const ambiguous = await get({ "a2a-version": "1.0" }, "?a2a-version=0.3");
    expect([ambiguous.status, ambiguous.body.type]).toEqual([400, "version-ambiguous"]);
    const broken = await ask("protocols/a2a", { body: "{" });
    expect([broken.status, broken.body.error.code]).toEqual([200, -32700]);
  });
});

test("refused: the card is served, and a message gets -32099", async () => {
  const { ask, say, rpc, urls, sandboxes } = await emulate({ a2a: "refused", name: "triage" });
  expect((await ask(urls.card)).body).toMatchObject({ name: "triage", capabilities: { streaming: false } });
  const { status, body } = await say("Hi");
  expect([status, body.error.code, body.error.data[0].reason]).toEqual([200, -32099, "HOSTED_AGENT_NOT_SUPPORTED"]);
  const older = await rpc("message/send", { message: legacyMessage }, {});
  expect(older.body.error.data.code).toBe("HostedAgentNotSupported");
  expect(sandboxes()).toEqual([]);
});

describe("bridge", () => {
  test("a message becomes a call to /responses, and its context a conversation", async () => {
    const { say, rpc, as } = await emulate({ a2a: "bridge" });
    const { task } = (await say("Hi", {}, { "a2a-version": "1.0", "x-client-tenant": "acme" })).body.result;
    expect([stateOf(task), task.id.slice(0, 5), task.contextId.length]).toEqual(["COMPLETED", "resp_", 37]);
    const seen = JSON.parse(textOf(task));
    expect([seen.url, seen.headers["x-agent-user-id"]]).toEqual(["/responses", "alice"]);
    expect(Object.keys(seen.headers).filter((name) => /x-client|a2a/.test(name))).toEqual([]);
    expect(JSON.parse(seen.body)).toMatchObject({ input: "Hi", stream: false });

    const next = JSON.parse(textOf((await say("More", { contextId: task.contextId })).body.result.task));
    expect([next.pid, JSON.parse(next.body).conversation]).toEqual([seen.pid, JSON.parse(seen.body).conversation]);
    expect((await rpc("GetTask", { id: task.id })).body.result).toEqual(task);
    expect((await as("bob").rpc("GetTask", { id: task.id })).body.error.code).toBe(-32001);
    expect((await rpc("CancelTask", { id: task.id })).body.error.code).toBe(-32002);
  });

  test("a 0.3 caller polls", async () => {
    const { rpc } = await emulate({ a2a: "bridge" });
    const { result } = (await rpc("message/send", { message: legacyMessage }, {})).body;
    expect([result.kind, result.status.state, result.artifacts]).toEqual(["task", "submitted", undefined]);
    const poll = async () => (await rpc("tasks/get", { id: result.id }, {})).body.result;
    await expect
      .poll(poll)
      .toMatchObject({ status: { state: "completed" }, artifacts: [{ parts: [{ kind: "text" }] }] });
  });

  const sendAtOnce = async (rpc, text) =>
    (await rpc("SendMessage", { message: userMessage(text), configuration: { returnImmediately: true } })).body.result
      .task;

  test("returnImmediately answers before the agent does, and the task can be read and canceled", async () => {
    const { rpc, sandboxes } = await emulate({ a2a: "bridge" });
    const state = async (method, { id }) => stateOf((await rpc(method, { id })).body.result);
    const slow = await sendAtOnce(rpc, "hang");
    expect(stateOf(slow)).toBe("SUBMITTED");
    await expect.poll(() => sandboxes()[0].output).toEqual(["hanging"]);
    expect([await state("GetTask", slow), await state("CancelTask", slow)]).toEqual(["WORKING", "CANCELED"]);
    await expect.poll(() => sandboxes()[0]).toMatchObject({ output: ["hanging", "caller left"], requests: 0 });
    expect(await state("GetTask", slow)).toBe("CANCELED");

    const quick = await sendAtOnce(rpc, "Hi");
    await expect.poll(() => state("GetTask", quick)).toBe("COMPLETED");
  });

  test("a task whose sandbox does not start fails, with the cause", async () => {
    const { rpc } = await emulate({ a2a: "bridge", command: [process.execPath, "-e", "process.exit(3)"] });
    const { id } = await sendAtOnce(rpc, "Hi");
    const status = async () => JSON.stringify((await rpc("GetTask", { id })).body.result.status);
    await expect.poll(status).toMatch(/FAILED.*code 3/);
  });

  test("a message to a task that is unknown, another user's or over is refused", async () => {
    const { say, as } = await emulate({ a2a: "bridge" });
    const { id } = (await say("Hi")).body.result.task;
    const replies = [
      say("Hi", { taskId: "resp_unknown" }),
      as("bob").say("Hi", { taskId: id }),
      say("Hi", { taskId: id }),
    ];
    expect((await Promise.all(replies)).map(({ body }) => body.error.code)).toEqual([-32001, -32001, -32004]);
  });

  test("a body that is not UTF-8, or not one request, never reaches the agent", async () => {
    const { ask, sandboxes } = await emulate({ a2a: "bridge" });
    const request = { jsonrpc: "2.0", id: 7, method: "SendMessage", params: { message: userMessage("café") } };
    const send = async (body) => (await ask("protocols/a2a?a2a-version=1.0", { body })).body;
    const { error } = await send(Buffer.from(JSON.stringify(request), "latin1"));
    expect(error).toEqual({ code: -32700, message: "The body is not UTF-8 text." });
    expect(await send([request])).toMatchObject({ id: null, error: { code: -32600 } });
    expect(await send({ ...request, jsonrpc: "1.0" })).toMatchObject({ id: 7, error: { code: -32600 } });
    expect(sandboxes()).toEqual([]);
  });

  test("it takes only text, and does not stream", async () => {
    const { say, rpc, ask, urls, sandboxes } = await emulate({ a2a: "bridge" });
    for (const [part, contentType] of [
      [{ data: {} }, "data"],
      [{ raw: "AA==" }, "file"],
    ]) {
      const { error } = (await say("", { parts: [{ text: "Hi" }, part] })).body;
      expect(error).toMatchObject({ code: -32005, data: { contentType } });
    }
    expect((await rpc("SendStreamingMessage", { message: userMessage("Hi") })).body.error.code).toBe(-32004);
    const card = (await ask(urls.card)).body;
    expect(card.supportedInterfaces.map(({ protocolVersion }) => protocolVersion)).toEqual(["1.0", "0.3"]);
    expect(sandboxes()).toEqual([]);
  });
});
