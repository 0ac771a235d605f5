import { Command, Option } from "commander";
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
    .option("--service <name>", "check one agent of the manifest (default: all)")
    .addOption(new Option("--fix", "first write the card that the agent serves into the manifest").conflicts("run"))
    .option("--strict", "exit 1 on a warning too")
    .addOption(envOption())
    .option("--message <text>", "what to send on each protocol (default: the card's examples, else Hello)")
    .addOption(timeoutOption("how long to wait for the start, for each answer and for the exit", 20))
    .option("--json", "print one JSON object")
    .addHelpText(
      "after",
      examples({
        "Before a deployment": "agent-host check",
        "After a change to the card in the code": "agent-host check --fix",
        "The manifest alone, for a script": "agent-host check --no-run --strict --json",
      }),
    )
    .action(async (path, options) => (await import("./check.js")).check(path, options));
}
