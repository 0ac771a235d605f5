import type { StandardSchemaV1 as Schema } from "@standard-schema/spec";
import { HostError } from "../../host/errors.js";
import { cloneJson, type JsonLimits, parseExactJson } from "../../host/json.js";
import type { AgentFile } from "../context.js";
import { invalidInput } from "../errors.js";
import { findJson, holdsJson, theOnly } from "./find-json.js";
import { describeIssues, validateText } from "./schema.js";
import { isText } from "./schema-kind.js";
import { validate } from "./validate.js";

export { checkFiles } from "./files.js";

/** A caller's message as it was sent: every part, in order. */
export interface Sent {
  parts: ({ text: string } | DataPart)[];
  files: AgentFile[];
}

interface DataPart {
  data: unknown;
  /** The JSON as it was written, if `data` has lost digits or a repeated key. */
  source?: string;
}

/** The parts joined by newlines. Data other than a string is given as JSON text. */
export function textOf({ parts }: Pick<Sent, "parts">): string {
  const texts = parts.map((part) => ("text" in part ? part.text : (part.source ?? asText(part.data))));
  return texts.join("\n").replace(/^\uFEFF/, "");
}

export function asText(value: unknown): string {
  return typeof value === "string" ? value : JSON.stringify(value);
}

/**
 * An input or an answer as its schema gives it. A text schema gets the text as it was sent, and any other gets the
 * JSON. The schema runs once. Bad input throws a `VALIDATION_ERROR`.
 */
export async function decodeInput(schema: Schema | undefined, sent: Sent, limits: JsonLimits): Promise<unknown> {
  if (!schema) return textOf(sent);
  const result = await validateParts(schema, sent, limits);
  if (result.issues) throw invalidInput(`The input is not valid. ${describeIssues(result.issues, true)}`);
  return result.value;
}

async function validateParts(schema: Schema, sent: Sent, limits: JsonLimits): Promise<Schema.Result<unknown>> {
  const data = sent.parts.filter((part) => "data" in part);
  if (isText(schema, "input")) {
    const isNothing = sent.parts.length === 1 && data.length === 1 && (data[0]?.data ?? null) === null;
    return validate(schema, isNothing ? data[0]?.data : textOf(sent));
  }
  // Parts can be split anywhere, even inside a JSON string, so nothing may come between them.
  const text = sent.parts.map((part) => ("text" in part ? part.text : "")).join("");
  if (data.length === 0) return validateText(schema, text, limits);
  let value: unknown;
  try {
    const values = data.map((part) => (part.source ? parseExactJson(part.source, limits) : cloneJson(part.data)));
    // Prose beside data is like prose around a fence.
    value = theOnly(holdsJson(text) ? [...values, findJson(text, limits)] : values);
  } catch (error) {
    if (!(error instanceof HostError)) throw error;
    return { issues: [{ message: error.message }] };
  }
  return validate(schema, value);
}
