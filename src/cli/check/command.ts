import { Command } from "commander";
import { examples } from "../help.js";
import { envOption, timeoutOption } from "../options.js";

export function checkCommand(): Command {
  return new Command("check")
    .summary("find what a deployment would refuse, offline")
    .description(
      "Check azure.yaml, then start the agent as a Foundry sandbox would and check that. Exits 1 on an error.",
    )
    .argument("[path]", "the project's folder, or a manifest", ".")
    .option("--no-run", "check only the manifest")
    .option("--service <name>", "which agent, when the manifest has several")
    .addOption(envOption())
    .option("--message <text>", "what to send on each protocol (default: the card's first example, else Hello)")
    .addOption(timeoutOption("how long to wait for the start, for each answer and for the exit", 20))
    .option("--json", "print one JSON object")
    .addHelpText(
      "after",
      examples({
        "Before a deployment": "agent-host check",
        "The manifest alone, for a script": "agent-host check --no-run --json",
      }),
    )
    .action(async (path, options) => (await import("./check.js")).check(path, options));
}
