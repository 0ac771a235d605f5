import { isJsonObject } from "../host/json.js";
import { checkRules, FUNCTION, listOf, type Rule, SWITCH, TEXT } from "../host/option-rules.js";

const [isText] = TEXT;
const isSchema = (value: unknown) => typeof Object(value)["~standard"]?.validate === "function";
const isMediaRange = (value: unknown) => typeof value === "string" && /^(\*\/\*|[\w.+-]+\/(\*|[\w.+-]+))$/.test(value);
const isSkill = (value: unknown) => isJsonObject(value) && [value.id, value.name, value.description].every(isText);

const SCHEMA: Rule = [isSchema, "a Standard Schema, such as one from Zod, Valibot or ArkType"];
const RULES = {
  name: TEXT,
  description: TEXT,
  version: TEXT,
  skills: listOf(isSkill, "{ id, name, description }"),
  fileTypes: listOf(isMediaRange, 'media types, such as ["application/pdf", "image/*"]'),
  durable: SWITCH,
  input: SCHEMA,
  output: SCHEMA,
  run: FUNCTION,
};

export function checkAgent(agent: unknown): void {
  checkRules("defineAgent()", agent, RULES, ["name", "description", "run"]);
}
