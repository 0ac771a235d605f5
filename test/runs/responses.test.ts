// What runs are on Responses alone: deletes, approval items, and clients that retry by themselves.
import { readdirSync, readFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { join } from "node:path";
import { responses } from "foundry-agent-host/responses";
import OpenAI from "openai";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { memoryStore } from "../responses/setup.ts";
import { deferred } from "../support/deferred.ts";
import { startHost } from "../support/host.ts";
import { PLACES, startRuns } from "./ways.ts";

const twoQuestions = {
  run: async (text, { ask, step }) => [await step("keep", () => text.length), await ask("One?"), await ask("Two?")],
};
const isUpdate = ({ method, path }) => method === "POST" && path.startsWith("responses/");

function storedText() {
  const root = process.env.AGENTSERVER_STATE_ROOT;
  const names = readdirSync(root, { recursive: true }).filter((name) => name.endsWith(".jsonl"));
  return names.map((name) => readFileSync(join(root, name), "utf8")).join();
}

test("deleting a paused response removes its input, also a large one, and fences its retry", async () => {
  const host = await startRuns("local", "responses", twoQuestions);
  const input = "top secret ".repeat(200_000);
  const first = await host.send(input, { key: "k" });
  const second = await host.send("a", { after: first });
  expect(storedText().includes("top secret")).toBe(true);
  expect((await host.delete(first)).status).toBe(200);
  expect(storedText().includes("top secret")).toBe(false);
  expect((await host.get(second)).text).toBe("Two?");
  const refused = [await host.send("b", { after: second }), await host.send(input, { key: "k" })];
  expect(refused.map(({ code }) => code)).toEqual(["RUN_DELETED", "RUN_DELETED"]);
});

describe.each(PLACES)("%s", (place) => {
  test("deleting a running response stops its run, which stores nothing more", async () => {
    const [entered, aborted] = [deferred(), deferred()];
    const run = (_text, { signal }) =>
      entered.resolve(signal.addEventListener("abort", aborted.resolve)) ?? aborted.promise.then(() => "late");
    const host = await startRuns(place, "responses", { run }, { leaseSeconds: 1 });
    const started = await host.send("go", { background: true });
    await entered.promise;
    expect((await (await host.again()).delete(started)).status).toBe(200);
    await aborted.promise;
    await host.host.close();
    expect((await (await host.again()).get(started)).response.status).toBe(404);
  });

  /** Starts a foreground stream whose run waits until it is stopped. */
  async function startWaiting(kind) {
    const [entered, aborted] = [deferred(), deferred()];
    async function run(_text, { ask, signal }) {
      if (kind === "an answer") await ask("Sure?");
      entered.resolve(signal.addEventListener("abort", aborted.resolve));
      return aborted.promise.then(() => "late");
    }
    const host = await startRuns(place, "responses", { run, durable: kind === "durable" });
    const previous_response_id = kind === "an answer" ? (await host.send("go")).id : undefined;
    const stream = await new OpenAI({ baseURL: host.url, apiKey: "none" }).responses.create(
      { input: "go on", stream: true, previous_response_id },
      { headers: { ...host.headers, "idempotency-key": kind === "keyed" ? "k" : undefined } },
    );
    const { value: created } = await stream[Symbol.asyncIterator]().next();
    await entered.promise;
    return { host, started: created.response, aborted, leave: () => stream.controller.abort() };
  }

  test.each(["durable", "keyed", "an answer"])(
    "its owner can read and cancel a foreground response that goes on without its caller (%s)",
    async (kind) => {
      const { host, started, aborted, leave } = await startWaiting(kind);
      leave();
      expect([(await host.get(started)).state, (await host.as("bob").get(started)).response.status]).toEqual([
        "working",
        404,
      ]);
      expect((await host.as("bob").cancel(started)).response.status).toBe(404);
      expect((await (kind === "durable" ? await host.again() : host).cancel(started)).state).toBe("canceled");
      await aborted.promise;
      expect([(await host.get(started)).state, (await host.cancel(started)).state]).toEqual(["canceled", "canceled"]);
    },
  );

  test("a plain foreground response is ended only by its caller's leaving", async () => {
    const { host, started, aborted, leave } = await startWaiting("plain");
    for (const ask of [host.get, host.cancel]) expect((await ask(started)).response.status).toBe(404);
    leave();
    await aborted.promise;
    await expect.poll(async () => (await host.cancel(started)).response.status).toBe(400);
  });

  test.each([true, false])("an approval is an item, and is answered by one (%s)", async (approve) => {
    const run = (order, context) => context.approve({ name: "refund", input: { order } });
    const host = await startRuns(place, "responses", { run });
    const { body } = await host.send("17");
    const item = body.output.at(-1);
    expect(item).toMatchObject({ type: "mcp_approval_request", name: "refund", arguments: '{"order":"17"}' });
    const answer = (id, approve) => host.send([{ type: "mcp_approval_response", approval_request_id: id, approve }]);
    expect((await answer(body.output[0].id, true)).code).toBe("VALIDATION_ERROR");
    expect((await answer(item.id, approve)).text).toBe(String(approve));
    expect((await answer(item.id, !approve)).code).toBe("ALREADY_ANSWERED");
  });

  test("a request that stores nothing cannot answer, and leaves the question open", async () => {
    const host = await startRuns(place, "conversation", twoQuestions);
    const after = await host.send("go");
    expect((await host.send("a", { after, store: false })).code).toBe("NOT_STORED");
    expect((await host.send("a", { after })).text).toBe("Two?");
  });
});

test("store: false writes nothing, whatever the agent does", async () => {
  const host = await startRuns("hosted", "responses", { ...twoQuestions, durable: true });
  expect((await host.send("go", { store: false, key: "k" })).text).toBe("One?");
  expect(host.services.requests.count).toBe(0);
});

test("when Responses storage fails the last write, the question and the result both stand", async () => {
  const host = await startRuns("hosted", "responses", twoQuestions);
  let after;
  for (const [text, expected] of [
    ["go", "One?"],
    ["a", "Two?"],
    ["b", '[2,"a","b"]'],
  ]) {
    host.services.faults.inject({ when: isUpdate, status: 403 });
    after = await host.send(text, { after });
    expect(after.text).toBe(expected);
  }
  await (await host.again()).get(after);
  const stored = await host.services.request("GET", `responses/${after.id}`, { user: "ann" });
  expect(stored.body.status).toBe("completed");
});

test.each(["responses", "conversation"])("on %s history() has an output that storage found too large", async (way) => {
  const run = async (text, { history }) => (text === "big" ? "Much text." : (await history()).at(-1).content);
  const host = await startRuns("hosted", way, { run });
  host.services.faults.inject({ when: isUpdate, status: 413, times: 2 });
  const after = await host.send("big");
  const stored = await host.services.request("GET", `responses/${after.id}`, { user: "ann" });
  expect(JSON.stringify(stored.body.output)).toContain("too large");
  expect((await host.send("repeat it", { after })).text).toBe("Much text.");
});

test("a chain that goes on from a refused answer still answers the question", async () => {
  const host = await startRuns("local", "responses", twoQuestions);
  const photo = [{ role: "user", content: [{ type: "input_image", image_url: "data:image/png;base64,AAAA" }] }];
  const refused = await host.send(photo, { after: await host.send("go") });
  expect([refused.code, (await host.get(refused)).state]).toEqual(["VALIDATION_ERROR", "failed"]);
  expect((await host.send("a", { after: refused })).text).toBe("Two?");
});

test("processes that share only a store of the user's share their runs", async () => {
  const host = await startRuns("local", "responses", twoQuestions, { responses: { store: memoryStore() } });
  const first = await host.send("go");
  vi.stubEnv("AGENTSERVER_STATE_ROOT", join(process.env.AGENTSERVER_STATE_ROOT, "other"));
  const second = await (await host.again()).send("a", { after: first });
  expect((await host.send("b", { after: second })).text).toBe('[2,"a","b"]');
});

test.each(["conversation", "previous_response_id"])(
  "openai's own retry of an answer by %s answers nothing else",
  async (link) => {
    const host = await startRuns("local", "responses", twoQuestions);
    let cuts = 0;
    const proxy = createServer((incoming, outgoing) => {
      const upstream = request(
        host.url + incoming.url,
        { method: incoming.method, headers: incoming.headers },
        (reply) => {
          if (cuts-- > 0) reply.resume().on("end", () => outgoing.destroy());
          else reply.pipe(outgoing.writeHead(reply.statusCode, reply.headers));
        },
      );
      incoming.pipe(upstream);
    }).listen(0, "127.0.0.1");
    onTestFinished(() => proxy.close().closeAllConnections());
    await new Promise((resolve) => proxy.once("listening", resolve));
    const { responses } = new OpenAI({ baseURL: `http://127.0.0.1:${proxy.address().port}`, apiKey: "unused" });
    const first = await responses.create({ input: "go", conversation: link === "conversation" ? "chat" : undefined });
    cuts = 1;
    const second = await responses.create({ input: "yes", [link]: link === "conversation" ? "chat" : first.id });
    expect([cuts, second.metadata.status, second.output_text]).toEqual([
      -1,
      "input_required",
      expect.stringMatching(/^Two\?/),
    ]);
  },
);

test("a handler that changes what it has read changes neither a running response nor its next read", async () => {
  const [started, mayEnd] = [deferred(), deferred()];
  async function* respond({ inputText }, { previous, history }) {
    if (inputText === "first") {
      yield { type: "state", state: { cart: ["a"] } };
      return started.resolve() ?? (await mayEnd.promise);
    }
    (await previous()).state.cart.push("b");
    (await history())[0].content[0].text = "changed";
    yield JSON.stringify([(await previous()).state.cart, (await history())[0].content[0].text]);
  }
  const { url } = await startHost({ protocols: [responses({ respond })] });
  const send = async (body) => (await fetch(`${url}/responses`, { method: "POST", body: JSON.stringify(body) })).json();
  const { id } = await send({ input: "first", background: true });
  await started.promise;
  const { output } = await send({ input: "second", previous_response_id: id });
  mayEnd.resolve();
  expect(output[0].content[0].text).toBe('[["a"],"first"]');
});

test.each(PLACES)(
  "%s: a question whose run is deleted shows as cancelled, and an answered one as it was",
  async (place) => {
    const host = await startRuns(place, "responses", {
      run: async (_, { ask }) => [await ask("A?"), await ask("B?"), await ask("C?")],
    });
    const first = await host.send("go");
    const second = await host.send("a", { after: first });
    const third = await host.send("b", { after: second });
    await host.delete(first);
    for (const reader of [host, await host.again()]) {
      expect([await reader.get(second), await reader.get(third)]).toMatchObject([
        { state: "paused" },
        { state: "canceled" },
      ]);
    }
  },
);
