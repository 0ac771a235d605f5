import type { StandardSchemaV1 as Schema, StandardJSONSchemaV1 } from "@standard-schema/spec";
import { HostError } from "../host/errors.js";
import { findJson } from "./find-json.js";

/** Checks the JSON in a text. For a schema of text, such as `z.string()`, the text itself will do. */
export async function validateText(schema: Schema, text: string, maxDepth: number): Promise<Schema.Result<unknown>> {
  const { validate } = schema["~standard"];
  if (!text.trim()) {
    const nothing = await validate(undefined);
    return nothing.issues ? { issues: [{ message: "It is empty." }] } : nothing;
  }
  let asJson: Schema.Result<unknown>;
  let isJson = true;
  try {
    asJson = await validate(findJson(text, maxDepth));
    if (!asJson.issues) return asJson;
  } catch (error) {
    if (!(error instanceof HostError)) throw error;
    asJson = { issues: [{ message: error.message }] };
    isJson = false;
  }
  const asText = await validate(text);
  // A schema that takes anything would otherwise take broken JSON for text.
  if (!asText.issues) return (await validate({})).issues ? asText : asJson;
  if (takesText(schema)) return asText;
  return isJson || /[{[`]/.test(text) ? asJson : { issues: [...asJson.issues, ...asText.issues] };
}

const MOST_ISSUES = 50;
const LONGEST_ISSUE = 300;

/** One line for each issue would be as long as hostile input, so the list and its entries are cut. */
export function describeIssues(issues: readonly Schema.Issue[], withMessages: boolean): string {
  const shown = issues.slice(0, MOST_ISSUES).map(({ path = [], message }) => {
    const keys = path.map((segment) => String(typeof segment === "object" ? segment.key : segment)).join(".");
    if (!withMessages) return cut(keys) || "(the whole value)";
    return keys ? `${cut(keys)}: ${cut(message)}` : cut(message);
  });
  if (issues.length > shown.length) shown.push(`and ${issues.length - shown.length} more`);
  return shown.join("; ");
}

function cut(text: string): string {
  return text.length > LONGEST_ISSUE ? `${text.slice(0, LONGEST_ISSUE)}...` : text;
}

/** The JSON Schema of one side of a schema, if its library offers Standard JSON Schema and can express it. */
export function jsonSchemaOf(schema: Schema, side: "input" | "output"): Record<string, unknown> | undefined {
  try {
    return (schema as Schema & StandardJSONSchemaV1)["~standard"].jsonSchema[side]({ target: "draft-2020-12" });
  } catch {
    return undefined;
  }
}

const textSchemas = new WeakMap<Schema, boolean>();

/** Whether a schema is known to take strings only. */
export function takesText(schema: Schema): boolean {
  if (!textSchemas.has(schema)) textSchemas.set(schema, jsonSchemaOf(schema, "input")?.type === "string");
  return textSchemas.get(schema) === true;
}
