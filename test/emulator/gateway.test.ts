import { request } from "node:http";
import { describe, expect, test } from "vitest";
import { sseEvents } from "../support/sse.ts";
import { emulate } from "./support/emulator.ts";

describe("headers", () => {
  const sent = {
    "x-agent-user-id": "mallory",
    "x-agent-foundry-call-id": "made-up",
    "x-client-tenant": "acme",
    "x-agent-session-id": "hint",
    "a2a-version": "1.0",
    cookie: "a=b",
    "x-forwarded-for": "192.0.2.1",
    "x-custom": "1",
    baggage: "k=v",
  };

  test("the gateway makes the identity, and forwards what each protocol allows", async () => {
    const { invoke, respond, say } = await emulate();
    const replies = [invoke("", { headers: sent }), respond({ input: "Hi" }, sent), say("Hi", {}, sent)];
    const [invocations, responses, a2a] = (await Promise.all(replies)).map(({ body }) => body.headers);

    const kept = (headers) => Object.keys(sent).filter((name) => headers[name] === sent[name]);
    expect(kept(invocations)).toEqual(["x-client-tenant", "x-agent-session-id", "baggage"]);
    expect(kept(responses)).toEqual(["x-client-tenant", "baggage"]);
    expect(kept(a2a)).toEqual(["a2a-version", "baggage"]);
    for (const headers of [invocations, responses, a2a]) {
      expect(headers["x-agent-user-id"]).toBe("alice");
      expect(headers.authorization).toBeUndefined();
    }
    expect(new Set([invocations, responses, a2a].map((headers) => headers["x-agent-foundry-call-id"])).size).toBe(3);
  });

  test.each([{ identity: false }, { protocols: { invocations: "1.0.0" } }])(
    "%j withholds identity",
    async (options) => {
      const { body } = await (await emulate(options)).invoke("", { headers: sent });
      expect(Object.keys(body.headers).filter((name) => /user-id|call-id/.test(name))).toEqual([]);
    },
  );

  test("a real token reaches neither the container nor the records", async () => {
    const token = `eyJ${"secret".repeat(50)}`;
    const { as, events, url } = await emulate();
    const { body, headers } = await as(token).invoke();
    const record = await (await fetch(`${url}/inspector/calls/${headers.get("apim-request-id")}`)).text();
    expect(record).toContain(body.headers["x-agent-user-id"]);
    expect(JSON.stringify([body.headers, events, record])).not.toContain("secretsecret");
  });

  test("a caller's trace goes on, under the gateway's span", async () => {
    const traceId = "ab".repeat(16);
    const headers = { traceparent: `00-${traceId}-${"cd".repeat(8)}-00` };
    const reply = await (await emulate()).invoke("", { headers });
    expect(reply.body.headers.traceparent).toBe(`00-${traceId}-${reply.headers.get("apim-request-id")}-01`);
    expect(reply.headers.get("x-request-id")).toBe(traceId);
  });
});

describe("routing", () => {
  test("Invocations: only the query selects a session, and it belongs to its first user", async () => {
    const { invoke, ask, as } = await emulate();
    const first = await invoke();
    const again = await invoke(`agent_session_id=${first.session}`);
    const byHeader = await invoke("", { headers: { "x-agent-session-id": first.session } });
    expect([again.body.pid, again.body.visits]).toEqual([first.body.pid, 2]);
    expect([byHeader.body.pid === first.body.pid, byHeader.body.visits]).toEqual([false, 1]);

    const stolen = await as("bob").invoke(`agent_session_id=${first.session}`);
    expect([stolen.status, stolen.body.error.code]).toEqual([403, "session_not_accessible"]);
    const query = `?agent_session_id=${first.session}`;
    for (const [path, body] of [["/a%2Fb"], ["/docs/openapi.json"], ["/i1/cancel", {}]]) {
      expect((await ask(`protocols/invocations${path}${query}`, { body })).body.url).toBe(
        `/invocations${path}${query}`,
      );
    }
    expect((await invoke("agent_session_id=../x")).status).toBe(400);
  });

  test("Responses: a session id or a conversation selects one, and a previous response does not", async () => {
    const { respond, ask, as } = await emulate();
    const conversation = (await ask("protocols/openai/conversations", { body: {} })).body.id;
    const first = await respond({ input: "Hi", conversation });
    expect(JSON.parse(first.body.body)).toEqual({ input: "Hi", conversation, agent_session_id: first.session });
    const id = first.body.headers["x-agent-response-id"];

    expect((await respond({ conversation: { id: conversation } })).session).toBe(first.session);
    expect((await respond({ agent_session_id: first.session })).session).toBe(first.session);
    expect((await respond({ previous_response_id: id })).session).not.toBe(first.session);
    const cancel = await ask(`protocols/openai/v1/responses/${id}/cancel`, { body: {} });
    expect([cancel.session, cancel.body.url]).toEqual([first.session, `/responses/${id}/cancel`]);
    expect((await as("bob").respond({ conversation })).status).toBe(404);
    expect((await respond("[")).status).toBe(400);
  });

  test("a session id has 8 to 128 letters, digits, hyphens and underscores, on every route", async () => {
    const { invoke, respond, rpc, ask, sandboxes } = await emulate();
    for (const id of ["seven-7", "x".repeat(129), "with.dots", "with:colon", "séance-1"]) {
      const query = `agent_session_id=${id}`;
      const replies = await Promise.all([
        invoke(query),
        respond({ agent_session_id: id }),
        rpc("GetTask", { id: "t" }, undefined, `?${query}`),
        ask("sessions", { body: { agent_session_id: id } }),
        ask(`sessions/${id}/files`),
      ]);
      const refusals = replies.map(({ status, body }) => `${status} ${body.error?.code ?? body.type}`);
      expect(refusals).toEqual(Array(5).fill("400 invalid_session_id"));
    }
    expect((await respond({ agent_session_id: 12345678 })).status).toBe(400);
    expect(sandboxes()).toEqual([]);
    for (const id of ["_-_-aZ09", "x".repeat(128)]) expect((await invoke(`agent_session_id=${id}`)).session).toBe(id);
  });

  test("Invocations: an invocation is read and canceled in the container, with its x-client headers", async () => {
    const { ask } = await emulate();
    const headers = { "x-client-question-id": "q1", accept: "text/event-stream" };
    for (const [method, path] of [
      ["GET", "invocations/inv-1?agent_session_id=session-1"],
      ["POST", "invocations/inv-1/cancel?agent_session_id=session-1"],
    ]) {
      expect((await ask(`protocols/${path}`, { method, headers })).body).toMatchObject({
        method,
        url: `/${path}`,
        headers,
      });
    }
  });

  test("A2A: the user and the context select a session, and GetTask gets a new one", async () => {
    const { say, rpc, as } = await emulate();
    const context = { contextId: "c1" };
    const calls = [say("a", context), say("b", context), as("bob").say("c", context), rpc("GetTask", { id: "t" })];
    const [first, second, other, get] = await Promise.all(calls);
    expect(first.session).toMatch(/^[\da-f]{63}$/);
    expect(get.session).toHaveLength(50);
    expect(second.body.pid).toBe(first.body.pid);
    expect(new Set([first, other, get].map(({ body }) => body.pid)).size).toBe(3);
  });

  test("the container's other routes are out of reach", async () => {
    const { ask, sandboxes } = await emulate();
    const paths = ["protocols/readiness", "protocols/a2a/.well-known/agent-card.json", "protocols/a2a/agentCard/v2"];
    for (const path of paths) expect((await ask(path)).status).toBe(404);
    expect(sandboxes()).toEqual([]);
  });
});

describe("bodies", () => {
  test("bytes, status and type pass through, and a cookie does not", async () => {
    const body = Uint8Array.from({ length: 300_000 }, (_, index) => index * 7);
    const response = await (await emulate()).send("protocols/invocations?do=mirror", { body });
    expect([response.status, response.headers.get("content-type")]).toEqual([418, "image/png"]);
    expect(response.headers.get("set-cookie")).toBeNull();
    expect(Buffer.from(await response.arrayBuffer()).equals(body)).toBe(true);
  });

  test("a stream is not buffered", async () => {
    const { send, invoke } = await emulate();
    const events = sseEvents(await send("protocols/invocations?agent_session_id=session-1&do=stream", { body: {} }));
    expect((await events.next()).value.data).toBe(1);
    await invoke("agent_session_id=session-1&do=finish");
    expect((await events.next()).value.data).toBe(2);
    expect((await events.next()).done).toBe(true);
  });

  test.each(["stream", "hang"])("a caller that leaves during a %s is seen by the container", async (action) => {
    const { send, sandboxes } = await emulate();
    const leave = new AbortController();
    const sending = send(`protocols/invocations?do=${action}`, { body: {}, signal: leave.signal }).catch(() => {});
    if (action === "stream") await sending;
    else await expect.poll(() => sandboxes()[0]?.output).toContain("hanging");
    leave.abort();
    await expect.poll(() => sandboxes()[0].output).toContain("caller left");
    expect(sandboxes()[0]).toMatchObject({ status: "running", requests: 0 });
  });

  test("a stream whose sandbox is killed breaks, and does not just end", async () => {
    const { send, kill } = await emulate();
    const response = await send("protocols/invocations?agent_session_id=session-1&do=stream", { body: {} });
    await kill("session-1");
    await expect(response.text()).rejects.toThrow("terminated");
  });

  test("a body over the limit is refused before a sandbox starts", async () => {
    const { urls, sandboxes } = await emulate();
    const headers = { authorization: "Bearer alice", "content-length": String(51 * 1024 * 1024) };
    expect(await statusOf(urls.invocations, "POST", headers)).toBe(413);
    expect(sandboxes()).toEqual([]);
  });
});

test.each([
  [{ host: "evil.example" }, 403],
  [{ host: "127.0.0.1.evil.example" }, 403],
  [{ origin: "https://evil.example" }, 403],
  [{ origin: "null" }, 403],
  [{ origin: "http://127.0.0.1:1" }, 403],
  [{ host: "localhost:9000", origin: "http://localhost:9000" }, 200],
])("%j gives %i", async (headers, status) => {
  const { url, projectEndpoint } = await emulate();
  for (const target of [url, `${url}/inspector/overview`, `${projectEndpoint}/agents`]) {
    expect(await statusOf(target, "GET", { authorization: "Bearer alice", ...headers })).toBe(status);
  }
});

/** `fetch` would not send these headers. */
function statusOf(url, method, headers) {
  return new Promise((resolve, reject) => {
    const sent = request(url, { method, headers, agent: false }, (response) => {
      resolve(response.statusCode);
      sent.destroy();
    });
    sent.on("error", reject).flushHeaders();
  });
}

test("a Responses body arrives as it was sent, with its session, unless it is not UTF-8", async () => {
  const { respond } = await emulate();
  for (const sent of ['{ "seed": 9007199254740993, "agent_session_id": null }\n', "{ }"]) {
    const { body, session } = await respond(sent);
    expect(body.body).toContain(sent.slice(0, sent.indexOf(" }")));
    expect(JSON.parse(body.body).agent_session_id).toBe(session);
  }
  expect((await respond(Buffer.from('{"input":"café"}', "latin1"))).status).toBe(400);
});

test("the record of a refused request has its body, its headers as typed, and no key", async () => {
  const { invoke, url } = await emulate({ access: { alice: "expired" } });
  const headers = { "x-client-name": Buffer.from("Émile").toString("latin1"), "x-api-key": "s3cr3t" };
  const reply = await invoke("", { body: "Hi", headers });
  const { request } = await (await fetch(`${url}/inspector/calls/${reply.headers.get("apim-request-id")}`)).json();
  expect(request).toMatchObject({ body: "Hi", whole: true, headers: { "x-client-name": "Émile" } });
  expect(JSON.stringify(request)).not.toContain("s3cr3t");
});
