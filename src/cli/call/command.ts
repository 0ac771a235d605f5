import { Command, Option } from "commander";
import { PROTOCOLS } from "../../inspector/view.js";
import { examples } from "../help.js";
import { timeoutOption, tokenOption } from "../options.js";

export function callCommand(): Command {
  return new Command("call")
    .summary("send a message to an agent")
    .description("Send a message to a container, the emulator or a deployed agent, and print the answer as it arrives.")
    .argument("<url>", "an origin, a Foundry endpoint, a protocol's route or a card's URL")
    .argument("[message]", "text or JSON (default, or with -: standard input)")
    .addOption(new Option("--protocol <name>", "default: the URL's, else the first that is served").choices(PROTOCOLS))
    .option("--context <id>", "go on in an A2A context, a Responses conversation or an Invocations session")
    .option("--task <id>", "answer a paused A2A task or response, or go on from a response")
    .option("--question <id>", "answer this question, and no other (A2A and Invocations)")
    .addOption(tokenOption())
    .addOption(timeoutOption("how long to wait for the whole answer", 1800))
    .option("--json", "print one JSON object when the turn has ended")
    .addHelpText(
      "after",
      examples({
        "An agent on this machine": 'agent-host call http://127.0.0.1:8088 "Hello"',
        "A deployed agent":
          'agent-host call https://ACCOUNT.services.ai.azure.com/api/projects/PROJECT/agents/NAME "Hello"',
        "A file, on another protocol": "agent-host call http://127.0.0.1:8088 --protocol invocations < request.json",
        "Answer a question": "agent-host call http://127.0.0.1:8088 yes --context CONTEXT --task TASK",
      }),
    )
    .action(async (url, message, options) => (await import("./call.js")).call(url, message, options));
}
