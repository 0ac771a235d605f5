// On a connection's later requests a short body is already there when the host begins, and takes a way of its own.
import { once } from "node:events";
import { Agent, request } from "node:http";
import { connect } from "node:net";
import { json, text } from "node:stream/consumers";
import { getRequestContext } from "foundry-agent-host";
import { expect, onTestFinished, test } from "vitest";
import { deferred } from "../support/deferred.ts";
import { serving, startHost } from "../support/host.ts";

async function postThrice(url) {
  const agent = new Agent({ keepAlive: true, maxSockets: 1 });
  onTestFinished(() => agent.destroy());
  // In two chunks, which Node keeps apart.
  const post = (body) =>
    new Promise((resolve) => {
      const sending = request(url, { method: "POST", agent }, resolve);
      sending.write(body.slice(0, 2));
      sending.end(body.slice(2));
    });
  const replies = [];
  for (const body of ["one", "two", "three"]) replies.push(await json(await post(body)));
  return replies;
}

const echo = serving(async (exchange) => exchange.reply(await exchange.text()));

test.each([
  ["the exchange", echo],
  ["Hono's request", serving(async (exchange) => exchange.reply(await exchange.req.text()))],
  ["the web stream", serving(async (exchange) => exchange.reply(await text(exchange.req.raw.body)))],
])("a protocol reads each body from %s", async (_, protocol) => {
  const { url } = await startHost({ protocols: [protocol] });
  expect(await postThrice(`${url}/test`)).toEqual(["one", "two", "three"]);
});

test("an idle connection is left for its client to close, so no reply announces a timeout", async () => {
  const { port } = await startHost({ protocols: [echo] });
  const socket = connect(port, "127.0.0.1").setEncoding("utf8");
  onTestFinished(() => socket.destroy());
  socket.write("POST /test HTTP/1.1\r\nhost: a\r\ncontent-length: 0\r\n\r\n");
  const [reply] = await once(socket, "data");
  expect(reply).toMatch(/^connection: keep-alive/im);
  expect(reply).not.toMatch(/^keep-alive:/im);
});

test("the body's limit holds", async () => {
  const { url } = await startHost({ protocols: [echo], limits: { bodyBytes: 4 } });
  expect(await postThrice(`${url}/test`)).toMatchObject(["one", "two", { error: { code: "body_too_large" } }]);
});

test("the application's own code can replace a body, or read Node's stream", async () => {
  const { host, url } = await startHost({ protocols: [echo] });
  host.app.use("/test", async ({ req }, next) => {
    req.raw = new Request(req.url, { method: "POST", body: (await req.raw.text()).toUpperCase() });
    await next();
  });
  host.app.post("/own", async (context) => context.json(await text(context.env.incoming)));
  expect(await postThrice(`${url}/test`)).toEqual(["ONE", "TWO", "THREE"]);
  expect(await postThrice(`${url}/own`)).toEqual(["one", "two", "three"]);
});

test("requests that wait behind another are stopped, and give their memory back, when the connection closes", async () => {
  const signals = [];
  const never = deferred();
  const waiting = serving(async (exchange) => {
    if ((await exchange.text()).startsWith("wait")) {
      signals.push(getRequestContext().signal);
      await never.promise;
    }
    return exchange.reply("done");
  });
  const { url, port } = await startHost({ protocols: [waiting], limits: { bufferedBytes: 30_000 } });
  const post = (body) => `POST /test HTTP/1.1\r\nhost: a\r\ncontent-length: ${body.length}\r\n\r\n${body}`;
  const socket = connect(port, "127.0.0.1");
  socket.write(post("wait".padEnd(2000)).repeat(12));
  await expect.poll(() => signals).toHaveLength(12);
  const large = async () => (await fetch(`${url}/test`, { method: "POST", body: "a".repeat(20_000) })).status;
  expect(await large()).toBe(429);
  socket.destroy();
  await expect.poll(() => signals.filter(({ aborted }) => aborted), { timeout: 5000 }).toHaveLength(12);
  expect(await large()).toBe(200);
  never.resolve();
});
