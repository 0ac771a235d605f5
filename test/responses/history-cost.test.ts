import { textOf } from "foundry-agent-host/responses";
import { pino } from "pino";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { readConfig } from "../../src/host/config.ts";
import { createHost } from "../../src/index.ts";
import { history } from "../../src/protocols/responses/agent/history.ts";
import { responses } from "../../src/protocols/responses/responses.ts";
import { FoundryStorage } from "../../src/protocols/responses/stores/foundry.ts";
import { KeyedStorage } from "../../src/protocols/responses/stores/keyed.ts";
import { testCredential } from "../support/host.ts";
import { startServices } from "../support/services.ts";
import { caller, memoryStore, newId, outputText, PLACES, startAgent } from "./setup.ts";

const envelope = JSON.stringify({ detail: "No.", correlationId: "c", errorCode: "BUSY" });
const message = (role, text) => ({ type: "message", role, content: [{ type: "input_text", text }] });
const call = (call_id, name, output) => [
  { type: "function_call", call_id, name, arguments: { city: "Oslo" } },
  { type: "function_call_output", call_id, output },
];
const OUTPUTS = {
  failed: ["partial", { type: "failed", code: "x", message: "x" }],
  envelope: [envelope, { type: "failed", code: "BUSY", message: "No." }],
  unanswered: [],
  blank: [" "],
  tools: [...call("c1", "weather", '{"degrees":3}'), ...call("c2", "attach_file", [{ type: "input_file" }]), "Cold"],
};

/** `read` gives an agent's history as a fresh process would read it, and the storage requests that this took. */
async function start(place) {
  const store = place === "local" ? memoryStore() : undefined;
  const reads = store && vi.spyOn(store, "get");
  async function respond({ inputText, read }) {
    if (!read) return OUTPUTS[inputText] ?? inputText.toUpperCase();
    const storage = store ? new KeyedStorage(store, "") : new FoundryStorage(readConfig());
    return JSON.stringify(await history(await storage.thread(read.link), read.sentAlong ?? [], read));
  }
  const services = store ? undefined : await startServices();
  // From the source, like the stores, which find the caller in their host's request.
  const settings = { port: 0, hostname: "127.0.0.1", credential: testCredential, logger: pino({ enabled: false }) };
  const host = createHost({ ...settings, protocols: [responses({ respond, store })] });
  onTestFinished(() => host.close());
  const agent = caller((await host.listen()).url, () => services?.as("alice"));
  const count = () => reads?.mock.calls.length ?? services.requests.count;
  async function say(...inputs) {
    for (const input of inputs) await agent.post({ input, conversation: "c" });
  }
  async function read(options, link = { conversationId: "c" }) {
    const before = count();
    const entries = JSON.parse(outputText((await agent.post({ read: { link, ...options }, store: false })).body));
    return { entries, texts: entries.map(({ content }) => content), requests: count() - before };
  }
  return { ...agent, say, read, reads };
}

describe.each(PLACES)("an agent's history, %s", (place) => {
  test("has the newest messages, without failed or unanswered turns and blank messages", async () => {
    const { say, read } = await start(place);
    await say("a", "failed", "envelope", "b", "unanswered", "blank");
    expect((await read()).texts).toEqual(["a", "A", "b", "B", "blank"]);
    expect((await read({ limit: 2 })).entries).toEqual([
      { role: "assistant", content: "B" },
      { role: "user", content: "blank" },
    ]);
    expect((await read({ limit: 0 })).entries).toEqual([]);
    const sentAlong = ["x", "X", "lost", envelope].map((text, n) => message(n % 2 ? "assistant" : "user", text));
    expect((await read({ limit: 3, sentAlong })).texts).toEqual(["blank", "x", "X"]);
  });

  test("has tool calls on request, which do not count, and never a file's", async () => {
    const { say, read } = await start(place);
    await say("a", "tools");
    expect((await read({ limit: 2 })).texts).toEqual(["tools", "Cold"]);
    expect((await read({ limit: 2, tools: true })).entries).toEqual([
      { role: "user", content: "tools" },
      { type: "tool_call", id: "c1", name: "weather", input: { city: "Oslo" } },
      { type: "tool_result", id: "c1", output: { degrees: 3 } },
      { role: "assistant", content: "Cold" },
    ]);
  });

  test("costs the same at any length, and at most one request more for each turn that it skips", async () => {
    const { say, read } = await start(place);
    await say(...Array(12).fill("tools"));
    const { requests } = await read({ limit: 20 });
    expect(requests).toBeLessThanOrEqual(16);
    await say(...Array(50).fill("a"));
    expect((await read({ limit: 20 })).requests).toBe(requests);
    await say(...Array(9).fill("envelope"), "unanswered");
    const skipping = await read({ limit: 20 });
    expect(skipping.texts.join("")).toBe("aA".repeat(10));
    expect(skipping.requests).toBeLessThanOrEqual(requests + 10);
  });

  test("reads only the end of a chain", async () => {
    const { post, read } = await start(place);
    let id;
    for (let n = 0; n < 30; n++) id = (await post({ input: `a${n}`, previous_response_id: id })).body.id;
    const { texts, requests } = await read({ limit: 3 }, { previousResponseId: id });
    expect(texts).toEqual(["A28", "a29", "A29"]);
    expect(requests).toBeLessThanOrEqual(6);
  });

  test("the first response of a chain is refused as a conversation, with what to send instead", async () => {
    const { post } = await start(place);
    const { id } = (await post({ input: "a" })).body;
    const { status, body } = await post({ input: "b", conversation: id });
    expect([status, body.error.param]).toEqual([400, "conversation"]);
    expect(body.error.message).toContain("previous_response_id");
    expect((await post({ input: "b", conversation: id, previous_response_id: id })).status).toBe(200);
  });
});

test("a store of one's own is not asked for the photos of earlier turns", async () => {
  const { say, read, reads } = await start("local");
  const photo = { type: "input_image", image_url: `data:image/png;base64,${"A".repeat(100_000)}` };
  await say([{ role: "user", content: [{ type: "input_text", text: "a" }, photo] }]);
  reads.mockClear();
  expect((await read()).texts).toEqual(["a", "A"]);
  expect(reads.mock.settledResults.map(({ value }) => value).join().length).toBeLessThan(10_000);
});

describe("a handler's history on Foundry's storage", () => {
  async function* respond({ inputText }, { history, previous }) {
    const past = `${(await history()).map(textOf).join("")} ${(await previous())?.state}`;
    yield { type: "metadata", metadata: { past } };
    yield { type: "state", state: inputText };
    if (inputText !== "?") yield inputText.toUpperCase();
    if (/[!?]/.test(inputText)) throw new Error("Failed.");
  }

  test("leaves out failed turns even if items come back without their response_id", async () => {
    const agent = await startAgent("hosted", respond);
    const send = fetch;
    const spy = vi.spyOn(globalThis, "fetch").mockImplementation(async (url, init) => {
      const reply = await send(url, init);
      if (!String(url).includes("items/batch/retrieve")) return reply;
      return Response.json((await reply.json()).map((item) => ({ ...item, response_id: undefined })));
    });
    onTestFinished(() => spy.mockRestore());
    for (const input of "a!b?!") await agent.post({ input, conversation: "c" });
    const { body } = await (await agent.again()).post({ input: "c", conversation: "c" });
    expect(body.metadata.past).toBe("aAbB b");
  });

  test("leaves out another host's failed turns, whose ids are random and whose input names no response", async () => {
    const { post, services } = await startAgent("hosted", respond);
    const item = (role, text) => ({ ...message(role, text), id: newId().replace("caresp", "msg") });
    for (const [text, status] of Object.entries({ a: "completed", x: "failed", b: "completed", y: "failed" })) {
      const id = newId();
      const output = [{ ...item("assistant", text.toUpperCase()), response_id: id }];
      const response = { id, status, output, conversation: { id: "c" }, agent_reference: { name: "a" } };
      const body = { response, input_items: [item("user", text), item("user", text)], history_item_ids: [] };
      await services.request("POST", "responses", { user: "alice", body });
    }
    expect((await post({ input: "c", conversation: "c" })).body.metadata.past).toBe("aaAbbB undefined");
  });
});

test.each([
  ["local files", undefined],
  ["a store of one's own", memoryStore()],
])("with %s, two users who name a conversation alike each have their own", async (_, store) => {
  const respond = async ({ inputText }, { history }) => `${(await history()).slice(0, 1).map(textOf)}${inputText}`;
  const alice = await startAgent("local", respond, { store });
  const said = [];
  for (const [n, user] of [alice, alice.as("bob"), alice, alice.as("bob")].entries()) {
    said.push(outputText((await user.post({ input: String(n), conversation: "default" })).body));
  }
  expect(said).toEqual(["0", "1", "02", "13"]);
});
