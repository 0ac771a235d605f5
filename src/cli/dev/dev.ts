import { existsSync } from "node:fs";
import { join } from "node:path";
import { startEmulator } from "../../emulator/emulator.js";
import type { EmulatorOptions } from "../../emulator/options.js";
import { CommandError, EXIT } from "../exit.js";
import { onInterrupt } from "../interrupts.js";
import { print } from "../terminal.js";
import { printBanner } from "./banner.js";
import { eventPrinter } from "./events.js";

export async function dev(typed: string[], options: EmulatorOptions & { verbose?: boolean }): Promise<void> {
  const [first] = typed;
  // One argument may be a whole command in quotes.
  const command = typed.length > 1 || (first && existsSync(first)) ? typed : first;
  const display = { verbose: options.verbose ?? false, namesAgents: false };
  const emulator = await startEmulator({ ...options, command, dotenv: true, onEvent: eventPrinter(display) });
  const agents = Object.values(emulator.agents).map(({ settings }) => settings);
  display.namesAgents = agents.length > 1;
  const stranded = agents.find(
    ({ command, folder }) => command[0] === "npm" && !existsSync(join(folder, "package.json")),
  );
  if (!command && stranded) {
    await emulator.close();
    const where = agents.length > 1 ? `The agent is ${stranded.name}. ` : "";
    const advice = "Go to the agent's folder, or give a command: agent-host dev -- node main.js";
    throw new CommandError(
      `There is no package.json to run ${stranded.command.join(" ")} from. ${where}${advice}`,
      EXIT.usage,
    );
  }
  const interrupted = new Promise<void>(onInterrupt);
  printBanner(emulator);
  await interrupted;
  print("Stopping the sandboxes.");
  await emulator.close();
}
