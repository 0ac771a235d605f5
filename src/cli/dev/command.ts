import { Command, InvalidArgumentError, Option } from "commander";
import { examples } from "../help.js";
import { envOption } from "../options.js";

export function devCommand(): Command {
  const a2a = new Option("--a2a <mode>", "default: native if the version declares a2a, else bridge");
  return new Command("dev")
    .summary("run the agent in a local Foundry, with an inspector")
    .description(
      "Run the agent behind a local copy of Foundry's gateway, with a process for each session and a web page that " +
        "shows what happens. Name, protocols, card, variables and command come from azure.yaml, if there is one, and " +
        "further variables from .env.",
    )
    .usage("[options] [-- command...]")
    .argument("[command...]", "what starts the agent (default: startupCommand, else npm start)")
    .option("--port <number>", "the emulator's port; 0 takes a free one", wholeNumber(0, 65_535), 8090)
    .option("--name <name>", "the agent's name in the URLs (default: the manifest's, else agent)")
    .option("--service <name>", "serve only this agent of azure.yaml (default: all of them)")
    .addOption(a2a.choices(["native", "bridge", "refused"]))
    .option("--no-identity", "withhold the identity headers, as a preview gateway may")
    .addOption(envOption())
    .option("--max-sandboxes <number>", "how many run at once (default: 10)", wholeNumber(1, 100))
    .option("--idle-seconds <number>", "when an idle one stops (default: the manifest's, else 900)", wholeSeconds)
    .option("--ready-seconds <number>", "how long one has to get ready (default: 30)", wholeSeconds)
    .option("--models <url>", "an OpenAI-style server, such as Ollama, or a Foundry project, for the agent's models")
    .option("--no-task-service", "refuse the task service, as a project without that preview may")
    .option("--call-id-seconds <number>", "when storage stops accepting a call id (default: never)", wholeSeconds)
    .option("--no-watch", "do not restart when the source changes")
    .option("--verbose", "show every line that the agent writes")
    .addHelpText(
      "after",
      examples({
        "The project in this folder": "agent-host dev",
        "Any program that keeps the container contract": "agent-host dev -- node --import tsx src/main.ts",
        "With the models of a local Ollama": "agent-host dev --models http://localhost:11434/v1",
        "As in a project where native A2A is not switched on": "agent-host dev --a2a refused",
        "See what survives when sandboxes stop": "agent-host dev --idle-seconds 5",
      }),
    )
    .action(async (command, options) => (await import("./dev.js")).dev(command, options));
}

function wholeNumber(min: number, max: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from ${min} to ${max}.`);
  };
}

const wholeSeconds = wholeNumber(1, 86_400);
