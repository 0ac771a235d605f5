// What runs are on A2A alone: stores of the user's, what others write to a task, and the cost of history.
import { once } from "node:events";
import { join } from "node:path";
import { Task } from "@a2a-js/sdk";
import { ServerCallContext } from "@a2a-js/sdk/server";
import { FoundryTaskStore, MemoryTaskStore } from "foundry-agent-host/a2a";
import { expect, test, vi } from "vitest";
import { z } from "zod";
import { outline, wireClient } from "../support/a2a.ts";
import { deferred } from "../support/deferred.ts";
import { startRequestRunner } from "../support/services.ts";
import { PLACES, startRuns } from "./ways.ts";

const asker = {
  run: (text, { resumed, needsInput }) =>
    resumed?.answer === "yes" ? `${text}: yes` : needsInput(resumed ? "Really?" : "Sure?"),
};

/** Uses the agent's task store as Python's host would: by `load` and `save` alone. */
async function storeOf({ headers }) {
  const { inRequest } = await startRequestRunner();
  const store = new FoundryTaskStore("a2a/tasks/test-agent");
  return (work) => inRequest(headers, () => work(store, new ServerCallContext()));
}

test("a first message with the agent's role is still the input", async () => {
  const host = await startRuns("local", "a2a", asker);
  const after = await host.send("deploy", { role: "ROLE_AGENT" });
  expect((await host.send("yes", { after })).text).toBe("deploy: yes");
});

test("a client that reuses one message id gives the same answer again with the prefix", async () => {
  const host = await startRuns("local", "a2a", {
    run: async (_text, { ask }) => [await ask("One?"), await ask("Two?")],
  });
  const after = await host.send("go", { key: "m" });
  const texts = [];
  for (const text of ["yes", "yes", "again: yes"]) texts.push((await host.send(text, { after, key: "m" })).text);
  expect(texts).toEqual(["Two?", "Two?", '["yes","yes"]']);
});

test("processes that share only a task store of the user's go on with each other's questions", async () => {
  const host = await startRuns("local", "a2a", asker, { a2a: { taskStore: new MemoryTaskStore() } });
  const first = await host.send("deploy");
  vi.stubEnv("AGENTSERVER_STATE_ROOT", join(process.env.AGENTSERVER_STATE_ROOT, "other"));
  const other = await host.again();
  const second = await other.send("hm", { after: first });
  const third = await host.send("yes", { after: second });
  expect([second.text, third.text, (await other.get(first)).text]).toEqual(["Really?", "deploy: yes", "deploy: yes"]);
  expect(third.body.history.map(({ parts }) => parts[0].text)).toEqual(["deploy", "Sure?", "hm", "Really?", "yes"]);
});

test("hosted, a task store of the user's needs nothing of Foundry's storage", async () => {
  const host = await startRuns("hosted", "a2a", asker, { a2a: { taskStore: new MemoryTaskStore() } });
  const client = wireClient(host.url, { "x-agent-user-id": "ann" });
  const { id: taskId } = await client.send("deploy");
  expect((await outline(client.stream("yes", { taskId }))).slice(-2)).toEqual([
    "chunk deploy: yes",
    "status COMPLETED",
  ]);
  expect(host.services.requests.count).toBe(0);
});

test.each([false, true])(
  "a terminal state that another kind of host stores wins (background: %s)",
  async (background) => {
    const entered = deferred();
    const run = (_text, { signal }) => entered.resolve(signal) ?? once(signal, "abort").then(() => "late");
    const host = await startRuns("hosted", "a2a", { run }, { leaseSeconds: 2 });
    const reply = host.send("go", { background });
    const signal = await entered.promise;
    const { id } = (await wireClient(host.url, host.headers).list({})).tasks[0];
    await (await storeOf(host))(async (store, context) => {
      const task = await store.load(id, context);
      await store.save({ ...task, status: { ...task.status, state: 5 } }, context);
    });
    await expect.poll(() => signal.reason?.code).toBe("canceled");
    expect([(await reply).state, (await host.get({ id })).state]).toEqual([
      background ? "working" : "canceled",
      "canceled",
    ]);
  },
);

test("a question that a host without logs has taken an answer to is that host's from then on", async () => {
  const host = await startRuns("hosted", "a2a", asker);
  const after = await host.send("deploy");
  const inStore = await storeOf(host);
  const setStatus = (status) =>
    inStore(async (store, context) => {
      const task = await store.load(after.id, context);
      await store.save({ ...task, status: Task.fromJSON({ status }).status }, context);
    });
  await setStatus({ state: "TASK_STATE_WORKING" });
  expect([await host.send("yes", { after }), await host.get(after)]).toMatchObject([
    { code: -32004 },
    { state: "working" },
  ]);
  const message = { messageId: "next", role: "ROLE_AGENT", parts: [{ text: "Production?" }] };
  await setStatus({ state: "TASK_STATE_INPUT_REQUIRED", message });
  expect((await host.get(after)).text).toBe("Production?");
  expect((await host.send("yes", { after })).text).toBe("deploy: yes");
});

test("a result that is too large for its item leaves a valid record that says so", async () => {
  const host = await startRuns("hosted", "a2a", {
    run: async (text, { history }) => (text === "big" ? "x".repeat(800_000) : (await history()).at(-1).content.length),
  });
  const big = await host.send("big");
  const stored = await (await storeOf(host))((store, context) => store.load(big.id, context));
  expect(Task.toJSON(stored).status).toMatchObject({
    state: "TASK_STATE_COMPLETED",
    message: { parts: [{ text: expect.stringContaining("too large") }] },
  });
  const { tasks } = await wireClient(host.url, host.headers).list({ includeArtifacts: true });
  expect([tasks[0].artifacts[0].parts[0].text.length, tasks[0].metadata]).toEqual([800_000, big.body.metadata]);
  expect((await host.send("how long", { after: big })).text).toBe("800000");
});

test("history() tells the agent from a caller whose answers name their question", async () => {
  const host = await startRuns("local", "a2a", {
    run: async (_text, { ask, history }) => [await ask("One?"), await ask("Two?")] && (await history()),
  });
  const { id: taskId, body } = await host.send("go");
  const metadata = { questionId: body.status.message.metadata.questionId };
  const message = { messageId: "m", role: "ROLE_USER", parts: [{ text: "a" }], taskId, metadata };
  const after = await host.call("SendMessage", { message });
  const said = JSON.parse((await host.send("b", { after })).text);
  expect(said.map(({ role }) => role)).toEqual(["user", "assistant", "user", "assistant"]);
});

test("history() does not read the files of earlier tasks", async () => {
  async function run(text, { history, emit }) {
    if (text === "show") return (await history({ limit: 20 })).map(({ content }) => content);
    emit({ type: "file", name: "a.png", mediaType: "image/png", bytes: Buffer.alloc(1_000_000) });
    return "Here it is.";
  }
  const host = await startRuns("hosted", "a2a", { run });
  async function show(length) {
    const after = { conversation: `of ${length}` };
    for (let turn = 0; turn < length; turn++) await host.send("draw", { after });
    host.services.requests.clear();
    return [JSON.parse((await host.send("show", { after })).text), host.services.requests.count];
  }
  await show(0);
  const [[, base], [said, requests]] = [await show(0), await show(2)];
  expect(said).toEqual(["draw", "Here it is.", "draw", "Here it is."]);
  expect(requests).toBeLessThanOrEqual(base + 2);
});

test("a page of large tasks ends early, and the next goes on from there", async () => {
  const host = await startRuns("local", "a2a", { run: () => "x".repeat(800_000) }, { limits: { bufferedBytes: 2e6 } });
  const ids = [];
  for (let count = 0; count < 3; count++) ids.unshift((await host.send("go")).id);
  const client = wireClient(host.url, host.headers);
  const first = await client.list({ includeArtifacts: true });
  const second = await client.list({ includeArtifacts: true, pageToken: first.nextPageToken });
  expect([first, second].map(({ tasks }) => tasks.map(({ id }) => id))).toEqual([ids.slice(0, 2), ids.slice(2)]);
});

test("a subscriber of a paused task follows its answer in another process", async () => {
  async function* run(_text, { ask }) {
    yield "before";
    yield await ask("Sure?");
  }
  const host = await startRuns("hosted", "a2a", { run });
  const after = await host.send("go");
  const events = wireClient((await host.again()).url, host.headers).subscribe(after.id);
  expect((await events.next()).value.task.status.state).toBe("TASK_STATE_INPUT_REQUIRED");
  await host.send("yes", { after });
  expect(await outline(events)).toEqual(["status WORKING", "chunk yes", "chunk ", "status COMPLETED"]);
});

test.each(["a2a", "responses", "conversation"])(
  "on %s a turn with history({ limit: 20 }) costs the same at any length",
  async (way) => {
    async function run(text, { history }) {
      if (text === "fail") throw new Error("no");
      return text === "show" ? (await history({ limit: 20 })).map(({ content }) => content) : `re ${text}`;
    }
    const host = await startRuns("hosted", way, { run });
    const { requests } = host.services;
    await host.send("show");
    let after;
    for (let turn = 0; turn < 40; turn++) {
      after = await host.send(`turn ${turn}`, { after });
      await host.send("elsewhere");
    }
    after = await host.send("fail", { after });
    const other = await host.again();
    requests.clear();
    const said = JSON.parse((await other.send("show", { after })).text);
    expect([said.length, said[0], said.at(-1)]).toEqual([20, "turn 30", "re turn 39"]);
    expect(requests.count).toBeLessThanOrEqual(24 + 1);
  },
);

test.each(PLACES)("%s: code that changes its input or an answer finds them as sent in the next turn", async (place) => {
  const queue = z.object({ jobs: z.any() });
  async function run(input, { ask }) {
    const first = input.jobs.shift();
    const second = (await ask("More?", { schema: queue })).jobs.shift();
    await ask("Sure?");
    return `${first} ${second}`;
  }
  const host = await startRuns(place, "a2a", { input: queue, run });
  const send = (part, taskId) =>
    host.call("SendMessage", { message: { messageId: crypto.randomUUID(), role: "ROLE_USER", parts: [part], taskId } });
  const { id } = await send({ data: { jobs: ["a", "b", "c"] } });
  await send({ data: { jobs: ["x", "y"] } }, id);
  const { text, body } = await send({ text: "yes" }, id);
  expect([text, body.history[0].parts]).toEqual(["a x", [{ data: { jobs: ["a", "b", "c"] } }]]);
});
