import { getRequestContext } from "foundry-agent-host";
import { invocations } from "foundry-agent-host/invocations";
import { describe, expect, test, vi } from "vitest";
import { startHost } from "../support/host.js";

const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/;
const showIds = (_request, { invocationId, sessionId }) => Response.json({ invocationId, sessionId });
const start = (options, limits) => startHost({ protocols: [invocations({ invoke: showIds, ...options })], limits });
const post = (url, init) => fetch(url, { method: "POST", ...init });

test("the handler gets the request as it was sent, and its response goes out as it is", async () => {
  const { url } = await start({
    async invoke(request, context) {
      const headers = {
        "x-query": new URL(request.url).search,
        "x-type": request.headers.get("content-type"),
        "x-user": `${context.userId} ${getRequestContext().sessionId} ${context.clientHeaders["x-client-team"]}`,
      };
      return new Response(await request.arrayBuffer(), { status: 422, headers });
    },
  });
  const body = Uint8Array.of(0, 255, 254);
  const headers = { "content-type": "image/png", "x-agent-user-id": "ann", "x-client-team": "red" };
  const response = await post(`${url}/invocations?agent_session_id=s1`, { body, headers });
  expect(response.status).toBe(422);
  expect(new Uint8Array(await response.arrayBuffer())).toEqual(body);
  expect(Object.fromEntries(response.headers)).toMatchObject({
    "x-query": "?agent_session_id=s1",
    "x-type": "image/png",
    "x-user": "ann s1 red",
    "x-platform-server": expect.stringContaining("invocations"),
  });
  expect(response.headers.has("x-platform-error-source")).toBe(false);
});

test("a handler can pass on what fetch() returned", async () => {
  const { url } = await start({ invoke: () => fetch(`${url}/readiness`) });
  expect(await (await post(`${url}/invocations`)).json()).toEqual({ status: "healthy" });
});

describe("ids", () => {
  test.each([
    ["a-Z_0.9:", "a-Z_0.9:"],
    ["x".repeat(256), "x".repeat(256)],
    ["", expect.stringMatching(UUID)],
  ])("%.20s is kept, or made if it is empty", async (id, expected) => {
    const { url } = await start();
    const headers = { "x-agent-invocation-id": id };
    const response = await post(`${url}/invocations?agent_session_id=${id}`, { headers });
    const ids = await response.json();
    expect(ids).toEqual({ invocationId: expected, sessionId: expected });
    expect(response.headers.get("x-agent-invocation-id")).toBe(ids.invocationId);
    expect(response.headers.get("x-agent-session-id")).toBe(ids.sessionId);
  });

  test.each([
    ["", "sandbox"],
    ["?agent_session_id=", "sandbox"],
    ["?agent_session_id=mine", "mine"],
  ])("in a sandbox, the session for %j", async (query, sessionId) => {
    vi.stubEnv("FOUNDRY_AGENT_SESSION_ID", "sandbox");
    const { url } = await start({ get: showIds });
    expect(await (await post(`${url}/invocations${query}`)).json()).toMatchObject({ sessionId });
    expect(await (await fetch(`${url}/invocations/i1${query}`)).json()).toMatchObject({ sessionId });
  });

  test.each(["ann@example.com", "a/b", "a b", "x".repeat(257)])("%.20s is refused with the rule", async (id) => {
    const { url } = await start({ get: showIds });
    for (const response of [
      await post(`${url}/invocations?agent_session_id=${id}`),
      await post(`${url}/invocations?agent_session_id=a&agent_session_id=b`),
      await post(`${url}/invocations`, { headers: { "x-agent-invocation-id": id } }),
      await fetch(`${url}/invocations/i1?agent_session_id=${id}`),
    ]) {
      expect([response.status, (await response.json()).error.message]).toEqual([
        400,
        expect.stringMatching(/1 to 256/),
      ]);
    }
  });

  test("they replace the handler's headers and go on its log lines", async () => {
    const { url, logs } = await start({
      invoke(_request, { log }) {
        log.info("working");
        return new Response(null, { headers: { "x-agent-invocation-id": "own", "x-agent-session-id": "own" } });
      },
    });
    const { headers } = await post(`${url}/invocations?agent_session_id=s1`, {
      headers: { "x-agent-invocation-id": "i1" },
    });
    expect([headers.get("x-agent-invocation-id"), headers.get("x-agent-session-id")]).toEqual(["i1", "s1"]);
    expect(logs.find(({ msg }) => msg === "working")).toMatchObject({ invocationId: "i1", sessionId: "s1" });
  });

  test.each(["i:1", "a\r\nx-evil: 1", "日本"])("get and cancel are given the path's id %j", async (id) => {
    const { url } = await start({ get: showIds, cancel: showIds });
    const path = `${url}/invocations/${encodeURIComponent(id)}`;
    for (const response of [await fetch(path), await post(`${path}/cancel`)]) {
      expect(await response.json()).toMatchObject({ invocationId: id });
      expect(decodeURIComponent(response.headers.get("x-agent-invocation-id"))).toBe(id);
    }
  });
});

test("the OpenAPI document is served, and is not taken for an invocation", async () => {
  const openApi = { openapi: "3.1.0", paths: {} };
  const { url } = await start({ openApi, get: showIds });
  expect(await (await fetch(`${url}/invocations/docs/openapi.json`)).json()).toEqual(openApi);
});

describe("errors", () => {
  test.each([
    ["GET", "i1", "get_invocation not implemented"],
    ["POST", "i1/cancel", "cancel_invocation not implemented"],
    ["GET", "docs/openapi.json", "No OpenAPI spec registered"],
  ])("%s %s without its option is a 404", async (method, path, message) => {
    const { url } = await start();
    const response = await fetch(`${url}/invocations/${path}`, { method });
    expect([response.status, response.headers.get("x-platform-error-source")]).toEqual([404, "upstream"]);
    expect(await response.json()).toEqual({ error: { code: "not_found", message } });
  });

  const fail = (extra) => () => Promise.reject(Object.assign(new Error("password=hunter2"), extra));
  test.each([
    ["throws", fail(), "upstream", null],
    ["throws an AbortError of its own", fail({ name: "AbortError" }), "upstream", null],
    ["meets a platform fault", fail({ "Azure.AI.AgentServer.PlatformError": true }), "platform", expect.any(String)],
    ["returns nothing", () => {}, "upstream", null],
    ["returns a plain object", () => ({ status: 200 }), "upstream", null],
  ])("a handler that %s gives a 500 on each route", async (_name, handler, source, detail) => {
    const { url, logs } = await start({ invoke: handler, get: handler, cancel: handler });
    const responses = [
      await post(`${url}/invocations`, { headers: { "x-agent-invocation-id": "i1" } }),
      await fetch(`${url}/invocations/i1`),
      await post(`${url}/invocations/i1/cancel`),
    ];
    for (const response of responses) {
      expect(response.status).toBe(500);
      expect(await response.json()).toEqual({ error: { code: "internal_error", message: "Internal server error" } });
      expect(response.headers.get("x-agent-invocation-id")).toBe("i1");
      expect(response.headers.get("x-platform-error-source")).toBe(source);
      expect(response.headers.get("x-platform-error-detail")).toEqual(detail);
    }
    expect(logs.filter((line) => line.err && line.invocationId === "i1")).toHaveLength(3);
  });

  test.each([
    ["with a length", () => "x".repeat(101)],
    ["in chunks", () => new Blob(["x".repeat(101)]).stream()],
  ])("a body over the limit, %s, never reaches the handler", async (_name, body) => {
    const invoke = vi.fn();
    const { url } = await start({ invoke }, { bodyBytes: 100 });
    const response = await post(`${url}/invocations`, { body: body(), duplex: "half" });
    expect([response.status, (await response.json()).error.code]).toEqual([413, "body_too_large"]);
    expect(response.headers.get("x-agent-session-id")).toMatch(UUID);
    expect(invoke).not.toHaveBeenCalled();
  });

  test.each([[undefined], [{}], [{ invoke: showIds, get: "yes" }], [{ invoke: showIds, openApi: "{}" }]])(
    "the options %j throw at once",
    (options) => expect(() => invocations(options)).toThrow(/invocations\(\)/),
  );
});
