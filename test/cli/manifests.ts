import { readFileSync } from "node:fs";
import { folderWith } from "../support/folder.ts";
import { agentHost } from "./command.ts";

export const TEMPLATE = readFileSync("templates/agent/azure.yaml", "utf8");
const DOCKERFILE = readFileSync("templates/agent/Dockerfile", "utf8");

/** The template's manifest with each key of `edits` replaced by its value. */
export function edited(edits) {
  return Object.entries(edits).reduce((text, [old, replacement]) => {
    if (!text.includes(old)) throw new Error(`The manifest has no ${old}`);
    return text.replace(old, () => replacement);
  }, TEMPLATE);
}

export function withEnv(variables) {
  const lines = Object.entries(variables).map(([name, value]) => `${name}: ${JSON.stringify(value)}`);
  return edited({ "LOG_LEVEL: info": lines.join("\n      ") });
}

/** Runs `check --no-run --json`. `found` has each finding as its severity, its rule and the text of its line. */
export async function checkManifest(manifest, { files, args = [] } = {}) {
  const cwd = folderWith({ "azure.yaml": manifest, Dockerfile: DOCKERFILE, ...files });
  const result = await agentHost(["check", "--no-run", "--json", ...args], { cwd });
  const lines = (file) => String({ "azure.yaml": manifest, ...files }[file]).split("\n");
  const found = result.json.findings.map(
    ({ severity, rule, file, line }) => `${severity} ${rule} @ ${lines(file)[line - 1].trim()}`,
  );
  return { ...result, found, cwd };
}
