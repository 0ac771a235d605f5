// A local turn whose id nobody has yet is stored in one write if it is quick, and loses nothing by that.
import { readdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { responses } from "foundry-agent-host/responses";
import { describe, expect, test } from "vitest";
import { deferred } from "../support/deferred.ts";
import { startHost } from "../support/host.ts";
import { startRuns } from "./ways.ts";

const root = () => process.env.AGENTSERVER_STATE_ROOT;
const items = () => readdirSync(root(), { recursive: true }).filter((name) => name.endsWith(".jsonl"));

/** The first write of a host is never deferred. */
async function warmHost(protocol, run) {
  const host = await startRuns("local", protocol, {
    run: (text, context) => (text === "warm" ? text : run(text, context)),
  });
  await host.send("warm");
  return host;
}

describe.each(["responses", "a2a"])("on %s", (protocol) => {
  test("a quick turn is one item, which another host reads and goes on from", async () => {
    const host = await warmHost(protocol, (text) => `got ${text}`);
    const before = items().length;
    const reply = await host.send("one");
    expect(items()).toHaveLength(before + 1);
    const other = await host.again({ run: (_, { history }) => history() });
    expect(await other.get(reply)).toMatchObject({ state: "completed", body: reply.body });
    const past = JSON.parse((await other.send("two", { after: reply })).text);
    expect(past.map(({ content }) => content)).toEqual(["one", "got one"]);
  });

  test("a quick question takes its answer on another host", async () => {
    const host = await warmHost(protocol, (_, { ask }) => ask("Which?"));
    const after = await host.send("one");
    expect(await (await host.again()).send("this", { after })).toMatchObject({ state: "completed", text: "this" });
  });

  test("an end that cannot be stored is an error, and the next turn does not run until storage works", async () => {
    const ran = [];
    const host = await warmHost(protocol, (text) => String(ran.push(text)));
    renameSync(root(), `${root()}-away`);
    writeFileSync(root(), "");
    expect(await host.send("one")).toMatchObject({ state: "failed" });
    expect(await host.send("two")).toMatchObject({ state: "failed" });
    rmSync(root());
    renameSync(`${root()}-away`, root());
    expect(await host.send("three")).toMatchObject({ state: "completed" });
    expect(ran).toEqual(["one", "three"]);
  });
});

test("a slow task is listed by another host while it runs", async () => {
  const [entered, done] = [deferred(), deferred()];
  const host = await warmHost("a2a", () => entered.resolve() ?? done.promise);
  const other = await host.again();
  async function working({ url, headers }) {
    const body = JSON.stringify({
      jsonrpc: "2.0",
      id: 1,
      method: "ListTasks",
      params: { status: "TASK_STATE_WORKING" },
    });
    const all = { ...headers, "a2a-version": "1.0", "content-type": "application/json" };
    return (await (await fetch(`${url}/a2a`, { method: "POST", headers: all, body })).json()).result.tasks.length;
  }
  const reply = host.send("slow");
  await entered.promise;
  await expect.poll(() => working(other)).toBe(1);
  done.resolve("done");
  expect(await other.get(await reply)).toMatchObject({ state: "completed", text: "done" });
});

test("a response of one write has its input items, keeps its id, and can be deleted", async () => {
  const host = await warmHost("responses", (text) => text);
  const reply = await host.send("one");
  const listed = await fetch(`${host.url}/responses/${reply.id}/input_items`, { headers: host.headers });
  expect((await listed.json()).data).toMatchObject([{ content: [{ text: "one" }] }]);
  expect((await host.send("two", { response_id: reply.id })).response.status).toBe(409);
  expect((await host.delete(reply)).status).toBe(200);
  expect((await host.get(reply)).response.status).toBe(404);
});

test("a quick handler that changes its request does not change what is stored", async () => {
  async function* respond({ inputItems, text }) {
    inputItems[0].content[0].text = "changed";
    inputItems.push({ type: "message", role: "user", content: [] });
    text.format.type = "changed";
    yield "ok";
  }
  const { url } = await startHost({ protocols: [responses({ respond })] });
  const body = JSON.stringify({ input: "hello", text: { format: { type: "text" } } });
  for (let call = 0; call < 5; call++) {
    const { id, text } = await (await fetch(`${url}/responses`, { method: "POST", body })).json();
    const { data } = await (await fetch(`${url}/responses/${id}/input_items`)).json();
    expect([text.format, data]).toMatchObject([{ type: "text" }, [{ content: [{ text: "hello" }] }]]);
  }
});

test("an answer that has lost a race is stored as refused", async () => {
  const host = await warmHost("responses", (_, { ask }) => ask("Which?"));
  const after = await host.send("one");
  const replies = await Promise.all(["this", "that", "other"].map((answer) => host.send(answer, { after })));
  expect(replies.map(({ code }) => code).sort()).toEqual(["ALREADY_ANSWERED", "ALREADY_ANSWERED", undefined]);
  for (const reply of replies) expect((await host.get(reply)).body).toEqual(reply.body);
});
