import { existsSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";
import { chromium } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { emulate } from "../emulator/support/emulator.ts";

// With these Chromium makes no connections of its own.
const FLAGS = [
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

export const PROTOCOLS = ["A2A", "Responses", "Invocations"];

/** The options for the agent beside this file. */
export const workshop = (env = {}) => ({
  command: [process.execPath, resolve("test/inspector/workshop-agent.mjs")],
  env: { LOG_LEVEL: "info", ...env },
});

function findChromium() {
  const folders = process.env.PATH.split(delimiter);
  const onPath = ["chromium", "chromium-browser"].flatMap((name) => folders.map((folder) => join(folder, name)));
  const found = process.env.CHROMIUM_PATH || onPath.find(existsSync);
  if (!found) throw new Error("These tests need Chromium on PATH, or its path in CHROMIUM_PATH.");
  return found;
}

let browser;
beforeAll(async () => {
  browser = await chromium.launch({ executablePath: findChromium(), args: FLAGS });
});
afterAll(() => browser?.close());

/** Opens the inspector of a new emulator. The test fails if the page throws, breaks its policy or asks another origin. */
export async function inspect(options, pageOptions = {}) {
  const emulator = await emulate(options);
  const viewport = { width: 1280, height: 720 };
  const page = await browser.newPage({ viewport, permissions: ["clipboard-read", "clipboard-write"], ...pageOptions });
  page.setDefaultTimeout(20_000);
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => /Security Policy|Trusted/.test(message.text()) && faults.push(message.text()));
  page.on(
    "request",
    (request) => request.url().replace("blob:", "").startsWith(emulator.url) || faults.push(request.url()),
  );
  onTestFinished(async () => {
    await page.close();
    expect(faults).toEqual([]);
  });
  await page.goto(emulator.url);

  const region = (name) => page.getByRole("region", { name, exact: true });
  return {
    emulator,
    page,
    region,
    box: page.getByRole("textbox", { name: "Message" }),
    rows: page.getByRole("group", { name: "Request", exact: true }).locator("label"),
    click: (name, within = page) => within.getByRole("button", { name, exact: true }).click(),
    clipboard: () => page.evaluate(() => navigator.clipboard.readText()),
    lastTurn: page.getByRole("article").last(),
    /** For `expect`: the text of a part of the page, as it changes. */
    textIn: (locator) => expect.poll(() => locator.innerText()),
    choose: (name) => page.getByRole("radio", { name, exact: true }).check(),
    async say(text) {
      await page.getByRole("textbox", { name: "Message" }).fill(text);
      await page.getByRole("button", { name: /^(Send|Answer)$/ }).click();
    },
  };
}
