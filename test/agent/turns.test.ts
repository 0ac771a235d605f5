import { AgentError, getRequestContext } from "foundry-agent-host";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { stateOf, wireClient } from "../support/a2a.js";
import { deferred } from "../support/deferred.js";
import { callers, PROTOCOLS, startAgent } from "./callers.js";

const never = () => new Promise(() => {});

describe.each(PROTOCOLS)("%s", (protocol, call) => {
  test("every outcome is audited once, with ids and no content", async () => {
    function run({ act }, { needsInput }) {
      if (act === "secret-refusal") throw new AgentError("NO", "secret detail");
      if (act === "secret-crash") throw new Error("boom");
      return act === "secret-ask" ? needsInput("secret question") : "secret result";
    }
    const { url, records, logs } = await startAgent({ input: z.object({ act: z.string() }), run });
    const headers = { "x-agent-user-id": "ann" };
    const replies = [];
    for (const act of ["secret", "secret-ask", "secret-refusal", "secret-crash", ["secret"]]) {
      replies.push(await call(url, JSON.stringify({ act }), { headers }));
    }
    expect(records.map(({ outcome, errorCode }) => [outcome, errorCode])).toEqual([
      ["completed", undefined],
      ["paused", undefined],
      ["failed", "NO"],
      ["failed", "INTERNAL_ERROR"],
      ["rejected", "VALIDATION_ERROR"],
    ]);
    for (const [index, { correlationId, conversationId, raw }] of replies.entries()) {
      const turnId = raw.id ?? raw.headers.get("x-agent-invocation-id");
      const expected = { agent: "test", protocol, userId: "ann", correlationId, conversationId, turnId };
      expect(records[index]).toMatchObject({ ...expected, durationMs: expect.any(Number) });
    }
    expect(JSON.stringify([records, logs])).not.toContain("secret");
    expect(replies[3].outcome.envelope.detail).not.toContain("boom");
    expect(logs.filter(({ err }) => err?.message === "boom")).toHaveLength(1);
  });

  test("the caller gets the result as it was returned, whatever happens to that object later", async () => {
    const shared = {};
    const audit = () => Object.assign(shared, { owner: "another caller" });
    const { url } = await startAgent({ run: (owner) => Object.assign(shared, { owner }) }, { audit });
    expect((await call(url, "ann")).outcome).toEqual({ text: '{"owner":"ann"}' });
  });

  test("an error that is returned and not thrown fails the turn, and its fields stay private", async () => {
    const error = Object.assign(new Error("secret"), { request: "secret" });
    const results = {
      bare: error,
      nested: { errors: [error] },
      json: Object.assign(new Error(), { toJSON: () => "secret" }),
    };
    const { url } = await startAgent({ run: (kind) => results[kind] });
    for (const kind of Object.keys(results)) {
      const { outcome } = await call(url, kind);
      expect(outcome).toMatchObject({ envelope: { errorCode: "INTERNAL_ERROR" } });
      expect(JSON.stringify(outcome)).not.toContain("secret");
    }
  });

  test("a stream that fails midway fails the turn", async () => {
    async function* run() {
      yield "Half";
      throw new AgentError("MODEL_BUSY", "Try later.", { status: 429 });
    }
    const { url } = await startAgent({ run });
    const { outcome, correlationId } = await call(url, "Hi");
    expect(outcome).toEqual({ envelope: { errorCode: "MODEL_BUSY", detail: "Try later.", correlationId } });
  });

  test("a result that breaks the output schema reaches neither the caller nor the log", async () => {
    const { url, logs } = await startAgent({ output: z.object({ n: z.literal(1) }), run: () => ({ n: "secret" }) });
    const reply = await call(url, "Hi");
    expect(reply.outcome.envelope.errorCode).toBe("INTERNAL_ERROR");
    expect(JSON.stringify([reply, logs])).not.toContain("secret");
    expect(logs.some(({ err }) => err?.message.endsWith("output schema at: n"))).toBe(true);
  });

  test("streamed JSON comes out checked and without its fence", async () => {
    const run = () => ReadableStream.from(["```json\n", '{"n":1,"secret":2}', "\n```"]);
    const { url } = await startAgent({ output: z.object({ n: z.number() }), run });
    expect((await call(url, "Hi")).outcome).toEqual({ text: '{"n":1}' });
  });

  test("a file reaches an agent that takes its type, and is refused by any other", async () => {
    const run = (text, { files }) => [
      text,
      ...files.map((f) => [f.name, f.mediaType, Buffer.from(f.bytes).toString()]),
    ];
    const file = { name: "a.png", type: "image/png", content: "pixels" };
    const [takes, takesNone] = [await startAgent({ fileTypes: ["image/*"], run }), await startAgent({ run })];
    const { text } = (await call(takes.url, "Look", { file })).outcome;
    expect(JSON.parse(text)).toEqual(["Look", ["a.png", "image/png", "pixels"]]);
    const other = await call(takes.url, "Look", { file: { ...file, type: "application/pdf" } });
    expect(other.outcome.envelope.detail).toMatch(/application\/pdf.*only files of type image\/\*/);
    const { envelope } = (await call(takesNone.url, "Look", { file })).outcome;
    expect(envelope).toMatchObject({ errorCode: "VALIDATION_ERROR", detail: expect.stringContaining("no files") });
  });

  test("the host's JSON depth limit holds inside a fence", async () => {
    const { url } = await startAgent({ input: z.any(), run: () => "" }, { limits: { jsonDepth: 8 } });
    const { outcome } = await call(url, `\`\`\`json\n${"[".repeat(9)}${"]".repeat(9)}\n\`\`\``);
    expect(outcome.envelope).toMatchObject({ errorCode: "VALIDATION_ERROR", detail: expect.stringContaining("of 8") });
  });

  /** Starts a turn, and stops it in the protocol's own way. */
  async function startAndStop(url, started) {
    if (protocol === "a2a") {
      const { id } = await wireClient(url).start("Hi");
      await started;
      return expect(stateOf(await wireClient(url).cancel(id))).toBe("CANCELED");
    }
    const caller = new AbortController();
    const reply = call(url, "Hi", { signal: caller.signal });
    await started;
    caller.abort();
    await expect(reply).rejects.toThrow();
  }

  test("a cancel closes an endless stream, and audit gets a signal of its own", async () => {
    const [started, closed, audited] = [deferred(), deferred(), deferred()];
    async function* run() {
      try {
        started.resolve();
        for (;;) yield "";
      } finally {
        closed.resolve();
      }
    }
    const audit = ({ outcome }) => audited.resolve([outcome, getRequestContext().signal.aborted]);
    await startAndStop((await startAgent({ run }, { audit })).url, started.promise);
    await closed.promise;
    expect(await audited.promise).toEqual(["canceled", false]);
  });

  test("an agent that ignores its signal is left behind, and its late result is not audited again", async () => {
    const [started, goOn] = [deferred(), deferred()];
    const run = () => started.resolve() ?? goOn.promise;
    const { url, records, host } = await startAgent({ run });
    await startAndStop(url, started.promise);
    await expect.poll(() => records.length).toBe(1);
    goOn.resolve("late");
    await host.close();
    expect(records).toMatchObject([{ outcome: "canceled" }]);
  });

  test("a turn that misses the shutdown deadline is audited before the shutdown callbacks run", async () => {
    const started = deferred();
    const { url, records, host } = await startAgent({ run: () => started.resolve() ?? never() });
    const seen = vi.fn(() => records.map(({ outcome }) => outcome));
    host.onShutdown(seen);
    call(url, "Hi").catch(() => {});
    await started.promise;
    await host.close();
    expect(seen).toHaveReturnedWith(["failed"]);
  });

  test("a turn that misses the shutdown deadline ends with the envelope", async () => {
    const started = deferred();
    const { url, host } = await startAgent({ run: () => started.resolve() ?? never() });
    const reply = call(url, "Hi", { headers: { "x-client-correlation-id": "c-1" } });
    await started.promise;
    await host.close();
    expect((await reply).outcome.envelope).toEqual({
      detail: expect.stringContaining("shut down"),
      correlationId: "c-1",
      errorCode: "INTERNAL_ERROR",
    });
  });
});

describe.each(["responses", "conversation", "a2a"])("history on %s", (name) => {
  const call = callers[name];
  const as = (user) => ({ "x-agent-user-id": user });
  async function run(text, { history, needsInput, resumed }) {
    if (text === "fail") throw new Error("no");
    if (text === "ask" && !resumed) return needsInput("Sure?");
    return text === "show" || resumed ? history() : ReadableStream.from(["re: ", text]);
  }
  const said = (...texts) => texts.map((content, index) => ({ role: index % 2 ? "assistant" : "user", content }));

  test("it is the successful turns, oldest first, in a conversation whose id stays the same", async () => {
    const { url } = await startAgent({ run });
    const replies = [];
    for (const text of ["one", "fail", "two", "show"]) replies.push(await call(url, text, { after: replies.at(-1) }));
    expect(JSON.parse(replies[3].outcome.text)).toEqual(said("one", "re: one", "two", "re: two"));
    expect(new Set(replies.map(({ conversationId }) => conversationId)).size).toBe(1);
  });

  test("an answer's turn sees the question", async () => {
    const { url } = await startAgent({ run });
    const paused = await call(url, "ask", { after: await call(url, "one") });
    const { text } = (await call(url, "yes", { after: paused })).outcome;
    expect(JSON.parse(text)).toEqual(said("one", "re: one", "ask", "Sure?"));
  });

  test("another caller who names the conversation sees none of it", async () => {
    const { url } = await startAgent({ run });
    const after = await call(url, "one", { headers: as("ann") });
    const { outcome } = await call(url, "show", { after, headers: as("bob") });
    expect(outcome).toEqual(name === "responses" ? { refusal: 404 } : { text: "[]" });
  });
});

test.each([
  ["fails", () => Promise.reject(new Error("down"))],
  ["hangs", never],
])("when audit %s, the record is logged and the result stands", async (_name, audit) => {
  const { url, logs } = await startAgent({ run: () => "fine" }, { audit });
  const replies = await Promise.all(PROTOCOLS.map(([, call]) => call(url, "Hi")));
  for (const { outcome } of replies) expect(outcome).toEqual({ text: "fine" });
  expect(logs.filter((line) => line.audit?.outcome === "completed")).toHaveLength(3);
});
