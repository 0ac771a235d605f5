import { readFileSync } from "node:fs";
import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { createHost, getRequestContext } from "foundry-agent-host";
import { bearerAuth } from "hono/bearer-auth";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { deferred } from "../support/deferred.js";
import { serving, startHost } from "../support/host.js";

const TRACE_ID = "4bf92f3577b34da6a3ce929d0e0e4736";
const traceparent = `00-${TRACE_ID}-00f067aa0ba902b7-01`;
const UUID = /^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[\da-f]{4}-[\da-f]{12}$/;

test("a client that closes its side after its request, as netcat does, gets a quick answer", async () => {
  const { port } = await startHost({ protocols: [serving(async (exchange) => exchange.reply(await exchange.text()))] });
  const send = (request) => text(connect(port, "127.0.0.1").end(request));
  expect(await send("GET /readiness HTTP/1.1\r\nhost: a\r\n\r\n")).toContain("healthy");
  expect(await send("POST /test HTTP/1.1\r\nhost: a\r\ncontent-length: 4\r\n\r\nping")).toContain('"ping"');
});

describe("readiness and health", () => {
  test("readiness is shallow: it waits for neither onStart nor the checks, and protocol requests wait", async () => {
    const start = deferred();
    const protocols = [serving((exchange) => exchange.reply("pong"))];
    const { url } = await startHost({ protocols, onStart: () => start.promise, health: { down: () => false } });
    const waiting = fetch(`${url}/test`, { method: "POST" });
    const response = await fetch(`${url}/readiness`);
    expect([response.headers.get("content-type"), await response.text()]).toEqual([
      "application/json",
      '{"status":"healthy"}',
    ]);
    expect((await fetch(`${url}/readiness`, { method: "HEAD" })).status).toBe(200);
    expect(await Promise.race([waiting, sleep(50, "waiting")])).toBe("waiting");
    start.resolve();
    expect(await (await waiting).json()).toBe("pong");
  });

  test("health runs each check within its time, and keeps exception text to the log", async () => {
    let signal;
    const health = {
      up: async () => {},
      down: () => false,
      throws: () => Promise.reject(new Error("pw=secret")),
      hangs: (given) => new Promise(() => (signal = given)),
    };
    const { url, logs } = await startHost({ health, limits: { healthSeconds: 0.05 } });
    const response = await fetch(`${url}/health`);
    const checks = { up: "healthy", down: "unhealthy", throws: "unhealthy", hangs: "timeout" };
    expect([response.status, await response.json(), signal.aborted]).toEqual([
      503,
      { status: "unhealthy", checks },
      true,
    ]);
    expect(logs.find(({ check }) => check === "throws").err.message).toBe("pw=secret");
    expect((await fetch(`${(await startHost({ health: { up: health.up } })).url}/health`)).status).toBe(200);
  });
});

describe("headers", () => {
  test.each([
    [{ "x-client-correlation-id": "c-1", traceparent, "x-request-id": "r-1" }, "c-1", TRACE_ID],
    [{ traceparent, "x-client-correlation-id": "" }, TRACE_ID, TRACE_ID],
    [{ traceparent: `00-${"0".repeat(32)}-00f067aa0ba902b7-01`, "x-request-id": "r-1" }, UUID, "r-1"],
    [{ "x-client-correlation-id": "x".repeat(257), traceparent: "nonsense" }, UUID, /^[\da-f]{32}$/],
  ])("%j decides the correlation and request ids", async (headers, correlationId, requestId) => {
    const { url, logs } = await startHost({});
    for (const path of ["/readiness", "/nowhere"]) {
      const sent = (await fetch(url + path, { headers })).headers;
      expect(sent.get("x-client-correlation-id")).toMatch(correlationId);
      expect(sent.get("x-request-id")).toMatch(requestId);
      await expect.poll(() => logs.at(-1)).toMatchObject({ path, correlationId: sent.get("x-client-correlation-id") });
    }
  });

  test("the host's headers replace a handler's, and name the package's version and protocols", async () => {
    const own = { "x-request-id": "mine", "x-mine": "kept" };
    const { url } = await startHost({ protocols: [serving(() => new Response("hi", { status: 201, headers: own }))] });
    const response = await fetch(`${url}/test`, { method: "POST", headers: { traceparent } });
    const { version } = JSON.parse(readFileSync("package.json", "utf8"));
    const runtime = `(node/${process.versions.node.replace(/\.\d+$/, "")})`;
    expect([response.status, await response.text()]).toEqual([201, "hi"]);
    expect(Object.fromEntries(response.headers)).toMatchObject({
      "x-request-id": TRACE_ID,
      "x-mine": "kept",
      "x-platform-server": `foundry-agent-host/${version} ${runtime} foundry-agent-host-test/${version} ${runtime}`,
    });
  });

  const platformFault = Object.assign(new Error(`é\r\n${"x".repeat(3000)}`), {
    "Azure.AI.AgentServer.PlatformError": true,
  });
  test.each([
    ["an exception", new Error("pw=secret"), "upstream", null],
    ["a thrown string", "pw=secret", "upstream", null],
    ["a platform fault", platformFault, "platform", `Error:    ${"x".repeat(2024)}...[truncated]`],
  ])("%s is classified, and its text stays out of the body", async (_, error, source, detail) => {
    const { url, host } = await startHost({ protocols: [serving(() => Promise.reject(error))] });
    host.app.post("/extra", () => Promise.reject(error));
    for (const path of ["/test", "/extra"]) {
      const response = await fetch(url + path, { method: "POST" });
      expect([response.status, await response.json()]).toEqual([
        500,
        { error: { code: "internal_error", message: "Internal server error" } },
      ]);
      expect([
        response.headers.get("x-platform-error-source"),
        response.headers.get("x-platform-error-detail"),
      ]).toEqual([source, detail]);
    }
  });
});

describe("the request context", () => {
  const headers = {
    "x-agent-user-id": "ada",
    "x-agent-foundry-call-id": "call-secret",
    "X-Client-Token": "token-secret",
  };

  test("it has the platform's ids, and its log lines have no secret", async () => {
    vi.stubEnv("FOUNDRY_AGENT_SESSION_ID", "s-1");
    const handle = (exchange) => {
      const { signal, log, platformHeaders, ...ids } = getRequestContext();
      log.info("Working.");
      return exchange.reply({ ...ids, aborted: signal.aborted, onward: platformHeaders() });
    };
    const { url, logs } = await startHost({ protocols: [serving(handle)] });
    const response = await fetch(`${url}/test?key=query-secret`, { method: "POST", headers });
    const correlationId = response.headers.get("x-client-correlation-id");
    expect(await response.json()).toEqual({
      callId: "call-secret",
      userId: "ada",
      sessionId: "s-1",
      correlationId,
      clientHeaders: { "x-client-token": "token-secret" },
      aborted: false,
      onward: { "x-agent-foundry-call-id": "call-secret" },
    });
    expect(logs.slice(-2)).toMatchObject(Array(2).fill({ correlationId, userId: "ada", sessionId: "s-1" }));
    expect(JSON.stringify(logs)).not.toContain("secret");
  });

  test("outside a request it is empty", () => {
    const { signal, log, platformHeaders, ...ids } = getRequestContext();
    expect([ids, signal.aborted, platformHeaders(), typeof log.info]).toEqual([
      { clientHeaders: {} },
      false,
      {},
      "function",
    ]);
  });

  test.each(["a socket", "host.fetch"])(
    "through %s it follows each caller's generator past back-pressure",
    async (way) => {
      async function* lines() {
        for (let count = 0; count < 20; count++) {
          await sleep(1);
          yield Buffer.from(`${getRequestContext().userId}\n`.padStart(100_000));
        }
      }
      const { url, host } = await startHost({ protocols: [serving(() => new Response(ReadableStream.from(lines())))] });
      const names = await Promise.all(
        ["ada", "bob"].map(async (user) => {
          const request = new Request(`${url}/test`, { method: "POST", headers: { "x-agent-user-id": user } });
          return new Set(
            (await (await (way === "a socket" ? fetch(request) : host.fetch(request))).text()).match(/\w+/g),
          );
        }),
      );
      expect(names).toEqual([new Set(["ada"]), new Set(["bob"])]);
    },
  );

  test("its signal aborts when the caller leaves", async () => {
    const seen = deferred();
    const { url } = await startHost({
      protocols: [serving(() => new Promise(() => seen.resolve(getRequestContext().signal)))],
    });
    const leave = new AbortController();
    fetch(`${url}/test`, { method: "POST", signal: leave.signal }).catch(() => {});
    const signal = await seen.promise;
    leave.abort();
    await expect.poll(() => signal.reason?.code).toBe("caller_left");
  });
});

describe("routes", () => {
  test("the application's middleware covers protocol routes, and may read the body first", async () => {
    const { url, host } = await startHost({
      protocols: [serving(async (exchange) => exchange.reply(await exchange.json()))],
    });
    host.app.use("/test", bearerAuth({ token: "open" }), (context, next) => context.req.text().then(next));
    host.app.get("/readiness", (context) => context.text("mine"));
    const post = (headers) => fetch(`${url}/test`, { method: "POST", headers, body: "[1]" });
    expect([(await post({})).status, await (await post({ authorization: "Bearer open" })).json()]).toEqual([401, [1]]);
    expect(await (await fetch(`${url}/readiness`)).text()).toBe("mine");
  });

  test("a wrong method gives 405, and a protocol listed twice is refused", async () => {
    const protocol = serving((exchange) => exchange.reply(1));
    const response = await fetch(`${(await startHost({ protocols: [protocol] })).url}/test`);
    expect([response.status, response.headers.get("allow")]).toEqual([405, "POST"]);
    expect(() => createHost({ protocols: [protocol, protocol] })).toThrow("POST /test");
  });

  test("host.fetch needs no socket, and runs onStart once", async () => {
    const onStart = vi.fn();
    const host = createHost({
      protocols: [serving(async (exchange) => exchange.reply(await exchange.text()))],
      onStart,
    });
    onTestFinished(() => host.close());
    const post = async (body) => (await host.fetch(new Request("http://agent/test", { method: "POST", body }))).json();
    expect([await post("a"), await post("b"), onStart.mock.calls.length, host.address]).toEqual([
      "a",
      "b",
      1,
      undefined,
    ]);
  });
});
