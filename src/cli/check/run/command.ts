import { existsSync } from "node:fs";
import { join } from "node:path";
import { objectIn, textAt } from "../../../host/fields.js";
import { type Manifest, readText } from "../../../manifest/index.js";

/**
 * The command that starts the agent. npm dies of SIGTERM and hides how the agent ended, and no image should run it.
 * So a script is run by a shell that outlives the signal and exits with the agent's code.
 */
export function observableCommand({ command, folder }: Manifest): string[] {
  const name = /^(?:npm|pnpm|yarn) (?:run |run-script )?([\w:-]+)$/.exec(command.join(" "))?.[1];
  const path = join(folder, "package.json");
  if (!name || !existsSync(path) || process.platform === "win32") return command;
  const project = objectIn(readText(path));
  const [before, script] = [`pre${name}`, name].map((key) => textAt(project, "scripts", key));
  if (!script) return command;
  const lines = ["trap : TERM", 'PATH="$PWD/node_modules/.bin:$PATH"', before && `(${before}\n) || exit`, script];
  return ["/bin/sh", "-c", lines.join("\n")];
}
