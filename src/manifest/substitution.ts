// The `${NAME}` syntax of azure.yaml, which is that of the Go library drone/envsubst.
import type { Variables } from "./variables.js";

/** `${NAME}` in any of its forms. */
export interface Reference {
  name: string;
  /** What stands after `:-` or `=`. */
  fallback?: Part[];
  /** The whole reference, if it applies one of the shell's string functions, as `${NAME:0:3}` does. */
  verbatim?: string;
}

export type Part = string | Reference;

/** A `${{...}}` expression, which Foundry fills in when a sandbox starts. */
export const FOUNDRY_EXPRESSION: RegExp = /\$\{\{([^{}]*)\}\}/g;

const NAME = String.raw`[\p{L}\d_]+`;
const TOKEN = new RegExp(
  [
    String.raw`(?<expression>\$?\$\{\{[^{}]*\}\})`,
    String.raw`(?<escape>\$\$|\\[\\/])`,
    String.raw`\$\{(?<name>${NAME})(?:\}|(?<opens>:[-=?+]|=)|(?<call>[:,^/#%](?:[^{}]|\{\w+\})*\}))`,
    String.raw`\$\{#(?<measured>${NAME})\}`,
    String.raw`\$\{|[^$\\}]+|.`,
  ].join("|"),
  "gsu",
);
const FALLBACK_DEPTH = 32;

/**
 * Splits a value into text and references, or gives `undefined` if azd cannot parse it. Under `env`, azd refuses a bare
 * `${{...}}` and turns `$${{...}}` into one. Its Foundry extensions, which read the other keys, leave one as it is.
 */
export function parseValue(text: string, under: "env" | "extension"): Part[] | undefined {
  const open: Part[][] = [[]];
  for (const { 0: token, groups = {} } of text.matchAll(TOKEN)) {
    const parts = open.at(-1) as Part[];
    const isTop = open.length === 1;
    const name = groups.name ?? groups.measured;
    if (name && groups.opens) {
      const fallback: Part[] = [];
      parts.push({ name, fallback });
      if (open.push(fallback) > FALLBACK_DEPTH) return undefined;
    } else if (name) parts.push(groups.call || groups.measured ? { name, verbatim: token } : { name });
    else if (groups.expression && under === "env") {
      if (!isTop || !token.startsWith("$$")) return undefined;
      parts.push(token.slice(1));
    } else if (token === "${") return undefined;
    else if (token === "}" && !isTop) open.pop();
    else parts.push(groups.escape && isTop ? token.slice(1) : token);
  }
  return open.length === 1 ? open[0] : undefined;
}

/** Expands a value as azd does, except that a string function, or a value that azd cannot parse, stays as written. */
export function expand(text: string, variables: Variables, under: "env" | "extension" = "env"): string {
  const join = (parts: Part[]): string =>
    parts
      .map((part) => {
        if (typeof part === "string") return part;
        const value = Object.hasOwn(variables, part.name) && variables[part.name];
        return value ? (part.verbatim ?? value) : join(part.fallback ?? []);
      })
      .join("");
  return join(parseValue(text, under) ?? parseValue(text, "extension") ?? [text]);
}

/** The names that would expand to nothing: those that are not set, and have no fallback. */
export function unsetNames(parts: Part[], isSet: (name: string) => boolean): string[] {
  return parts.flatMap((part) => {
    if (typeof part === "string" || isSet(part.name)) return [];
    return part.fallback ? unsetNames(part.fallback, isSet) : part.name;
  });
}
