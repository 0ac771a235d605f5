import { Command } from "commander";
import { examples } from "../help.js";

export function initCommand(): Command {
  return new Command("init")
    .summary("create a project that is ready to deploy")
    .description("Create an agent with a test, a Dockerfile and azure.yaml. Asks nothing and overwrites nothing.")
    .argument("<dir>", "the project's folder, which also names the agent")
    .addHelpText(
      "after",
      examples({ "A new folder": "agent-host init ticket-router", "The current folder": "agent-host init ." }),
    )
    .action(async (folder) => (await import("./init.js")).init(folder));
}
