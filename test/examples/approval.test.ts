import { expect, test } from "vitest";
import { callers, PROTOCOLS } from "../agent/callers.ts";
import { startProgram } from "../support/process.ts";
import { startServices } from "../support/services.ts";

const EXAMPLE = "examples/approval/main.ts";
const refund = (order, amount = 120) => JSON.stringify({ order, amount });
const resultOf = ({ outcome }) => (outcome.text ? JSON.parse(outcome.text) : outcome);

test.each(["local", "hosted"])("%s: two users answer in one conversation id after a restart", async (mode) => {
  const as = mode === "hosted" ? (await startServices()).as : (user) => ({ "x-agent-user-id": user });
  const before = await startProgram(EXAMPLE);
  const open = [];
  for (const call of [callers.invocations, callers.conversation, callers.a2a]) {
    const ann = await call(before.url, refund("A-1"), { headers: as("ann") });
    // Responses refuses another caller's conversation, so there Bob needs his own.
    const shared = call !== callers.conversation;
    const after = { conversationId: shared ? ann.conversationId : "bob", outcome: {} };
    const bob = await call(before.url, refund("B-2", 900), { after, headers: as("bob") });
    expect(ann.outcome.question).toContain(`refund with ${refund("A-1")}?`);
    expect(bob.conversationId).toBe(after.conversationId);
    open.push({ call, ann, bob });
  }
  before.child.kill("SIGKILL");
  await before.exited;

  const { url } = await startProgram(EXAMPLE);
  for (const { call, ann, bob } of open) {
    const answer = async (user, text, after) => resultOf(await call(url, text, { after, headers: as(user) }));
    expect(await answer("eve", "yes", ann)).not.toHaveProperty("status");
    expect(await answer("bob", "No.", bob)).toMatchObject({ order: "B-2", amount: 900, status: "declined" });
    const id = expect.any(String);
    expect(await answer("ann", " Yes\n", ann)).toEqual({ id, order: "A-1", amount: 120, status: "refunded" });
  }
});

test("only a clear answer counts, each for its own question", async () => {
  const { url } = await startProgram(EXAMPLE);
  for (const [, call] of PROTOCOLS) {
    expect(resultOf(await call(url, refund("small", 50))).status).toBe("refunded");
    const asked = await call(url, refund("large"));
    const again = await call(url, "yes, but only half", { after: asked });
    expect(again.outcome.question).toContain(asked.outcome.question);
    expect(resultOf(await call(url, "no", { after: again })).status).toBe("declined");
  }

  const first = await callers.a2a(url, refund("first"));
  const second = await callers.a2a(url, refund("second"), { after: { ...first, outcome: {} } });
  expect(resultOf(await callers.a2a(url, "yes", { after: first }))).toMatchObject({ order: "first" });
  expect(resultOf(await callers.a2a(url, "no", { after: second }))).toMatchObject({ status: "declined" });
});
