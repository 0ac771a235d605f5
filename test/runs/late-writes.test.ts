// Writes that arrive late, or whose replies do. The chaos run brings these about by chance, and here each is staged.
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { post } from "../agent/callers.ts";
import { caller, memoryStore, newId, outputText } from "../responses/setup.ts";
import { deferred } from "../support/deferred.ts";
import { isPage } from "../support/services.ts";
import { PROTOCOLS, settled, startRuns } from "./ways.ts";

const LEASE = 60;
const NO_RECORD_WRITES = {
  when: (request) => request.method !== "GET" && !isPage(request),
  times: Number.POSITIVE_INFINITY,
  status: 400,
};
const soon = (read) => expect.poll(read, { timeout: 8000 });

/** A durable agent of one step, in a session that has the task service. */
async function startDurable() {
  vi.stubEnv("FOUNDRY_AGENT_SESSION_ID", "session-1");
  const executions = [];
  const run = (text, { step }) => step("work", () => String(executions.push(text)));
  const host = await startRuns("hosted", "invocations", { durable: true, run }, { leaseSeconds: LEASE });
  // The host's first look at the session's records is over before anything goes wrong.
  await soon(() => host.services.tasks.requests.recent[0]?.status).toBe(200);
  return { host, executions, ...host.services };
}

test("a durable run whose first page is stored, though its write failed, is resumed with no request", async () => {
  const { host, executions, faults, clock, tasks } = await startDurable();
  await host.send("creates the store");
  faults.inject({ when: isPage, loseReply: true, after: () => faults.inject({ when: isPage, status: 400 }) });
  expect(await host.send("in doubt")).toMatchObject({ state: "failed" });
  clock.advance(LEASE + 1);
  await soon(() => executions).toContain("in doubt");
  await soon(() => tasks.list()).toEqual([]);
});

test("a durable run whose first page arrives after its sandbox has restarted is resumed with no request", async () => {
  const { host, executions, faults, clock, requests } = await startDurable();
  await host.send("creates the store");
  const [sent, arrives] = [deferred(), deferred()];
  const hold = () => {
    sent.resolve();
    return arrives.promise;
  };
  // The writer never hears of its page, as if it had died.
  const die = () => {
    clock.advance(LEASE + 1);
    return new Promise(() => {});
  };
  faults.inject({ when: isPage, before: hold, after: die });
  host.send("late").catch(() => {});
  await sent.promise;
  requests.clear();
  await host.again({ run: (text) => executions.push(`resumed ${text}`) });
  await soon(() => requests.recent.some(({ status }) => status === 404)).toBe(true);
  arrives.resolve();
  await soon(() => executions).toContain("resumed late");
});

test("a host that hears of its answer's page only after a takeover does not run the turn too", async () => {
  const [entered, mayEnd, stored, replied] = [deferred(), deferred(), deferred(), deferred()];
  let executions = 0;
  async function run(_, { ask, step }) {
    await ask("Go on?");
    return step("work", async () => {
      executions++;
      entered.resolve();
      await mayEnd.promise;
      return "done";
    });
  }
  const slow = await startRuns("hosted", "invocations", { durable: true, run }, { leaseSeconds: LEASE });
  const { faults, clock } = slow.services;
  const question = await slow.send("start");
  const holdReply = () => {
    stored.resolve();
    return replied.promise;
  };
  faults.inject({ when: isPage, after: holdReply });
  const answering = slow.send("yes", { after: question, background: true });
  await stored.promise;
  clock.advance(LEASE + 1);
  await (await slow.again()).get(question);
  await entered.promise;
  await slow.get(question);
  replied.resolve();
  await answering;
  mayEnd.resolve();
  expect(await settled(slow, question)).toMatchObject({ state: "completed", text: "done" });
  expect(executions).toBe(1);
});

test("a response that is deleted while another host stores its end stays deleted", async () => {
  const values = new Map();
  const [sent, arrives] = [deferred(), deferred()];
  let ends = 0;
  const store = {
    get: async (key) => values.get(key),
    delete: async (key) => values.delete(key),
    async create(key, value) {
      if (JSON.parse(value)?.status === "completed" && ++ends === 1) {
        sent.resolve();
        await arrives.promise;
      }
      return !values.has(key) && Boolean(values.set(key, value));
    },
  };
  const first = await startRuns("local", "responses", { run: () => "secret" }, { responses: { store } });
  const second = await first.again();
  const reply = await first.send("go", { background: true });
  await sent.promise;
  expect((await second.delete(reply)).status).toBe(200);
  arrives.resolve();
  await soon(() => first.records).toHaveLength(1);
  expect((await second.get(reply)).response.status).toBe(404);
  expect([...values.values()].join()).not.toContain("secret");
});

test("a background answer that is refused has failed on every host by the time its caller has the id", async () => {
  const first = await startRuns("hosted", "responses", { run: (_, { ask }) => ask("Which?") });
  const question = await first.send("go");
  await first.send("this", { after: question });
  const isEnd = ({ method, path }) => method === "POST" && path.startsWith("responses/");
  first.services.faults.inject({ when: isPage, times: Number.POSITIVE_INFINITY, delayMs: 200 });
  first.services.faults.inject({ when: isEnd, delayMs: 200 });
  const second = await first.again();
  const late = await first.send("that", { after: question, background: true });
  expect(await second.get(late)).toMatchObject({ state: "failed", code: "ALREADY_ANSWERED" });
});

test("a stream that has said that storage failed ends so, though the end is stored after all", async () => {
  const values = new Map();
  const arrives = deferred();
  const store = {
    get: async (key) => values.get(key),
    delete: async (key) => values.delete(key),
    async create(key, value) {
      const { status, entries } = JSON.parse(value);
      if (status === "completed") await arrives.promise;
      if (!entries) return !values.has(key) && Boolean(values.set(key, value));
      arrives.resolve();
      throw new Error("The store is down.");
    },
  };
  const options = { responses: { store }, limits: { writeRetrySeconds: 0.2 } };
  const { url } = await startRuns("local", "responses", { run: () => "done" }, options);
  const reply = await fetch(`${url}/responses`, { method: "POST", body: '{"input":"go","stream":true}' });
  const events = (await reply.text()).match(/(?<=^data: ).*/gm).map((data) => JSON.parse(data));
  const { status, error, output } = events.at(-1).response;
  expect([status, error?.code]).toEqual(["failed", "STORAGE_UNAVAILABLE"]);
  expect(output[0].content[0].text).toBe(events.map(({ delta }) => delta).join(""));
});

test("a response whose answer is stored, though its write failed, stays, and its durable run goes on", async () => {
  const agent = { durable: true, run: (_, { ask }) => ask("Which?") };
  const host = await startRuns("hosted", "responses", agent, { leaseSeconds: LEASE });
  const { faults, clock } = host.services;
  const after = await host.send("go");
  faults.inject({ when: isPage, loseReply: true, after: () => faults.inject({ when: isPage, status: 400 }) });
  expect(await host.send("this one", { after })).toMatchObject({ state: "failed" });
  clock.advance(LEASE + 1);
  const retry = await host.send("this one", { after });
  expect([retry, await host.get(retry)]).toMatchObject(Array(2).fill({ state: "completed", text: "this one" }));
});

test.each(PROTOCOLS)("%s: a host shows no run as running whose end another host has shown", async (protocol) => {
  const [mayEnd, stored] = [deferred(), deferred()];
  const host = await startRuns("hosted", protocol, { run: () => mayEnd.promise });
  const other = await host.again();
  const reply = await host.send("go", { background: true });
  const { faults } = host.services;
  function replyLate() {
    // Or the other host would bring the stored response or task up to date.
    faults.inject({ when: ({ method }) => method !== "GET", status: 400 });
    return stored.resolve() ?? sleep(2200);
  }
  faults.inject({ when: isPage, after: replyLate });
  mayEnd.resolve("done");
  await stored.promise;
  expect([await other.get(reply), await host.get(reply)]).toMatchObject(Array(2).fill({ state: "completed" }));
});

test.each(PROTOCOLS)("%s: a cancel that cannot be stored is an error, and no outcome", async (protocol) => {
  const run = (_, { signal }) => once(signal, "abort");
  const host = await startRuns("hosted", protocol, { run }, { leaseSeconds: 1 });
  const reply = await host.send("go", { background: true });
  host.services.faults.inject({ when: isPage, times: Number.POSITIVE_INFINITY, status: 503 });
  const { response, body } = await host.cancel(reply);
  expect([response.status, body.status]).toEqual([503, undefined]);
});

test.each(PROTOCOLS)("%s: the worker's host shows at once a cancel that another host has taken", async (protocol) => {
  const host = await startRuns("hosted", protocol, { run: (_, { signal }) => once(signal, "abort") });
  const other = await host.again();
  for (const reachesRecord of [true, false]) {
    const reply = await host.send("go", { background: true });
    if (!reachesRecord) host.services.faults.inject(NO_RECORD_WRITES);
    expect([await other.cancel(reply), await host.get(reply)]).toMatchObject(Array(2).fill({ state: "canceled" }));
  }
});

test.each(PROTOCOLS)("%s: a cancel after a page whose reply is late shows at once too", async (protocol) => {
  const [mayStep, stored, replied] = [deferred(), deferred(), deferred()];
  const run = (_, { step, signal }) => step("work", () => mayStep.promise).then(() => once(signal, "abort"));
  const host = await startRuns("hosted", protocol, { run });
  const other = await host.again();
  const reply = await host.send("go", { background: true });
  const { faults, requests } = host.services;
  requests.clear();
  await host.get(reply);
  const nextPage = requests.recent.at(-1).path;
  faults.inject({ when: isPage, after: () => stored.resolve() ?? replied.promise });
  mayStep.resolve();
  await stored.promise;
  faults.inject(NO_RECORD_WRITES);
  expect(await other.cancel(reply)).toMatchObject({ state: "canceled" });
  // The reply arrives while the worker's host looks for that page.
  faults.inject({ when: ({ path }) => path === nextPage, before: () => replied.resolve() ?? sleep(100) });
  expect(await host.get(reply)).toMatchObject({ state: "canceled" });
});

test("a copy of an answer whose end cannot be stored gets an error, and no failed task", async () => {
  const [entered, mayEnd, sent] = [deferred(), deferred(), deferred()];
  const run = (_, { ask }) => ask("Which?").then(() => entered.resolve() ?? mayEnd.promise);
  const host = await startRuns("hosted", "a2a", { run });
  const answer = { after: await host.send("go"), key: "answer", background: true };
  await host.send("this", answer);
  await entered.promise;
  host.services.faults.inject({ when: isPage, before: () => sent.resolve() ?? sleep(1000), status: 400 });
  mayEnd.resolve("done");
  await sent.promise;
  expect(await host.send("this", answer)).toMatchObject({ code: -32603 });
});

test("a background answer whose refusal cannot be stored gets an error, and no id that seems to run", async () => {
  const first = await startRuns("hosted", "responses", { run: (_, { ask }) => ask("Which?") });
  const after = await first.send("go");
  const second = await first.again();
  const { faults } = first.services;
  const isEnd = ({ method, path }) => method === "POST" && path.startsWith("responses/");
  async function loseRace() {
    await second.send("this", { after });
    faults.inject({ when: isEnd, times: Number.POSITIVE_INFINITY, status: 503 });
  }
  faults.inject({ when: isPage, before: loseRace });
  expect((await first.send("that", { after, background: true })).response.status).toBe(503);
});

test("a cancel that meets a start which then loses its address cancels the run that has won it", async () => {
  const run = (text, { signal }) => (text === "wait" ? once(signal, "abort") : "done");
  const slow = await startRuns("hosted", "a2a", { durable: true, run }, { leaseSeconds: LEASE });
  await slow.send("creates the stores");
  const [sent, arrives] = [deferred(), deferred()];
  const runs = Buffer.from("agent-host/runs").toString("base64url");
  const hold = () => {
    sent.resolve();
    return arrives.promise;
  };
  slow.services.faults.inject({ when: (request) => isPage(request) && request.path.includes(runs), before: hold });
  const losing = slow.send("wait", { key: "k", background: true });
  await sent.promise;
  const task = await (await slow.again()).send("wait", { key: "k", background: true });
  const canceling = slow.cancel(task);
  await sleep(200);
  arrives.resolve();
  await losing;
  expect(await canceling).toMatchObject({ state: "canceled" });
});

test("a response's end that is written after its delete does not bring it back", async () => {
  const store = memoryStore();
  const run = async (_, { history }) => `${(await history()).length} earlier`;
  const host = await startRuns("local", "responses", { run }, { responses: { store } });
  const { post, get, call } = caller(host.url, () => host.headers);
  const { id } = (await post({ input: "go", conversation: "c" })).body;
  const before = [...store.values].filter(([, value]) => value.includes("go"));
  await call("DELETE", `/${id}`);
  await store.create(...before.at(-1));
  expect(outputText((await post({ input: "again", conversation: "c" })).body)).toBe("0 earlier");
  expect((await get(id)).status).toBe(404);

  // As after a delete that has failed halfway.
  for (const [key, value] of before) store.values.set(key, value);
  expect([(await get(id)).status, (await get(id)).status]).toEqual([404, 404]);
  expect(before.filter(([key, value]) => store.values.get(key) === value)).toEqual([]);
});

// An answer writes its record twice: at its start, and once its end is in the log.
test.each([
  ["responses", ({ method, path }) => method === "POST" && path.startsWith("responses")],
  ["a2a", ({ method, path }) => method === "PUT" && path.includes(btoa("a2a/tasks"))],
])("on %s an outcome in the log stands, though its record is deleted next", async (way, writesRecord) => {
  const host = await startRuns("hosted", way, { run: (_, { ask }) => ask("Sure?") });
  const { faults, request } = host.services;
  const after = await host.send("go");
  const paths = [];
  faults.inject({
    when: (sent) => writesRecord(sent) && paths.push(sent.path) === 2,
    before: () => request("DELETE", paths[1], { headers: host.headers }),
  });
  expect(await host.send("yes", { after })).toMatchObject({ state: "completed", text: "yes" });
  expect(faults.hits).toBe(1);
});

test.each(PROTOCOLS)("%s: a read neither writes nor waits while a step's page is unconfirmed", async (protocol) => {
  const [mayStep, stored, replied] = [deferred(), deferred(), deferred()];
  const host = await startRuns("hosted", protocol, { run: (_, { step }) => step("work", () => mayStep.promise) });
  const reply = await host.send("go", { background: true });
  const { faults, requests } = host.services;
  requests.clear();
  faults.inject({ when: isPage, after: () => stored.resolve() ?? replied.promise });
  mayStep.resolve("done");
  await stored.promise;
  expect(await host.get(reply)).toMatchObject({ state: "working" });
  replied.resolve();
  expect(await settled(host, reply)).toMatchObject({ state: "completed", text: "done" });
  expect(requests.recent.filter(isPage)).toHaveLength(2);
});

test.each(PROTOCOLS)("%s: a retry on the worker's host gets a cancel that another host has taken", async (protocol) => {
  const host = await startRuns("hosted", protocol, { durable: true, run: (_, { signal }) => once(signal, "abort") });
  const sent = { background: true, key: "k" };
  const reply = await host.send("go", sent);
  expect(await (await host.again()).cancel(reply)).toMatchObject({ state: "canceled" });
  // Invocations takes any background request with a 202, so there the retry waits.
  const retry = await host.send("go", { ...sent, background: protocol !== "invocations" });
  expect([retry.id, retry.code ?? retry.state]).toEqual([reply.id, expect.stringMatching(/^canceled$/i)]);
});

test.each([
  ["failed", false, false],
  ["failed", false, true],
  ["completed elsewhere", true, false],
  ["completed elsewhere", true, true],
])(
  "a late worker does not call canceled a response that was %s and deleted (%s, stream: %s)",
  async (_, durable, stream) => {
    const [entered, mayEnd] = [deferred(), deferred()];
    const run = () => entered.resolve() ?? mayEnd.promise;
    const host = await startRuns("hosted", "responses", { durable, run }, { leaseSeconds: LEASE });
    const other = await host.again({ run: () => "done" });
    const id = newId();
    const headers = { ...host.headers, "x-agent-response-id": id, "x-client-idempotency-key": "k" };
    const sending = post(`${host.url}/responses`, { input: "go", stream }, { headers });
    await entered.promise;
    host.services.clock.advance(LEASE + 1);
    expect(await settled(other, { id })).toMatchObject({ state: durable ? "completed" : "failed" });
    await other.delete({ id });
    mayEnd.resolve("late");
    const said = await (await sending).text();
    expect(said).toContain("The run was deleted.");
    expect(said).not.toMatch(/"status":"(cancelled|failed)"/);
  },
);

test("a copy that waits for the first one's question when its host stops ends as it is stored", async () => {
  const [entered, mayAsk, claimed, arrives] = [deferred(), deferred(), deferred(), deferred()];
  const run = async (_, { ask }) => (entered.resolve() ?? mayAsk.promise).then(() => ask("Which?"));
  const stopping = await startRuns("hosted", "conversation", { run }, { limits: { shutdownSeconds: 5 } });
  const other = await stopping.again({ run: (_, { ask }) => ask("Which?") });
  const { faults } = other.services;
  const [id, after] = [newId(), { conversation: "chat" }];
  const copy = stopping.send("go", { after, headers: { "x-agent-response-id": id } });
  await entered.promise;
  const pauses = Buffer.from("agent-host/pauses").toString("base64url");
  const isClaim = (sent) => isPage(sent) && sent.path.includes(pauses);
  const holdQuestion = () => faults.inject({ when: isPage, before: () => claimed.resolve() ?? arrives.promise });
  faults.inject({ when: isClaim, after: holdQuestion });
  const first = other.send("go", { after });
  await claimed.promise;
  const closing = stopping.host.close();
  mayAsk.resolve();
  const told = await copy;
  arrives.resolve();
  await Promise.all([first, closing]);
  const stopped = { state: "failed", text: expect.stringContaining("shutting down") };
  expect([told, await other.get({ id })]).toMatchObject([stopped, stopped]);
});
