import { Command } from "commander";
import { examples } from "../help.js";

export function buildCommand(): Command {
  return new Command("build")
    .summary("compile the project into dist/, ready for a quick start")
    .description(
      "Compile with tsc, and build this library and the named packages into a few files. " +
        "Each of your own files stays a file, and every other package is loaded from node_modules.",
    )
    .argument("[packages...]", "more packages to build in: plain JavaScript that reads no files of its own")
    .addHelpText("after", examples({ "With a model client": "agent-host build zod openai" }))
    .action(async (packages) => (await import("./build.js")).build(packages));
}
