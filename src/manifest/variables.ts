import { existsSync } from "node:fs";
import { join } from "node:path";
import { parseEnv } from "node:util";
import { jsonIn, textAt } from "../host/fields.js";
import { readText } from "./project-file.js";

export type Variables = Readonly<Record<string, string | undefined>>;

/** The names that Foundry owns, and refuses among an agent's variables. */
export const RESERVED_NAME: RegExp = /^(FOUNDRY_|AGENT_|PORT$)/;

/** What azd expands from: the selected environment under `.azure/`, over the variables of this process. */
export function azdVariables(folder: string): Variables {
  const read = (...path: string[]) => {
    const file = join(folder, ".azure", ...path);
    return existsSync(file) ? readText(file) : undefined;
  };
  const name = process.env.AZURE_ENV_NAME || textAt(jsonIn(read("config.json") ?? ""), "defaultEnvironment");
  return { ...process.env, ...(name && parseEnv(read(name, ".env") ?? "")) };
}
