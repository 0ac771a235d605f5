// On a connection's later requests a short body is already there when the host begins, and takes a way of its own.
import { Agent, request } from "node:http";
import { json, text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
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
