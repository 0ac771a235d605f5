import { Command } from "commander";
import { examples } from "../help.js";
import { timeoutOption, tokenOption } from "../options.js";

export function doctorCommand(): Command {
  return new Command("doctor")
    .summary("find out why a deployed agent does not answer")
    .description("Probe a deployed agent: token, role, version, protocols and card, then one real request a protocol.")
    .argument("<endpoint>", "https://ACCOUNT.services.ai.azure.com/api/projects/PROJECT/agents/NAME, or a URL under it")
    .option("--message <text>", "what the real requests send (default: the card's first example, else Hello)")
    .addOption(tokenOption())
    .addOption(timeoutOption("how long to wait for each request", 120))
    .option("--report <file>", "write what was seen of each guess about Foundry, with no secret or content")
    .option("--json", "print one JSON object at the end")
    .addHelpText(
      "after",
      examples({
        "A deployed agent": "agent-host doctor https://ACCOUNT.services.ai.azure.com/api/projects/PROJECT/agents/NAME",
        "The emulator": "agent-host doctor http://127.0.0.1:PORT/api/projects/local/agents/NAME --token ann",
      }),
    )
    .action(async (endpoint, options) => (await import("./doctor.js")).doctor(endpoint, options));
}
