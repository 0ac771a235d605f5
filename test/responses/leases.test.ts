import { once } from "node:events";
import { responses } from "foundry-agent-host/responses";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { startHost } from "../support/host.ts";
import { inline, startProgram } from "../support/process.ts";
import { startServices } from "../support/services.ts";
import { caller, echo, heldHandler, memoryStore, newId, outputText, PLACES, startAgent } from "./setup.ts";

const PROGRAM = `
  import { createHost } from "foundry-agent-host";
  import { responses } from "foundry-agent-host/responses";

  const respond = () => new Promise(() => {});
  await createHost({ protocols: [responses({ respond })] }).run();
`;

/** Moves this process's clock forward, and leaves its timers alone. */
function skip(seconds) {
  const now = Date.now;
  const clock = vi.spyOn(Date, "now").mockImplementation(() => now() + seconds * 1000);
  onTestFinished(() => clock.mockRestore());
  return () => clock.mockRestore();
}

describe.each(PLACES)("%s", (place) => {
  test("the responses of a killed process fail once their lease has lapsed, and leave the history", async () => {
    const services = place === "hosted" ? await startServices() : undefined;
    const as = (user) => () => services?.as(user) ?? { "x-agent-user-id": user };
    const program = await startProgram(inline(PROGRAM));
    const { post, request } = caller(program.url, as("alice"));
    const [polled, canceled, streamed] = [newId(), newId(), newId()];
    await post({ input: "lost", background: true, response_id: polled, conversation: "c" });
    await post({ background: true, response_id: canceled });
    await request("POST", "", { stream: true, response_id: streamed });
    program.child.kill("SIGKILL");
    await program.exited;

    const respond = async (_request, { history }) => `${(await history()).length} items`;
    const { url } = await startHost({ protocols: [responses({ respond })] });
    const alice = caller(url, as("alice"));
    expect((await alice.get(polled)).body.status).toBe("in_progress");
    expect((await alice.get(streamed)).status).toBe(404);

    skip(121);
    expect((await caller(url, as("bob")).get(polled)).status).toBe(404);
    const failed = { status: "failed", error: { code: "server_error", message: expect.stringContaining("stopped") } };
    const reads = await Promise.all([polled, polled, streamed].map(alice.get));
    expect(reads.map(({ body }) => body)).toMatchObject([failed, failed, failed]);
    expect(reads[0].body.metadata).toEqual({});
    expect((await alice.call("POST", `/${canceled}/cancel`)).body.error.message).toContain("a failed response");
    expect(outputText((await alice.post({ conversation: "c" })).body)).toBe("0 items");
  });

  test("a run renews its lease, so another process does not fail it", async () => {
    const held = heldHandler();
    const store = place === "local" ? memoryStore() : undefined;
    const creates = store && vi.spyOn(store, "create");
    const agent = await startAgent(place, held.respond, { store, leaseSeconds: 1 });
    const other = await agent.again();
    const { id } = (await agent.post({ background: true })).body;

    // The first lease is over, and the clock stands still, so that a slow machine cannot lapse the later ones.
    const clock = vi.spyOn(Date, "now").mockReturnValue(Date.now() + 60_000);
    onTestFinished(() => clock.mockRestore());
    const writes = () =>
      (creates?.mock.calls ?? agent.services.requests.recent.filter(({ method }) => method === "POST")).length;
    const before = writes();
    await expect.poll(writes).toBeGreaterThan(before + 2);
    expect((await other.get(id)).body.status).toBe("in_progress");

    held.release();
    await expect.poll(async () => outputText((await other.get(id)).body)).toBe("before after");
  });

  test.each(["failed", "deleted"])("a run stops when another process has %s its response", async (what) => {
    const held = heldHandler();
    const agent = await startAgent(place, held.respond, { leaseSeconds: 1 });
    const other = await agent.again();
    const answer = agent.post({ background: true, stream: true });
    const { responseId: id, signal } = await held.entered;
    const aborted = once(signal, "abort");
    if (what === "deleted") await other.call("DELETE", `/${id}`);
    else {
      // Each reading of the clock is later than any lease that was written before it.
      let now = Date.now();
      const clock = vi.spyOn(Date, "now").mockImplementation(() => (now += 1001));
      onTestFinished(() => clock.mockRestore());
      expect((await other.get(id)).body.status).toBe("failed");
      clock.mockRestore();
    }
    await aborted;
    // The worker can notice a delete at its cancel, or after it.
    expect(signal.reason.code).toMatch(what === "deleted" ? /canceled|abandoned/ : "abandoned");
    expect((await answer).body.status).toBe(what === "deleted" ? "cancelled" : "failed");
    if (what === "deleted") expect((await agent.get(id)).status).toBe(404);
    else expect((await agent.get(id)).body.error).toEqual((await answer).body.error);
  });
});

test("a run goes on through an outage that is shorter than its lease", async () => {
  const held = heldHandler();
  const { post, get, services } = await startAgent("hosted", held.respond, { leaseSeconds: 30 });
  const { id } = (await post({ background: true })).body;
  const fault = { when: ({ method }) => method === "POST", status: 503, times: 6 };
  services.faults.inject(fault);
  await expect.poll(() => services.faults.hits).toBe(fault.times);
  expect((await get(id)).body.status).toBe("in_progress");
  held.release();
  await expect.poll(async () => (await get(id)).body.status).toBe("completed");
});

test("a running response that another kind of host stored has no lease, and is left alone", async () => {
  const { get, services } = await startAgent("hosted", echo);
  const agent_reference = { type: "agent_reference", name: "python" };
  const response = { id: newId(), status: "in_progress", background: true, created_at: 1, output: [], agent_reference };
  await services.request("POST", "responses", {
    user: "alice",
    body: { response, input_items: [], history_item_ids: [] },
  });
  expect((await get(response.id)).body.status).toBe("in_progress");
});

test.each([{ leaseSeconds: 0 }, { leaseSeconds: "120" }, { replayBytes: -1 }])("%o is refused", (option) => {
  expect(() => responses({ respond: echo, ...option })).toThrow(Object.keys(option)[0]);
});
