import { expect, test } from "vitest";
import { DESK_AGENT } from "../emulator/support/emulator.ts";
import { inspect } from "./page.ts";

test.each(["A2A", "Responses", "Invocations"])(
  "%s: a reply, a pause, a failure, a stream and a cancel",
  async (name) => {
    const { page, region, lastTurn, textIn, choose, say } = await inspect(DESK_AGENT);
    await choose(name);
    await page.getByRole("textbox", { name: "User" }).fill("bob");
    await say("Hi");
    await textIn(lastTurn).toMatch(/Hello, bob. You said: Hi\s+completed/);
    await textIn(region("Waterfall")).toMatch(/Gateway.*Start the sandbox.*look up/s);
    await textIn(region("Logs")).toContain("Heard Hi");
    await textIn(region("Audit record")).toMatch(new RegExp(`protocol\\s+${name.toLowerCase()}`));

    await say("ask");
    await textIn(lastTurn).toMatch(/Which queue\?\s+input required/);
    await say("billing");
    await textIn(lastTurn).toMatch(/You chose billing.\s+completed/);
    await say("fail");
    await textIn(lastTurn).toMatch(/^fail\s+INTERNAL_ERROR\s[^{]*The queue is on fire.\s+failed/);
    await textIn(region("Logs")).toContain("Error: The queue is on fire.");

    await say("wait");
    await textIn(lastTurn).toMatch(/Still thinking\s+working/);
    await region("Conversation").getByRole("button", { name: "Cancel" }).click();
    await textIn(lastTurn).toContain("canceled");
    await lastTurn.getByRole("button", { name: "Inspect" }).click();
    await textIn(region("Logs")).toContain("Gave up.");

    await page.getByRole("textbox", { name: "User" }).fill("carol");
    expect(await page.getByRole("article").count()).toBe(0);
  },
);

test("a killed sandbox loses the turn, and its task fails once the lease has lapsed", async () => {
  const { region, lastTurn, textIn, say } = await inspect(DESK_AGENT);
  await say("wait");
  await textIn(region("Tasks")).toContain("working");
  const sandbox = region("Sandboxes").getByRole("listitem").filter({ hasText: "A2A context" });
  await sandbox.getByRole("button", { name: /Kill/ }).click();
  await textIn(sandbox).toContain("It was killed.");
  await textIn(lastTurn).toContain("lost");
  await region("Tasks")
    .getByRole("button", { name: /Skip 2 minutes/ })
    .click();
  await textIn(region("Tasks")).toContain("failed");
  await textIn(lastTurn).toContain("failed");
});

test("an agent that does not stream is polled", async () => {
  const { lastTurn, textIn, say } = await inspect({ ...DESK_AGENT, env: { STREAMING: "off" } });
  await say("Hi");
  await textIn(lastTurn).toMatch(/You said: Hi\s+completed/);
});

test.each([
  [{ a2a: "bridge" }, /You said: Hi\s+completed/],
  [{ a2a: "refused" }, /-32099.*failed/s],
  [{ identity: false }, /identity is unknown.*failed/s],
])("with %j the turn shows what the caller gets", async (options, expected) => {
  const { lastTurn, textIn, say } = await inspect({ ...DESK_AGENT, ...options });
  await say("Hi");
  await textIn(lastTurn).toMatch(expected);
});

test("JSON is indented without a change to its values, and an error envelope is read out", async () => {
  const { lastTurn, textIn, say } = await inspect(DESK_AGENT);
  await say('{"id":9007199254740993}');
  await textIn(lastTurn).toMatch(/^{\n"id": 9007199254740993\n}.*completed/s);
  await say("fail");
  await textIn(lastTurn).toMatch(/^fail\s+INTERNAL_ERROR\n[^{]+failed/);
});
