import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { DESK_AGENT, emulate } from "../emulator/support/emulator.ts";
import { inspect } from "./page.ts";

const MARKUP = '<img src=x onerror="window.injected=1">';

test("markup in the card, a reply, a log and a span's name stays text", async () => {
  const { page, region, lastTurn, textIn, choose, say } = await inspect(DESK_AGENT);
  await say(MARKUP);
  await textIn(lastTurn).toContain(`You said: ${MARKUP}`);
  for (const name of ["Card", "Logs", "Waterfall"]) await textIn(region(name)).toContain(MARKUP);
  await choose("Reply");
  await textIn(region("Body")).toContain("<img src=x");
  expect(await page.locator("main img, main script").count()).toBe(0);
  expect(await page.evaluate(() => window.injected)).toBeUndefined();
});

test("a request by another client shows, and its curl command sends it again", async () => {
  const { emulator, page, region, textIn, choose } = await inspect({ endpointProtocols: ["invocations"] });
  await textIn(region("Requests")).toContain("No requests yet");
  const body = `@it's $(echo run) "quoted"\t\\n\n`;
  const headers = { "x-client-note": "`echo run`'", "x-custom": "1" };
  await emulator.as("o'brien").invoke("agent_session_id=session-1&list=[1]", { body, headers });
  await choose("Request");
  await textIn(region("Headers that the caller sent")).toContain("x-custom");
  await textIn(region("Headers that reached the agent")).not.toContain("x-custom");

  await page.getByRole("button", { name: "Copy as curl" }).click();
  await page.getByRole("button", { name: "Copied" }).waitFor();
  const command = await page.evaluate(() => navigator.clipboard.readText());
  const { stdout } = await promisify(execFile)("sh", ["-c", command], { env: { PATH: process.env.PATH } });
  const expected = { "x-client-note": headers["x-client-note"], "x-agent-user-id": "o'brien" };
  expect(JSON.parse(stdout)).toMatchObject({ body, visits: 2, headers: expected });
});

test("it works from the keyboard alone", async () => {
  const { page, region, lastTurn, textIn } = await inspect(DESK_AGENT);
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  await textIn(region("Card")).toContain("Answers questions.");
  await press("Shift+Tab", "Shift+Tab", "ArrowRight", "Tab", "Tab", ..."wait", "Enter");
  await textIn(lastTurn).toContain("Still thinking");
  await press("Escape");
  await textIn(lastTurn).toContain("canceled");
  await textIn(region("Requests")).toContain("POST responses");

  await page.getByRole("radio", { name: /POST responses/ }).focus();
  await press("ArrowDown", "Tab", "ArrowRight");
  await textIn(region("Requests")).toContain("/openai/conversations");
});

test("it follows the system's theme, remembers a choice, and fits a narrow window", async () => {
  const narrow = { colorScheme: "dark", viewport: { width: 360, height: 640 } };
  const { page, lastTurn, textIn, choose, say } = await inspect({}, narrow);
  const background = () => page.evaluate(() => getComputedStyle(document.documentElement).backgroundColor);
  await choose("Invocations");
  await say("x".repeat(500));
  await textIn(lastTurn).toContain("completed");
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);

  expect(await background()).toBe("rgb(22, 24, 29)");
  await choose("Light");
  await page.reload();
  await expect.poll(background).toBe("rgb(255, 255, 255)");
});

test("a crash at start shows its cause and output, and the page outlives its emulator", async () => {
  const broken = { command: [process.execPath, "-e", "throw new Error('No key.')"] };
  const { emulator, page, region, lastTurn, textIn, say } = await inspect(broken);
  await textIn(region("Card")).toMatch(/424.*exited with code 1/);
  await textIn(region("Logs")).toContain("Error: No key.");
  await textIn(region("Sandboxes")).toContain("failed");
  await say("Hi");
  await textIn(lastTurn).toMatch(/exited with code 1.*Error: No key.\s+failed/s);

  await emulator.close();
  await textIn(page.getByRole("alert")).toContain("not answering");
  await emulate({ port: emulator.port, name: "mended" });
  await textIn(region("Card")).toContain("Reports what it was sent.");
  expect(await page.getByRole("alert").count()).toBe(0);
});
