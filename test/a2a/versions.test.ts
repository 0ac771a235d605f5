import { SendMessageRequest } from "@a2a-js/sdk";
import { ClientFactory } from "@a2a-js/sdk/client";
import { LegacyJsonRpcTransport } from "@a2a-js/sdk/compat/v0_3/client";
import { a2a } from "foundry-agent-host/a2a";
import { invocations } from "foundry-agent-host/invocations";
import { describe, expect, test } from "vitest";
import { echo, scripted, startA2A, testCard, userMessage } from "../support/a2a.js";
import { startHost } from "../support/host.js";
import { collect } from "../support/sse.js";

async function post(url, method, params, headers = {}) {
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method, params });
  return (
    await fetch(url, { method: "POST", headers: { "content-type": "application/json", ...headers }, body })
  ).json();
}

const legacyMessage = (parts = [{ kind: "text", text: "hi" }]) => ({
  kind: "message",
  messageId: "m",
  role: "user",
  parts,
});

test.each([
  ["1.0", "", undefined],
  ["1.0.9", "", undefined],
  ["", "?A2A-VERSION=1.0", undefined],
  ["1.0, 1.0", "?a2a-version=%201.0&a2a-version=", undefined],
  ["1.0", "?a2a-version=0.3", -32602],
  ["1.0, 2.0", "", -32602],
  ["", "", -32009],
  ...["0.3", "1.1", "2.0", "1", "invalid"].map((version) => [version, "", -32009]),
])("header %j with query %j gives error %s", async (header, query, code) => {
  const { url } = await startA2A(echo);
  const { error } = await post(`${url}/a2a${query}`, "ListTasks", {}, { "A2A-Version": header });
  expect(error).toEqual(
    code && expect.objectContaining({ code, message: expect.stringContaining("A2A-Version: 1.0") }),
  );
});

describe("legacyCompat", () => {
  test("the SDK's 0.3 client sends, streams and reads the same tasks as its 1.0 client", async () => {
    const { url } = await startA2A(echo, { legacyCompat: true });
    const old = new LegacyJsonRpcTransport({ endpoint: `${url}/a2a` });
    const request = SendMessageRequest.fromJSON({ message: userMessage("hi"), configuration: {} });
    const task = await old.sendMessage(request);
    const current = await new ClientFactory().createFromUrl(url);
    expect((await current.getTask({ id: task.id })).artifacts[0].parts[0].content.value).toBe("hi");
    const kinds = (await collect(old.sendMessageStream(request))).map(({ payload }) => payload.$case);
    expect(kinds).toEqual(["task", "statusUpdate", "artifactUpdate", "statusUpdate"]);
  });

  test("the card takes the shape of the version asked for, and lists both", async () => {
    const { url } = await startA2A(echo, { legacyCompat: true });
    const card = async (headers) => (await fetch(`${url}/.well-known/agent-card.json`, { headers })).json();
    expect(await card()).toMatchObject({ url: `${url}/a2a`, protocolVersion: "0.3", preferredTransport: "JSONRPC" });
    const current = await card({ "a2a-version": "1.0" });
    expect([current.url, current.supportedInterfaces.map((entry) => entry.protocolVersion)]).toEqual([
      undefined,
      ["1.0", "0.3"],
    ]);
  });

  test("0.3 input is checked too, and a 1.0 method without the header is told what to send", async () => {
    const { url } = await startA2A(echo, { legacyCompat: true });
    const send = (parts) => post(`${url}/a2a`, "message/send", { message: legacyMessage(parts) });
    for (const parts of [
      [],
      [{ kind: "text" }],
      [{ kind: "file", file: { bytes: "!" } }],
      [{ kind: "file", file: {} }],
    ]) {
      expect((await send(parts)).error.code).toBe(-32602);
    }
    expect((await send()).result).toMatchObject({ kind: "task", status: { state: "completed" } });
    expect((await post(`${url}/a2a`, "tasks/get", { id: "nope" })).error.code).toBe(-32001);
    expect((await post(`${url}/a2a`, "ListTasks", {})).error.code).toBe(-32009);
  });
});

describe("viaInvocations", () => {
  const native = (options) => a2a({ card: testCard(), executor: scripted(echo), viaInvocations: true, ...options });
  const plain = () => invocations({ invoke: async (request) => Response.json({ got: await request.text() }) });

  test.each(["first", "last"])("listed %s, A2A takes JSON-RPC and leaves the rest to Invocations", async (place) => {
    const { url } = await startHost({ protocols: place === "first" ? [native(), plain()] : [plain(), native()] });
    const { result } = await post(`${url}/invocations`, "SendMessage", { message: userMessage("hi") });
    expect(result.task.status.state).toBe("TASK_STATE_COMPLETED");
    for (const body of ['{"method":"SendMessage"}', "{broken", "plain text"]) {
      expect(await (await fetch(`${url}/invocations`, { method: "POST", body })).json()).toEqual({ got: body });
    }
  });

  test("its answers and its refusals have the ids of an invocation", async () => {
    const { url, host } = await startHost({ protocols: [native()] });
    const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "ListTasks" });
    const call = async () => {
      const init = { method: "POST", body, headers: { "x-agent-invocation-id": "i1" } };
      const { status, headers } = await host.fetch(new Request(`${url}/invocations?agent_session_id=s1`, init));
      return [status, headers.get("x-agent-invocation-id"), headers.get("x-agent-session-id")];
    };
    expect(await call()).toEqual([200, "i1", "s1"]);
    await host.close();
    expect(await call()).toEqual([503, "i1", "s1"]);
  });

  test("the method's name decides the version", async () => {
    const send = async (options) => {
      const { url } = await startHost({ protocols: [native(options)] });
      return post(`${url}/invocations`, "message/send", { message: legacyMessage() });
    };
    expect((await send({ legacyCompat: true })).result.kind).toBe("task");
    expect((await send()).error).toMatchObject({ code: -32009, message: expect.stringContaining("SendMessage") });
  });

  test("it is off by default", async () => {
    const { url } = await startHost({ protocols: [native({ viaInvocations: undefined }), plain()] });
    expect(await post(`${url}/invocations`, "ListTasks", {})).toHaveProperty("got");
  });
});
