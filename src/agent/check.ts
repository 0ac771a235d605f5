import { ConfigError } from "../host/errors.js";
import { isJsonObject } from "../host/json.js";
import type { Agent } from "./define.js";

const isText = (value: unknown) => typeof value === "string" && value.trim() !== "";
const isSchema = (value: unknown) => typeof (value as Agent["input"])?.["~standard"]?.validate === "function";
const isMediaRange = (value: unknown) => typeof value === "string" && /^(\*\/\*|[\w.+-]+\/(\*|[\w.+-]+))$/.test(value);
const isSkill = (value: unknown) => isJsonObject(value) && [value.id, value.name, value.description].every(isText);

type Test = (value: unknown) => boolean;

function optional(test: Test): Test {
  return (value) => value === undefined || test(value);
}

function listOf(test: Test): Test {
  return (value) => Array.isArray(value) && value.every(test);
}

const RULES: Record<string, [Test, string]> = {
  name: [isText, "text"],
  description: [isText, "text"],
  version: [optional(isText), "text"],
  skills: [optional(listOf(isSkill)), "a list of { id, name, description }"],
  fileTypes: [optional(listOf(isMediaRange)), 'a list of media types, such as ["application/pdf", "image/*"]'],
  input: [optional(isSchema), "a Standard Schema, such as one from Zod, Valibot or ArkType"],
  output: [optional(isSchema), "a Standard Schema, such as one from Zod, Valibot or ArkType"],
  run: [(value) => typeof value === "function", "a function"],
};

/** Throws for what the compiler would have refused. A misspelled `input` must not turn validation off. */
export function checkAgent(agent: unknown): void {
  if (!isJsonObject(agent)) throw new ConfigError("An agent must be an object: see defineAgent().");
  const stray = Object.keys(agent).find((key) => !Object.hasOwn(RULES, key));
  if (stray) throw new ConfigError(`An agent has no "${stray}". It has ${Object.keys(RULES).join(", ")}.`);
  for (const [key, [test, expected]] of Object.entries(RULES)) {
    if (!test(agent[key])) throw new ConfigError(`An agent's ${key} must be ${expected}.`);
  }
}
