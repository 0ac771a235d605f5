import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { deferred } from "../support/deferred.js";
import { inline, startProgram } from "../support/process.js";
import { startServices } from "../support/services.js";
import { callers, startAgent, WAYS_TO_CONVERSE } from "./callers.js";

const approver = (onAnswer = () => {}) => ({
  async run(text, context) {
    if (!context.resumed) return text.startsWith("deploy") ? context.needsInput(`${text}?`) : `new: ${text}`;
    return (await onAnswer(context)) ?? `${text}: ${context.resumed.answer}`;
  },
});
const newStateRoot = () =>
  vi.stubEnv("AGENTSERVER_STATE_ROOT", mkdtempSync(join(process.env.AGENTSERVER_STATE_ROOT, "s")));

const PROGRAM = inline(`
  import { defineAgent, needsInput, serve } from "foundry-agent-host";
  import { z } from "zod";
  await serve(defineAgent({
    name: "booker",
    description: "Books a day.",
    input: z.object({ day: z.string().transform((day) => new Date(day)), seats: z.string().transform(BigInt) }),
    fileTypes: ["text/csv"],
    run: ({ day, seats }, { resumed, files }) => resumed
      ? [day.getUTCFullYear(), String(seats + 1n), resumed, Buffer.from(files[0].bytes).toString()]
      : needsInput("Sure?"),
  }));`);

test("on every protocol, a pause outlives a killed process, with its file and with input that parses to no JSON", async () => {
  const first = await startProgram(PROGRAM);
  const file = { name: "a.csv", type: "text/csv", content: "a,b" };
  const pauses = [];
  for (const [, call] of WAYS_TO_CONVERSE)
    pauses.push(await call(first.url, '{"day":"2026-05-01","seats":"2"}', { file }));
  first.child.kill("SIGKILL");
  const { url } = await startProgram(PROGRAM);
  for (const [index, [, call]] of WAYS_TO_CONVERSE.entries()) {
    expect(pauses[index].outcome).toEqual({ question: "Sure?" });
    const { outcome } = await call(url, "{yes", { after: pauses[index] });
    expect(JSON.parse(outcome.text)).toEqual([2026, "3", { question: "Sure?", answer: "{yes" }, "a,b"]);
  }
});

describe.each(WAYS_TO_CONVERSE)("%s", (_name, call) => {
  test("an answer can pause again, and the turn after the last answer is an ordinary one", async () => {
    const { url } = await startAgent(approver((c) => (c.resumed.answer === "hm" ? c.needsInput("Well?") : undefined)));
    const replies = [];
    for (const text of ["deploy", "hm", "yes", "hello"]) replies.push(await call(url, text, { after: replies.at(-1) }));
    expect(replies.map(({ outcome }) => outcome)).toEqual([
      { question: "deploy?" },
      { question: "Well?" },
      { text: "deploy: yes" },
      { text: "new: hello" },
    ]);
  });

  const identities = {
    "locally, by user id": async () => (user) => ({ "x-agent-user-id": user }),
    "hosted, by both ids": async () => (await startServices()).as,
    async "hosted, by call id alone"() {
      const { callIdFor } = await startServices();
      return (user) => ({ "x-agent-foundry-call-id": callIdFor(user) });
    },
  };
  test.each(Object.keys(identities))("a pause belongs to its caller, known %s", async (how) => {
    const as = await identities[how]();
    const after = await call((await startAgent(approver())).url, "deploy", { headers: as("ann") });
    if (how.startsWith("hosted")) newStateRoot();
    const { url } = await startAgent(approver());
    const { outcome } = await call(url, "yes", { after, headers: as("bob") });
    expect(outcome.refusal ? "refused" : outcome.text).toMatch(/^(refused|new: yes)$/);
    expect((await call(url, "no", { after, headers: as("ann") })).outcome).toEqual({ text: "deploy: no" });
  });
});

test("a response's question cannot be answered twice", async () => {
  const { url } = await startAgent(approver());
  const after = await callers.responses(url, "deploy");
  await callers.responses(url, "no", { after });
  expect((await callers.responses(url, "yes", { after })).outcome.envelope.errorCode).toBe("ALREADY_ANSWERED");
});

describe("stored pauses", () => {
  const call = callers.invocations;

  test("a second question in one session does not replace the first", async () => {
    const [started, goOn] = [deferred(), deferred()];
    async function run(text, { resumed, needsInput }) {
      if (text === "slow") await (started.resolve() ?? goOn.promise);
      return resumed ? text : needsInput(`${text}?`);
    }
    const { url } = await startAgent({ run });
    const after = { conversationId: "shared" };
    const slow = call(url, "slow", { after });
    await started.promise;
    await call(url, "quick", { after });
    goOn.resolve();
    expect((await slow).outcome.envelope.errorCode).toBe("ALREADY_PAUSED");
    expect((await call(url, "yes", { after })).outcome).toEqual({ text: "quick" });
  });
});

describe("hosted Invocations and storage", () => {
  const call = callers.invocations;
  const own = { conversationId: "sandbox" };

  test("a call that cannot be an answer makes no request to storage", async () => {
    const services = await startServices();
    await call((await startAgent(approver())).url, "hello", { headers: services.as("ann") });
    newStateRoot();
    vi.stubEnv("FOUNDRY_AGENT_SESSION_ID", "sandbox");
    const { url } = await startAgent(approver());
    expect((await call(url, "hello", { headers: services.as("ann") })).outcome).toEqual({ text: "new: hello" });
    expect((await call(url, "anonymous", { after: own })).outcome).toEqual({ text: "new: anonymous" });
    expect(services.requests.count).toBe(0);
  });

  test("a caller without an identity cannot pause", async () => {
    await startServices();
    const { outcome, raw } = await call((await startAgent(approver())).url, "deploy");
    expect([raw.status, outcome.envelope.detail]).toEqual([403, expect.stringContaining("identity is unknown")]);
  });

  test("in a sandbox, an answer needs no query, also after a restart", async () => {
    const headers = (await startServices()).as("ann");
    newStateRoot();
    vi.stubEnv("FOUNDRY_AGENT_SESSION_ID", "sandbox");
    await call((await startAgent(approver())).url, "deploy", { headers });
    expect((await call((await startAgent(approver())).url, "yes", { headers })).outcome).toEqual({
      text: "deploy: yes",
    });
  });

  test("when storage is down, only a call that may be an answer fails", async () => {
    const services = await startServices();
    const options = { after: own, headers: services.as("ann") };
    newStateRoot();
    vi.stubEnv("FOUNDRY_AGENT_SESSION_ID", "sandbox");
    const { url } = await startAgent(approver());
    services.faults.inject({ status: 403 });
    expect((await call(url, "hello", options)).outcome).toEqual({ text: "new: hello" });
    await call(url, "deploy", options);
    services.faults.inject({ status: 403 });
    const { raw } = await call(url, "yes", options);
    expect([raw.status, raw.headers.get("x-platform-error-source")]).toEqual([500, "platform"]);
  });
});
