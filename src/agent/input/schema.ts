import type { StandardSchemaV1 as Schema } from "@standard-schema/spec";
import { HostError } from "../../host/errors.js";
import type { JsonLimits } from "../../host/json.js";
import { findJson, holdsJson } from "./find-json.js";
import { kindOf } from "./schema-kind.js";
import { validate } from "./validate.js";

export { isText, jsonSchemaOf } from "./schema-kind.js";

const JSON_SCALAR = /^(true|false|null|-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?)$/i;

/** Runs a schema once: on the text itself if it is a text schema, else on the JSON in the text. */
export async function validateText(schema: Schema, text: string, limits: JsonLimits): Promise<Schema.Result<unknown>> {
  const kind = kindOf(schema, "input");
  if (kind === "text") return validate(schema, text);
  if (!text.trim()) {
    const nothing = await validate(schema, undefined);
    return nothing.issues ? refusal("It is empty.") : nothing;
  }
  // Where the schema does not say what it takes, the form of the text decides.
  if (kind === "unstated" && !holdsJson(text) && !JSON_SCALAR.test(text.trim())) return validate(schema, text);
  let value: unknown;
  try {
    value = findJson(text, limits);
  } catch (error) {
    if (!(error instanceof HostError)) throw error;
    return refusal(error.message);
  }
  return validate(schema, value);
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
