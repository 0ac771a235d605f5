// The life of a run, in one table for every protocol, on files and on the emulated services.
import { once } from "node:events";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { deferred } from "../support/deferred.ts";
import { ALL_WAYS, CHATS, PLACES, PROTOCOLS, settled, startRuns } from "./ways.ts";

const each = (ways) => describe.each(PLACES.flatMap((place) => ways.map((way) => [way, place])));
const paused = (text) => ({ state: "paused", text: expect.stringContaining(text) });
const completed = (text) => ({ state: "completed", text });
const failed = (code) => ({ state: "failed", code });

/** Asks twice. `at(place, context)` is awaited at the start, after each answer and before the end. */
function deployer(at = () => {}) {
  const deployed = [];
  async function run(service, context) {
    const { ask, step } = context;
    if (service === "hello" || service === "yes") return `new: ${service}`;
    await step("start", () => at("start", context));
    for (const stage of ["Staging", "Production"]) {
      if ((await ask(`${stage}?`)) !== "yes") return `stopped before ${stage}`;
      await step(stage, async () => {
        await at(stage, context);
        deployed.push(stage);
      });
    }
    return `deployed ${service}`;
  }
  return { agent: { run }, deployed };
}

/** Holds the agent at one place until `release()`. */
function gate(place) {
  const [entered, released] = [deferred(), deferred()];
  function at(now, context) {
    if (now !== place) return undefined;
    entered.resolve(context);
    return Promise.race([released.promise, once(context.signal, "abort")]);
  }
  return { at, entered: entered.promise, release: released.resolve };
}

each(ALL_WAYS)("%s, %s", (way, place) => {
  test("a repeated yes does not approve the next thing, in any process", async () => {
    const { agent, deployed } = deployer();
    const host = await startRuns(place, way, agent);
    const first = await host.send("api");
    const second = await host.send("yes", { after: first, key: "k1" });
    const retry = await (await host.again()).send("yes", { after: first, key: "k1" });
    expect([second, retry]).toMatchObject([paused("Production?"), { ...paused("Production?"), id: second.id }]);
    expect(deployed).toEqual(["Staging"]);
    expect(await host.send("yes", { after: second, key: "k2" })).toMatchObject(completed("deployed api"));
    expect(await host.send("yes", { after: second, key: "k2" })).toMatchObject(completed("deployed api"));
    expect(deployed).toEqual(["Staging", "Production"]);
    expect(host.records.map(({ outcome }) => outcome)).toEqual(["paused", "paused", "completed"]);
  });

  test("while an answer runs, its copies join it and another answer is refused", async () => {
    const held = gate("Staging");
    const { agent, deployed } = deployer(held.at);
    const host = await startRuns(place, way, agent);
    const other = await host.again();
    const after = await host.send("api");
    const answers = [host, other, host, other].map((each) =>
      each.send("yes", { after, key: way === "a2a" ? "m" : undefined }),
    );
    await held.entered;
    expect(await other.send("no", { after })).toMatchObject(failed("ALREADY_ANSWERED"));
    held.release();
    for (const answer of await Promise.all(answers)) expect(answer).toMatchObject(paused("Production?"));
    expect(deployed).toEqual(["Staging"]);
  });

  test("of a yes and a no at once, one counts", async () => {
    const held = gate("none");
    const run = async (_text, { ask, step }) => {
      const answer = await ask("Sure?");
      return step("act", () => held.at("none", { signal: AbortSignal.timeout(5000) }).then(() => answer));
    };
    const host = await startRuns(place, way, { run });
    const other = await host.again();
    const after = await host.send("go");
    const answers = [host.send("yes", { after }), other.send("no", { after })];
    expect(await Promise.race(answers)).toMatchObject(failed("ALREADY_ANSWERED"));
    held.release();
    expect((await Promise.all(answers)).map(({ state }) => state).sort()).toEqual(["completed", "failed"]);
  });

  test.each([
    ["throws", { run: () => Promise.reject(new Error("down")) }, "INTERNAL_ERROR"],
    ["rejects the stored input", { input: z.number() }, "VALIDATION_ERROR"],
  ])("when a resumed run %s, it is over and the next message is new input", async (_name, changes, code) => {
    const host = await startRuns(place, way, deployer().agent);
    const after = await host.send("api");
    const failure = await (await host.again(changes)).send("yes", { after });
    expect(failure).toMatchObject(failed(code));
    expect(await host.send("hello", { after: failure })).toMatchObject(completed("new: hello"));
  });

  test("cancel closes a question", async () => {
    const host = await startRuns(place, way, deployer().agent);
    const after = await host.send("api");
    expect((await (await host.again()).cancel(after)).state).toBe("canceled");
    expect((await host.get(after)).state).toBe("canceled");
    expect(await host.send("yes", { after })).toMatchObject(
      CHATS.includes(way) ? completed("new: yes") : failed("ALREADY_ANSWERED"),
    );
  });

  test("an answer goes on when its caller leaves", async () => {
    const held = gate("Staging");
    const { agent, deployed } = deployer(held.at);
    const host = await startRuns(place, way, agent);
    const after = await host.send("api");
    const leaving = new AbortController();
    const left = host.send("yes", { after, key: "k", signal: leaving.signal }).catch(() => {});
    const { signal } = await held.entered;
    leaving.abort();
    await left;
    await expect.poll(() => host.logs.some(({ status }) => status === 499)).toBe(true);
    held.release();
    expect(await host.send("yes", { after, key: "k" })).toMatchObject(paused("Production?"));
    expect([deployed, signal.reason?.code]).toEqual([["Staging"], "abandoned"]);
  });

  test("another caller can neither read, answer nor cancel a run, and a key is each caller's own", async () => {
    const host = await startRuns(place, way, { ...deployer().agent, durable: true });
    const bob = host.as("bob");
    const after = await host.send("api", { key: "same" });
    for (const reply of [await bob.get(after), await bob.cancel(after), await bob.send("yes", { after })]) {
      expect(["failed", "new: yes"]).toContain(reply.text === "new: yes" ? reply.text : reply.state);
    }
    const own = await bob.send("api", { key: "same", after: { conversation: "bobs" } });
    expect(await bob.send("no", { after: own })).toMatchObject(completed("stopped before Staging"));
    expect(await host.send("yes", { after })).toMatchObject(paused("Production?"));
  });
});

test("on Invocations a repeated invocation id is a retry, however late, and a JSON string takes the prefix too", async () => {
  const { agent, deployed } = deployer();
  const host = await startRuns("local", "session", agent);
  const after = { conversation: "chat" };
  const say = (text, id) =>
    host.send(JSON.stringify(text), {
      after,
      headers: { "x-agent-invocation-id": id, "content-type": "application/json" },
    });
  const texts = [];
  for (const [text, id] of [
    ["api", "a"],
    ["yes", "b"],
    ["api", "a"],
    ["yes", "b"],
    ["again: yes", "c"],
    ["hello", "d"],
    ["yes", "b"],
  ]) {
    texts.push((await say(text, id)).text);
  }
  expect(texts).toEqual([
    "Staging?",
    "Production?",
    "Staging?",
    "Production?",
    "deployed api",
    "new: hello",
    "Production?",
  ]);
  expect(deployed).toEqual(["Staging", "Production"]);
});

each(CHATS)("a chat client on %s, %s", (way, place) => {
  test("a copy of the message that led to a question is not its answer, unless it says again", async () => {
    const { agent, deployed } = deployer();
    const host = await startRuns(place, way, agent);
    const after = await host.send("api");
    const say = (text) => host.send(text, { after });
    expect((await say("api")).text).toMatch(/^Staging\?\n\n.*again:/);
    expect((await say("yes")).text).toBe("Production?");
    expect((await say("yes")).text).toMatch(/^Production\?\n\n.*again:/);
    expect(deployed).toEqual(["Staging"]);
    expect([await say("Again: yes"), await say("Again: yes")]).toMatchObject([
      completed("deployed api"),
      completed("deployed api"),
    ]);
    expect([await say("hello"), await say("yes")]).toMatchObject([completed("new: hello"), completed("new: yes")]);
    expect(deployed).toEqual(["Staging", "Production"]);
  });

  test.each([
    ["another's question is refused", "web", failed("ALREADY_PAUSED")],
    ["a copy gets the first one's question", "api", paused("Staging?")],
  ])("of two turns that overlap, %s", async (_name, second, expected) => {
    const held = gate("start");
    let calls = 0;
    const { agent } = deployer((...at) => (at[0] === "start" && ++calls === 1 ? held.at(...at) : undefined));
    const host = await startRuns(place, way, agent);
    const after = { conversation: "shared" };
    const slow = host.send(second, { after });
    await held.entered;
    expect(await (await host.again()).send("api", { after })).toMatchObject(paused("Staging?"));
    held.release();
    expect(await slow).toMatchObject(expected);
    await host.send("yes", { after });
    expect(await host.send("again: yes", { after })).toMatchObject(completed("deployed api"));
  });

  test("canceling the copy of a message closes the question that it shows", async () => {
    const held = gate("start");
    let calls = 0;
    const { agent, deployed } = deployer((...at) => (++calls === 1 ? held.at(...at) : undefined));
    const host = await startRuns(place, way, agent);
    const after = { conversation: "shared" };
    const copy = host.send("api", { after });
    await held.entered;
    const first = await host.send("api", { after });
    held.release();
    expect([(await host.cancel(await copy)).state, (await host.get(first)).state]).toEqual(["canceled", "canceled"]);
    expect([(await host.send("yes", { after })).text, deployed]).toEqual(["new: yes", []]);
  });
});

each(PROTOCOLS)("%s, %s", (way, place) => {
  test("a run's answers cannot outgrow the memory limit, and a short one still gets through", async () => {
    const run = (_text, { ask }) => ask("Which?", { schema: z.enum(["a", "b"]) });
    const host = await startRuns(place, way, { run }, { limits: { bufferedBytes: 500_000 } });
    const after = await host.send("go");
    const replies = [];
    for (const letter of "uvwxyz") replies.push(await host.send(letter.repeat(100_000), { after }));
    expect([replies[0], replies.at(-1)]).toMatchObject([paused("Which?"), failed("ANSWERS_TOO_LARGE")]);
    expect(await host.send("b", { after })).toMatchObject(completed("b"));
  });

  test("a first message that is sent twice runs once, also while it is still running", async () => {
    const held = gate("start");
    const started = vi.fn(held.at);
    const host = await startRuns(place, way, { ...deployer(started).agent, durable: way === "a2a" });
    const other = await host.again();
    const replies = [host, other, host].map((each) => each.send("api", { key: "k" }));
    await held.entered;
    held.release();
    const all = [...(await Promise.all(replies)), await other.send("api", { key: "k" })];
    for (const reply of all) expect(reply).toMatchObject({ state: "paused", text: "Staging?", id: all[0].id });
    expect(started).toHaveBeenCalledOnce();
    const reused = await host.send("hello", { key: "k" });
    if (way === "a2a") expect(reused).toMatchObject(completed("new: hello"));
    else expect([reused.response.status, reused.code]).toEqual([409, "IDEMPOTENCY_CONFLICT"]);
  });

  test("another process reads a background run, and its cancel stops the work", async () => {
    const held = gate("start");
    const host = await startRuns(place, way, deployer(held.at).agent, { leaseSeconds: 2 });
    const other = await host.again();
    const started = await host.send("api", { background: true });
    const { signal } = await held.entered;
    const aborted = once(signal, "abort");
    expect([started.state, (await other.get(started)).state]).toEqual(["working", "working"]);
    expect((await other.cancel(started)).state).toBe("canceled");
    await aborted;
    expect([signal.reason.code, (await host.get(started)).state]).toEqual(["canceled", "canceled"]);
    await host.host.close();
    expect(host.records.map(({ outcome }) => outcome)).toEqual(["canceled"]);
  });

  test("a result can be far larger than an item, for its caller and for later readers", async () => {
    const rows = Array.from({ length: 30_000 }, (_, id) => ({ id, name: '😀 "é" '.repeat(5) }));
    const host = await startRuns(place, way, { run: () => ({ rows }) });
    const configuration = way === "a2a" ? { configuration: { acceptedOutputModes: ["application/json"] } } : {};
    const reply = await host.send("go", { key: "k", ...configuration });
    const read = await (await host.again()).get(reply);
    expect([reply.text === JSON.stringify({ rows }), read.text === reply.text]).toEqual([true, true]);
  });

  test("a large input can pause", async () => {
    const input = "x".repeat(2_500_000);
    const host = await startRuns(place, way, {
      run: async (text, { ask }) => `${await ask("Sure?")} ${text === input}`,
    });
    const after = await host.send(input);
    expect(await (await host.again()).send("yes", { after })).toMatchObject(completed("yes true"));
  });

  test("output up to the limit arrives, and an endless stream is stopped by it", async () => {
    async function* run(text) {
      for (let count = 0; count < 100 || text === "endless"; count++) yield "0123456789";
    }
    const host = await startRuns(place, way, { run }, { limits: { outputBytes: 1000 } });
    expect((await host.send("go")).text).toHaveLength(1000);
    const endless = await host.send("endless");
    expect([endless.code, endless.text]).toEqual(["OUTPUT_TOO_LARGE", expect.stringContaining("limits.outputBytes")]);
  });
});

describe.each(PROTOCOLS)("%s, when storage fails", (way) => {
  const isWrite = ({ method }) => method !== "GET";

  test("a worker that is cut off aborts itself, and its run is lost once, not entered again", async () => {
    const held = gate("Staging");
    const entered = vi.fn(held.at);
    const host = await startRuns("hosted", way, deployer(entered).agent, { leaseSeconds: 1 });
    const after = await host.send("api");
    const answered = await host.send("yes", { after, background: true });
    const { signal } = await held.entered;
    const mend = host.services.faults.inject({ when: isWrite, status: 503, times: Number.POSITIVE_INFINITY });
    await once(signal, "abort");
    expect(signal.reason.code).toBe("abandoned");
    await expect.poll(() => host.records.length).toBe(2);
    mend();
    host.services.clock.advance(3);
    const other = await host.again();
    expect(await other.send("no", { after })).toMatchObject(failed("ALREADY_ANSWERED"));
    expect(await settled(other, answered)).toMatchObject(failed("WORKER_LOST"));
    expect(entered.mock.calls.map(([place]) => place)).toEqual(["start", "Staging"]);
  });

  test("one 401 at the last write is tried again, and the audit record gives the stored outcome", async () => {
    const host = await startRuns("hosted", way, {
      run: () => host.services.faults.inject({ when: isWrite, status: 401 }) && "done",
    });
    const reply = await host.send("go", { key: "k" });
    expect([reply, await host.get(reply)]).toMatchObject([completed("done"), completed("done")]);
    expect([host.services.faults.hits, host.records.map(({ outcome }) => outcome)]).toEqual([1, ["completed"]]);
  });

  test("an outage gives 503 with Retry-After, and leaves the question open", async () => {
    const host = await startRuns("hosted", way, deployer().agent);
    const after = await host.send("api");
    const mend = host.services.faults.inject({ status: 503, retryAfterSeconds: 60, times: Number.POSITIVE_INFINITY });
    const { response, body } = await host.send("yes", { after });
    expect([response.status, response.headers.get("retry-after")]).toEqual([503, "1"]);
    expect(JSON.stringify(body)).not.toContain("agent failed");
    mend();
    expect(await host.send("yes", { after })).toMatchObject(paused("Production?"));
  });

  test("an outcome that cannot be stored is a 503, and is not audited as a success", async () => {
    const outage = { status: 503, retryAfterSeconds: 60, times: Number.POSITIVE_INFINITY };
    const run = (_text, { needsInput }) => host.services.faults.inject(outage) && needsInput("Sure?");
    const host = await startRuns("hosted", way, { run }, { limits: { writeRetrySeconds: 0.2 } });
    const { response } = await host.send("go");
    expect([response.status, response.headers.get("retry-after")]).toEqual([503, "1"]);
    expect(host.records).toMatchObject([{ outcome: "failed", errorCode: "STORAGE_UNAVAILABLE" }]);
  });

  test("a run has expired 30 days after its start, however late its last question", async () => {
    const { agent, deployed } = deployer();
    const host = await startRuns("hosted", way, agent);
    const first = await host.send("api");
    host.services.clock.advance(29 * 86_400);
    const after = await host.send("yes", { after: first });
    host.services.clock.advance(2 * 86_400);
    expect(await (await host.again()).send("yes", { after })).toMatchObject(failed("RUN_EXPIRED"));
    expect(deployed).toEqual(["Staging"]);
  });

  test("a plain call writes no log", async () => {
    const host = await startRuns("hosted", way, { run: (text, { step }) => step("echo", () => text) });
    await host.send("warm");
    host.services.requests.clear();
    expect(await host.send("hello")).toMatchObject(completed("hello"));
    expect(host.services.requests.count).toBe({ invocations: 0, responses: 2, a2a: 3 }[way]);
  });
});
