#!/usr/bin/env node
import { Command, CommanderError } from "commander";
import { ConfigError } from "../host/errors.js";
import { VERSION } from "../host/version.js";
import { buildCommand } from "./build/command.js";
import { callCommand } from "./call/command.js";
import { checkCommand } from "./check/command.js";
import { devCommand } from "./dev/command.js";
import { doctorCommand } from "./doctor/command.js";
import { CommandError, EXIT } from "./exit.js";
import { initCommand } from "./init/command.js";
import { printError } from "./terminal.js";

// Each of these only declares a command. Its action imports the code that does the work.
const commands: Command[] = [
  initCommand(),
  devCommand(),
  checkCommand(),
  buildCommand(),
  callCommand(),
  doctorCommand(),
];

const program = new Command("agent-host")
  .description("Build, try and check an agent for Microsoft Foundry's Hosted Agents.")
  .version(VERSION)
  .showHelpAfterError("Add --help for the options and examples.")
  .exitOverride();
for (const command of commands) program.addCommand(command.copyInheritedSettings(program));

// A reader such as `head` may leave early. The command goes on, to clean up and to give its exit code.
for (const stream of [process.stdout, process.stderr]) {
  stream.on("error", ({ code }: NodeJS.ErrnoException) => code === "EPIPE" || process.exit(EXIT.failed));
}

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? EXIT.ok : EXIT.usage;
  } else if (error instanceof CommandError || error instanceof ConfigError) {
    printError(error.message);
    process.exitCode = error instanceof CommandError ? error.exitCode : EXIT.usage;
  } else {
    throw error;
  }
}
