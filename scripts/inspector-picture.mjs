// Takes docs/inspector.png: a durable run in the background, whose sandbox is killed and which resumes.
// Usage: npm run build && node scripts/inspector-picture.mjs [FILE] [light|dark]
import { once } from "node:events";
import { existsSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

await (process.env.FOUNDRY_AGENT_NAME ? serveResearcher() : takePicture(...process.argv.slice(2)));

async function serveResearcher() {
  const { defineAgent, serve } = await import("foundry-agent-host");
  const agent = defineAgent({
    name: "researcher",
    description: "Takes a topic, and returns a summary and a CSV file.",
    durable: true,
    async run(topic, { step, emit }) {
      const mark = join(homedir(), "entered");
      const isFirst = !existsSync(mark);
      writeFileSync(mark, "");
      await step("plan", () => sleep(300));
      await step("search", async () => {
        emit({ type: "tool_call", id: "1", name: "web_search", input: { query: topic } });
        emit({ type: "tool_result", id: "1", output: await sleep(600, "3 sources") });
      });
      await step("write", ({ signal }) => (isFirst ? once(signal, "abort") : sleep(500)));
      emit({ type: "usage", inputTokens: 1840, outputTokens: 212 });
      emit(
        "**Heat pumps work in the cold.** All 3 sources agree:\n\n- They lose efficiency as it gets colder.\n- Insulation matters more than the model.",
      );
      emit({ type: "file", name: "sources.csv", mediaType: "text/csv", bytes: Buffer.from("source\nA\nB\nC\n") });
    },
  });
  await serve(agent);
}

async function takePicture(path = "docs/inspector.png", colorScheme = "light") {
  const { startEmulator } = await import("foundry-agent-host/emulator");
  const { chromium } = await import("playwright-core");
  const emulator = await startEmulator({ name: "researcher", command: [process.execPath, process.argv[1]] });
  const executablePath = process.env.CHROMIUM_PATH ?? "/usr/bin/chromium";
  const browser = await chromium.launch({ executablePath, args: ["--disable-background-networking"] });
  try {
    const page = await browser.newPage({ viewport: { width: 1280, height: 720 }, colorScheme });
    await page.goto(emulator.url);
    await page.getByText("Takes a topic").first().waitFor();
    await page.getByRole("checkbox", { name: "In the background" }).check();
    await page.getByRole("textbox", { name: "Message" }).fill("Heat pumps in cold climates");
    await page.keyboard.press("Enter");
    const turn = page.getByRole("article");
    await turn.getByText("search", { exact: true }).waitFor();
    await turn.getByRole("button", { name: "Kill its sandbox" }).click();
    await turn.getByRole("button", { name: "Skip the wait" }).click();
    await turn.getByText("completed").waitFor();
    await page.getByText("Audit record").waitFor();
    await sleep(500);
    await page.mouse.move(0, 0);
    await page.screenshot({ path });
  } finally {
    await Promise.all([browser.close(), emulator.close()]);
  }
}
