import { ConfigError } from "./errors.js";
import { isJsonObject } from "./json.js";

/** A test of an option's value, and the words for what passes it. */
export type Rule = readonly [test: (value: unknown) => boolean, expected: string];

export const FUNCTION: Rule = [(value) => typeof value === "function", "a function"];
export const SWITCH: Rule = [(value) => typeof value === "boolean", "true or false"];
export const TEXT: Rule = [(value) => typeof value === "string" && value.trim() !== "", "text that is not empty"];
export const OBJECT: Rule = [isJsonObject, "an object"];

export function atLeast(least: number): Rule {
  return [(value) => Number.isFinite(value) && (value as number) >= least, `a number of at least ${least}`];
}

export function withMethods(...names: string[]): Rule {
  const test = (value: unknown) => names.every((name) => typeof Object(value)[name] === "function");
  return [test, `an object with ${names.map((name) => `${name}()`).join(", ")}`];
}

export function listOf(test: Rule[0], expected: string): Rule {
  return [(value) => Array.isArray(value) && value.every(test), `a list of ${expected}`];
}

/** In JavaScript, a misspelled store or lifetime would otherwise lose data without a word. */
export function refuseStrays(owner: string, options: object, names: string[]): void {
  const stray = Object.keys(options).find((key) => !names.includes(key));
  if (stray) throw new ConfigError(`${owner} has no "${stray}". It has ${names.join(", ")}.`);
}

/** Throws for what the compiler would have refused, such as `"false"`, which would turn a switch on. */
export function checkRules(
  owner: string,
  options: unknown,
  rules: Record<string, Rule>,
  required: string[] = [],
): void {
  if (!isJsonObject(options)) throw new ConfigError(`${owner} takes an object.`);
  refuseStrays(owner, options, Object.keys(rules));
  for (const [key, [test, expected]] of Object.entries(rules)) {
    const isLeftOut = options[key] === undefined && !required.includes(key);
    if (!isLeftOut && !test(options[key])) throw new ConfigError(`${owner}: ${key} must be ${expected}.`);
  }
}
