import { describe, expect, test } from "vitest";
import { echo, startA2A, stateOf, userMessage } from "../support/a2a.js";

/** Posts a body, and gives the reply with its HTTP status and how often the executor ran. */
async function post(body, headers = {}, hostOptions = {}) {
  let runs = 0;
  const { url } = await startA2A((agent) => [runs++, echo({ ...agent, text: "ok" })], {}, hostOptions);
  const response = await fetch(`${url}/a2a`, {
    method: "POST",
    headers: { "content-type": "application/json", "a2a-version": "1.0", ...headers },
    body: typeof body === "string" || body instanceof Uint8Array ? body : JSON.stringify(body),
  });
  const text = await response.text();
  return { ...(text && JSON.parse(text)), status: response.status, headers: response.headers, runs };
}

const rpc = (method, params) => ({ jsonrpc: "2.0", id: 7, method, params });
const send = (message, configuration) => rpc("SendMessage", { message: userMessage("hi", message), configuration });
const nested = (depth) => `${'{"a":'.repeat(depth)}1${"}".repeat(depth)}`;

describe("the envelope", () => {
  test.each([
    ["broken JSON", '{"jsonrpc":', -32700, null],
    ["an empty body", "", -32700, null],
    ["bytes that are not UTF-8", Buffer.from(JSON.stringify(send()), "utf16le").fill(0xff, 0, 1), -32700, null],
    ["null", "null", -32600, null],
    ["an empty list", [], -32600, null],
    ["a batch", [send()], -32600, null],
    ["no jsonrpc", { id: 7, method: "GetTask" }, -32600, 7],
    ["no method", { jsonrpc: "2.0", id: 7 }, -32600, 7],
    ["an object as id", { ...send(), id: { a: 1 } }, -32600, null],
    ["an unknown method without params", rpc("Nope"), -32601, 7],
    ["a method that every object has", rpc("constructor", {}), -32601, 7],
    ["a 0.3 method", rpc("message/send", {}), -32601, 7],
    ["a failing stream with id 0", { ...rpc("SubscribeToTask", { id: "nope" }), id: 0 }, -32001, 0],
  ])("%s is refused", async (_, body, code, id) => {
    const reply = await post(body);
    expect(reply).toMatchObject({ jsonrpc: "2.0", id, error: { code }, status: 200, runs: 0 });
    expect(reply.headers.has("x-platform-error-source")).toBe(false);
  });

  test("a notification runs and gets no answer", async () => {
    const { headers: _, ...reply } = await post({ ...send(), id: undefined });
    expect(reply).toEqual({ status: 204, runs: 1 });
  });

  test("another content type gives -32005", async () => {
    expect((await post(send(), { "content-type": "application/a2a+json" })).error.code).toBe(-32005);
  });

  test("nesting is refused past the limit, and brackets in strings do not count", async () => {
    const withMetadata = (json) => JSON.stringify(send({ metadata: "@" })).replace('"@"', json);
    const { error } = await post(withMetadata(nested(2000)));
    expect(error).toMatchObject({ code: -32602, message: expect.stringContaining("limits.jsonDepth") });
    expect((await post(withMetadata(nested(62)))).error.code).toBe(-32602);
    expect((await post(withMetadata(nested(61)))).runs).toBe(1);
    expect((await post(send({ metadata: { text: `\\"${"[".repeat(100)}` } }))).runs).toBe(1);
  });

  test("a body past the limit is refused in JSON, and one of a megabyte runs", async () => {
    const big = send({ parts: [{ text: "x".repeat(1_000_000) }] });
    expect((await post(big)).runs).toBe(1);
    const reply = await post(big, {}, { limits: { bodyBytes: 1000 } });
    expect(reply).toMatchObject({
      status: 413,
      error: { code: -32600, message: expect.stringContaining("1000 bytes") },
    });
    expect(reply.headers.get("x-platform-error-source")).toBe("user");
  });
});

describe("parameters", () => {
  test.each([
    ["params must be an object", rpc("GetTask", [])],
    ["params.message is required", rpc("SendMessage", {})],
    ["params.message.messageId is required", send({ messageId: undefined })],
    ["params.message.messageId must be a string", send({ messageId: {} })],
    ["params.message.parts is required", send({ parts: undefined })],
    ["params.message.parts must not be empty", send({ parts: [] })],
    ["params.message.parts must be a list", send({ parts: "hi" })],
    ["params.message.parts[0] must have exactly one", send({ parts: [{}] })],
    ["params.message.parts[0] must have exactly one", send({ parts: [{ text: "a", url: "https://example.com" }] })],
    ["params.message.parts[0] must have exactly one", send({ parts: [{ kind: "file", file: { bytes: "aGk=" } }] })],
    ["params.message.parts[1] must be an object", send({ parts: [{ text: "a" }, null] })],
    ["params.message.parts[0].raw must be a string", send({ parts: [{ raw: 5 }] })],
    ["params.message.parts[0].raw must be base64", send({ parts: [{ raw: "!!!" }] })],
    ["params.message.parts[0].text must be a string", send({ parts: [{ text: {} }] })],
    ["params.message.role is required", send({ role: undefined })],
    ['params.message.role must be "ROLE_USER"', send({ role: "user" })],
    ['params.message.role must be "ROLE_USER"', send({ role: "boss" })],
    ["params.message.contextId must be a string", send({ context_id: 5 })],
    ["must not name more than 100 tasks", send({ referenceTaskIds: Array(101).fill("t") })],
    ["returnImmediately must be true or false", send({}, { returnImmediately: "false" })],
    ["historyLength must be a whole number", send({}, { historyLength: -5 })],
    ["historyLength must be a whole number", rpc("GetTask", { id: "t", historyLength: "x" })],
    ["params.id must not be empty", rpc("CancelTask", { id: " " })],
    ["params.tenant must be a string", rpc("GetTask", { id: "t", tenant: {} })],
    ["pageSize must be a whole number from 1 to 100", rpc("ListTasks", { pageSize: 0 })],
    ["pageSize must be a whole number from 1 to 100", rpc("ListTasks", { pageSize: 101 })],
    ["params.status must be a task state", rpc("ListTasks", { status: "RUNNING" })],
    ["ISO 8601", rpc("ListTasks", { statusTimestampAfter: "May 5" })],
    ["ISO 8601", rpc("ListTasks", { statusTimestampAfter: "-1" })],
    ["ISO 8601", rpc("ListTasks", { statusTimestampAfter: "2026-02-30T00:00:00Z" })],
    ["pageToken", rpc("ListTasks", { pageToken: "nonsense" })],
  ])("-32602: %s", async (message, body) => {
    expect(await post(body)).toMatchObject({
      id: 7,
      error: { code: -32602, message: expect.stringContaining(message) },
      runs: 0,
    });
  });

  test.each([
    ["a 0.3 text part", send({ parts: [{ kind: "text", text: "hi" }] }), [{ text: "hi" }]],
    ["empty text", send({ parts: [{ text: "" }] }), [{ text: "" }]],
    ["null for a field", send({ contextId: null, parts: [{ text: "hi", url: null }] }), [{ text: "hi" }]],
    [
      "snake case",
      send({ messageId: undefined, message_id: "m", parts: [{ text: "hi", media_type: "text/x" }] }),
      [{ text: "hi", mediaType: "text/x" }],
    ],
    ["wrapped, URL-safe base64", send({ parts: [{ raw: "-_-_\r\n-w" }] }), [{ raw: "+/+/+w==" }]],
    [
      "falsy data",
      send({ parts: [{ data: false }, { data: { snake_key: 0 } }] }),
      [{ data: false }, { data: { snake_key: 0 } }],
    ],
    ["a byte-order mark", `\ufeff${JSON.stringify(send())}`, [{ text: "hi" }]],
  ])("%s is accepted", async (_, body, parts) => {
    const { task } = (await post(body)).result;
    expect([stateOf(task), task.history[0].parts]).toEqual(["COMPLETED", parts]);
  });

  test("ListTasks needs no params", async () => {
    expect((await post(rpc("ListTasks"))).result).toEqual({ tasks: [], nextPageToken: "", pageSize: 50, totalSize: 0 });
  });

  test.each([
    ["CreateTaskPushNotificationConfig", { taskId: "t", url: "https://example.com" }, -32003],
    ["GetTaskPushNotificationConfig", { taskId: "t", id: "c" }, -32003],
    ["ListTaskPushNotificationConfigs", { taskId: "t" }, -32003],
    ["DeleteTaskPushNotificationConfig", { taskId: "t", id: "c" }, -32003],
    ["SendMessage", send({}, { taskPushNotificationConfig: { url: "https://example.com" } }).params, -32003],
    ["GetExtendedAgentCard", undefined, -32004],
  ])("%s asks for what is not offered", async (method, params, code) => {
    expect(await post(rpc(method, params))).toMatchObject({ error: { code }, runs: 0 });
  });
});
