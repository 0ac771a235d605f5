import { once } from "node:events";
import { request } from "node:http";
import { connect } from "node:net";
import { json, text } from "node:stream/consumers";
import { expect, onTestFinished, test, vi } from "vitest";
import { deferred } from "../support/deferred.js";
import { serving, startHost } from "../support/host.js";

const measuring = serving(async (exchange) => exchange.reply((await exchange.bytes()).length));

test.each([
  ["declared", { "content-length": 1_000_000_000 }],
  ["chunked", {}],
])("a %s body past the limit is refused before it has ended", async (_, headers) => {
  const { url } = await startHost({ protocols: [measuring], limits: { bodyBytes: 1000 } });
  const upload = request(`${url}/test`, { method: "POST", headers }).on("error", () => {});
  onTestFinished(() => upload.destroy());
  upload.write("x".repeat(1001));
  const [response] = await once(upload, "response");
  expect([response.statusCode, response.headers["x-platform-error-source"]]).toEqual([413, "user"]);
  expect((await json(response)).error).toEqual({
    code: "body_too_large",
    message: expect.stringContaining("limits.bodyBytes"),
  });
});

test("a body of exactly the limit is taken, declared or not", async () => {
  const { url } = await startHost({ protocols: [measuring], limits: { bodyBytes: 1000 } });
  for (const body of ["x".repeat(1000), new Blob(["x".repeat(1000)]).stream()]) {
    expect(await (await fetch(`${url}/test`, { method: "POST", body, duplex: "half" })).json()).toBe(1000);
  }
});

/** Starts a host whose event stream sends `first`, waits for the test, and sends `second`. */
async function startStream(first, second) {
  vi.stubEnv("SSE_KEEPALIVE_INTERVAL", "1");
  const proceed = deferred();
  async function* frames() {
    if (first) yield first;
    await proceed.promise;
    yield second();
  }
  const started = await startHost({ protocols: [serving((exchange) => exchange.stream(frames()))] });
  const response = await fetch(`${started.url}/test`, { method: "POST" });
  let text = "";
  const sink = new WritableStream({ write: (chunk) => void (text += chunk) });
  const ended = response.body.pipeThrough(new TextDecoderStream()).pipeTo(sink);
  return { ...started, proceed, ended, text: () => text };
}

test("an idle event stream gets keep-alives, but never inside an event", async () => {
  const inside = await startStream("data: a\n", () => "data: b\n\n");
  const before = await startStream("", () => "data: b\n\n");
  await expect.poll(before.text).toBe(": keep-alive\n\n");
  for (const stream of [inside, before]) await Promise.all([stream.proceed.resolve(), stream.ended]);
  expect(inside.text()).toBe("data: a\ndata: b\n\n");
  expect(before.text()).toMatch(/^(: keep-alive\n\n)+data: b\n\n$/);
});

test("a body that fails midway does not look whole", async () => {
  const stream = await startStream("data: a\n\n", () => {
    throw new Error("broken");
  });
  await expect.poll(stream.text).toContain("data: a\n\n");
  stream.proceed.resolve();
  await expect(stream.ended).rejects.toThrow();
  expect(stream.logs.some(({ err }) => err?.message === "broken")).toBe(true);
});

test.each(["close", "keep-alive"])(
  "a client that reads only after its upload gets the refusal (%s)",
  async (connection) => {
    const { port } = await startHost({ protocols: [measuring], limits: { bodyBytes: 1000 } });
    const body = Buffer.alloc(12 * 2 ** 20);
    const socket = connect(port, "127.0.0.1").pause();
    socket.write(
      `POST /test HTTP/1.1\r\nhost: a\r\nconnection: ${connection}\r\ncontent-length: ${body.length}\r\n\r\n`,
    );
    await new Promise((resolve, reject) => socket.on("error", reject).write(body, resolve));
    if (connection !== "close") socket.end();
    expect(await text(socket)).toMatch(/^HTTP\/1.1 413 .*limits\.bodyBytes/s);
  },
);
