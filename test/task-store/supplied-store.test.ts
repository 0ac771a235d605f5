import { MemoryTaskStore } from "foundry-agent-host/a2a";
import { expect, test, vi } from "vitest";
import { echo, startA2A, stateOf } from "../support/a2a.ts";

async function sendAfterFailure(details) {
  const taskStore = new MemoryTaskStore();
  vi.spyOn(taskStore, "save").mockRejectedValueOnce(Object.assign(new Error("secret"), details));
  return (await startA2A(echo, { taskStore })).client.send("hi");
}

test("a save that a database lost is tried again", async () => {
  expect(stateOf(await sendAfterFailure({ code: "57P01" }))).toBe("COMPLETED");
});

test.each([{ code: "22001" }, { code: "ER_DATA_TOO_LONG", sqlState: "22001" }])(
  "data that a database refuses with %o is not sent again",
  async (details) => {
    const { error } = await sendAfterFailure(details);
    expect([error.code, error.message.includes("secret")]).toEqual([-32603, false]);
  },
);
