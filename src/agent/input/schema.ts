import type { StandardSchemaV1 as Schema, StandardJSONSchemaV1 } from "@standard-schema/spec";
import type { HostError } from "../../host/errors.js";
import { findJson } from "./find-json.js";

/** Checks the JSON in a text. For a schema of text, such as `z.string()`, the text itself will do. */
export async function validateText(schema: Schema, text: string, maxDepth: number): Promise<Schema.Result<unknown>> {
  const { validate } = schema["~standard"];
  if (!text.trim()) {
    const nothing = await validate(isText(schema, "input") ? text : undefined);
    return nothing.issues ? refusal("It is empty.") : nothing;
  }
  const found = tryJson(text, maxDepth);
  const asJson = "value" in found ? await validate(found.value) : refusal(found.fault);
  if (!asJson.issues) return asJson;
  const asText = await validate(text);
  // A schema that takes anything would otherwise take broken JSON for text.
  if (!asText.issues) return (await validate({})).issues ? asText : asJson;
  if (isText(schema, "input")) return asText;
  if ("value" in found || /[{[`]/.test(text)) return asJson;
  return refusal(`${found.fault} As plain text: ${asText.issues[0]?.message}`);
}

function tryJson(text: string, maxDepth: number): { value: unknown } | { fault: string } {
  try {
    return { value: findJson(text, maxDepth) };
  } catch (error) {
    return { fault: (error as HostError).message };
  }
}

function refusal(message: string): Schema.FailureResult {
  return { issues: [{ message }] };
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

const textSchemas = { input: new WeakMap<Schema, boolean>(), output: new WeakMap<Schema, boolean>() };

/** Whether one side of a schema is known to be strings only. After a transform, the output side is not known. */
export function isText(schema: Schema, side: "input" | "output"): boolean {
  const known = textSchemas[side];
  if (!known.has(schema)) known.set(schema, jsonSchemaOf(schema, side)?.type === "string");
  return known.get(schema) === true;
}
