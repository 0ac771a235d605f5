// The page must not lose work, and must serve real agents.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { folderWith } from "../support/folder.ts";
import { inspect, PROTOCOLS, workshop } from "./page.ts";

const isFocused = (box) => box.evaluate((element) => element === document.activeElement);

test("conversations outlive a reload and a new one, with their user, protocol, draft and open question", async () => {
  const { page, box, region, lastTurn, textIn, choose, say, click } = await inspect(workshop());
  await choose("Responses");
  await page.getByRole("textbox", { name: "User" }).fill("José");
  await say("tools");
  await textIn(lastTurn).toContain("input required");
  await box.fill("half a thought");
  await page.reload();
  await expect.poll(() => box.inputValue()).toBe("half a thought");
  await textIn(region("Conversations")).toMatch(/tools\s+José · Responses · draft/);

  await click("New conversation");
  await say("Hi");
  await textIn(lastTurn).toContain("Echo for José: Hi");
  await region("Conversations")
    .getByRole("button", { name: /^tools/ })
    .click();
  await click("Deny");
  await textIn(lastTurn).toContain("Nothing was bought.");
  expect(await box.inputValue()).toBe("half a thought");
});

test("a turn that is running at a reload is followed to its end", async () => {
  const { emulator, page, lastTurn, textIn, say } = await inspect(workshop());
  await say("hold");
  await textIn(lastTurn).toContain("working");
  await page.reload();
  await textIn(lastTurn).toContain("working");
  const [{ contextId }] = (await emulator.ask(`${emulator.url}/inspector/overview`)).body.tasks;
  await emulator.say("release", { contextId });
  await textIn(lastTurn).toMatch(/Released.\s+completed/);
});

test("Enter before the card has come sends, a rejected message can be recalled, and the input has an example", async () => {
  const { page, box, region, lastTurn, textIn, click } = await inspect(workshop({ SCHEMA: "on" }));
  const { promise: held, resolve: release } = deferred();
  await page.route("**/agentCard/**", (route) => held.then(() => route.continue()));
  await page.reload();
  await box.fill('{"city": 1}');
  await box.press("Enter");
  await textIn(lastTurn).toContain("sending");
  release();
  await textIn(lastTurn).toMatch(/VALIDATION_ERROR.*rejected/s);
  await box.press("ArrowUp");
  await expect.poll(() => box.inputValue()).toBe('{"city": 1}');
  await box.fill("");
  await click("Edit");
  await expect.poll(() => box.inputValue()).toBe('{"city": 1}');

  await click("Use the example", region("Input"));
  await box.press("Enter");
  await textIn(lastTurn).toMatch(/2 days in C\s+completed/);
});

function deferred() {
  let resolve;
  return { promise: new Promise((done) => (resolve = done)), resolve };
}

test("Cancel is acknowledged at once, on Esc from anywhere, starts no sandbox and wipes nothing", async () => {
  const { emulator, page, box, region, lastTurn, textIn, say } = await inspect(workshop());
  const { promise: held, resolve: release } = deferred();
  await page.route("**/a2a?*", (route) =>
    route.request().postData().includes("CancelTask") ? held.then(() => route.continue()) : route.continue(),
  );
  await say("wait");
  await textIn(lastTurn).toContain("Waiting for the kettle");
  await page.getByRole("radio", { name: "Reply" }).focus();
  await page.keyboard.press("Escape");
  await textIn(lastTurn).toContain("canceling");
  expect(await isFocused(box)).toBe(true);
  await say("wait");
  await textIn(lastTurn).toMatch(/kettle\s+working/);
  release();
  await region("Conversation").getByRole("button", { name: "Cancel" }).dblclick({ delay: 50 });
  await expect.poll(() => page.locator(".turn .state").allInnerTexts()).toEqual(["canceled", "canceled"]);
  expect([await isFocused(box), emulator.sandboxes().length]).toEqual([true, 2]);
});

test("an answer is Markdown with no raw HTML and no remote image, and can be copied", async () => {
  const { lastTurn, textIn, say, click, clipboard } = await inspect(workshop());
  await say("markdown");
  await textIn(lastTurn).toMatch(/Bold & code.*<b>raw<\/b>.*completed/s);
  const tags = await lastTurn.locator(".markdown *").evaluateAll((all) => all.map(({ localName }) => localName));
  expect(tags.join(" ")).toBe("h1 ul li strong code table thead tr th tbody tr td p a a");
  await click("Copy");
  await expect.poll(clipboard).toMatch(/^# Plan\n\n- \*\*Bold/);
});

test.each(PROTOCOLS)("%s: tools, usage, steps, an approval, a question's schema, files and progress", async (name) => {
  const { page, box, region, lastTurn, textIn, choose, say, click } = await inspect(workshop());
  const bodies = [];
  page.on("request", (request) => bodies.push(JSON.stringify(request.headers()) + request.postData()));
  await choose(name);
  await say("tools");
  await textIn(lastTurn).toMatch(/plan\s+ran in.*Reasoning.*weather {"city":"Oslo"} → "rain".*12 tokens in, 34 out/s);
  await page.getByRole("button", { name: "Approve" }).dblclick();
  await textIn(lastTurn).toMatch(/plan\s+replayed.*What is the budget\?.*"budget": 5/s);
  expect(bodies.filter((body) => /questionId|x-client-question-id|previous_response_id/.test(body))).toHaveLength(1);
  await say('{"budget": 1}');
  await textIn(lastTurn).toMatch(/^{\s+"budget": 1.*What is the budget\?.*input required/s);
  await click("Use the example");
  await box.press("Enter");
  await textIn(lastTurn).toMatch(/plan\s+replayed\s+buy\s+ran in.*Bought for 5.\s+completed\s+1 tokens in, 2 out/s);
  expect(await page.locator(".turn .state").allInnerTexts()).toEqual(["answered", "answered", "answered", "completed"]);

  await page
    .locator("[type=file]")
    .setInputFiles({ name: "a.txt", mimeType: "text/plain", buffer: Buffer.from("picked") });
  for (const [type, file] of [
    ["drop", "b.txt"],
    ["paste", "c.txt"],
  ]) {
    await box.evaluate(
      (element, [type, file]) => {
        const data = new DataTransfer();
        data.items.add(new File([type], file, { type: "text/plain" }));
        const init = { dataTransfer: data, clipboardData: data, bubbles: true };
        element.dispatchEvent(type === "drop" ? new DragEvent(type, init) : new ClipboardEvent(type, init));
      },
      [type, file],
    );
    await textIn(page.locator(".composer")).toContain(file);
  }
  await say("files");
  await textIn(lastTurn).toMatch(/a.txt=picked b.txt=drop c.txt=paste.*completed/s);
  await expect
    .poll(() => lastTurn.getByRole("img", { name: "dot.png" }).evaluate((image) => image.naturalWidth))
    .toBe(1);
  await lastTurn.getByText("Preview").click();
  await textIn(lastTurn).toContain("a,é");
  const [download] = await Promise.all([page.waitForEvent("download"), click("Save data.csv")]);
  expect([download.suggestedFilename(), readFileSync(await download.path(), "utf8")]).toEqual(["data.csv", "a,é\n"]);

  await say("tools");
  await textIn(lastTurn).toContain("input required");
  await click("Cancel", region("Conversation"));
  await textIn(lastTurn).toMatch(/May the agent call buy.*no.\s+canceled/s);

  await page.getByRole("checkbox", { name: "In the background" }).check();
  await say("wait");
  // A subscriber on A2A gets no progress from before it came.
  await textIn(lastTurn).toMatch(name === "A2A" ? /working\s+background/ : /kettle\s+working\s+background/);
  await click("Cancel", region("Conversation"));
  await textIn(lastTurn).toContain("canceled");
});

test.each(PROTOCOLS)("%s: a durable run in the background resumes after its sandbox is killed", async (name) => {
  const { page, lastTurn, textIn, choose, say, click } = await inspect(workshop({ DURABLE: "on" }));
  await choose(name);
  await page.getByRole("checkbox", { name: "In the background" }).check();
  await say("resume");
  await textIn(lastTurn).toMatch(/search\s+ran in/);
  await click("Kill its sandbox");
  await textIn(lastTurn).toContain("interrupted");
  await click("Skip the wait");
  await textIn(lastTurn).toMatch(
    /search\s+ran in.*It was killed.\s+search\s+replayed\s+write\s+ran in.*Resumed and done.\s+completed/s,
  );
});

test("a durable run that goes on without its caller is canceled all the same", async () => {
  const { region, rows, lastTurn, textIn, choose, say, click } = await inspect(workshop({ DURABLE: "on" }));
  for (const name of ["Invocations", "Responses"]) {
    await choose(name);
    await say("wait");
    await textIn(lastTurn).toContain("Waiting for the kettle");
    await click("Cancel", region("Conversation"));
    await textIn(rows.first()).toMatch(/^200\s.*\/cancel/);
    await textIn(lastTurn).toMatch(/^wait\s+canceled/);
  }
});

test("a step that a cancel ends is shown as stopped, not as failed", async () => {
  const { region, lastTurn, textIn, say, click } = await inspect(workshop());
  await say("boil");
  await textIn(lastTurn).toContain("Waiting for the kettle");
  await click("Cancel", region("Conversation"));
  await textIn(lastTurn).toMatch(/boil\s+stopped after/);
  expect(await lastTurn.innerText()).not.toContain("failed");
});

test("one can pick among several agents", async () => {
  const cwd = folderWith({});
  const service = (name) => ({
    name,
    host: "azure.ai.agent",
    kind: "hosted",
    project: ".",
    startupCommand: workshop().command.join(" "),
    protocols: [{ protocol: "invocations", version: "2.0.0" }],
  });
  writeFileSync(
    join(cwd, "azure.yaml"),
    JSON.stringify({ name: "two", services: { desk: service("desk"), writer: service("writer") } }),
  );
  const { page, rows, region, lastTurn, textIn, say } = await inspect({ cwd, command: undefined });
  await page.getByRole("combobox", { name: "Agent" }).selectOption("writer");
  await page.getByRole("radio", { name: "Invocations", exact: true }).check();
  await say("Hi");
  await textIn(lastTurn).toContain("Echo for alice: Hi");
  await textIn(rows.first()).toContain("writer POST invocations");
  await page.getByRole("combobox", { name: "Agent" }).selectOption("desk");
  await expect.poll(() => page.getByRole("article").count()).toBe(0);
  await textIn(region("Conversations")).toContain("writer · alice · Invocations");
});
