import type { AgentFile } from "../context.js";
import type { Agent } from "../define.js";
import { invalidInput } from "../errors.js";
import { theOnly } from "./find-json.js";
import { describeIssues, isText, validateText } from "./schema.js";

/** A caller's message as it was sent. Data, if there is any, comes before text. */
export interface Sent {
  texts: string[];
  data: unknown[];
  files: AgentFile[];
}

export function textOf({ texts, data }: Sent): string {
  const parts = data.length > 0 ? data.map(asText) : texts;
  return parts.join("\n").replace(/^\uFEFF/, "");
}

export function asText(value: unknown): string {
  return typeof value === "string" ? value : JSON.stringify(value);
}

/** The first argument of `run`. */
export async function decodeInput({ input: schema }: Agent, sent: Sent, maxDepth: number): Promise<unknown> {
  if (!schema) return textOf(sent);
  // Parts can be split anywhere, even inside a JSON string, so nothing may come between them.
  const text = isText(schema, "input") ? textOf(sent) : sent.texts.join("");
  const result = await (sent.data.length > 0
    ? schema["~standard"].validate(theOnly(sent.data))
    : validateText(schema, text, maxDepth));
  if (result.issues) throw invalidInput(`The input is not valid. ${describeIssues(result.issues, true)}`);
  return result.value;
}
