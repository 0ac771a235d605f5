import { Command, Option } from "commander";
import { examples } from "../help.js";

export function initCommand(): Command {
  return new Command("init")
    .summary("create a project that is ready to deploy")
    .description("Create an agent with a test, a Dockerfile and azure.yaml. Asks nothing and overwrites nothing.")
    .argument("<dir>", "the project's folder, which also names the agent")
    .addOption(
      new Option("--template <name>", "agent has no model, and chat has a model and a tool")
        .choices(["agent", "chat"])
        .default("agent"),
    )
    .addHelpText(
      "after",
      examples({
        "A new folder": "agent-host init ticket-router",
        "The current folder": "agent-host init .",
        "With a model and a tool": "agent-host init shop --template chat",
      }),
    )
    .action(async (folder, { template }) => (await import("./init.js")).init(folder, template));
}
