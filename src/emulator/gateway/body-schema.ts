import * as v from "valibot";
import { Refusal } from "../refusal.js";
import type { Call } from "./call.js";

/** The call's body as the schema reads it. Throws a 400 that names the first field that is wrong. */
export async function bodyOf<Schema extends v.GenericSchema>(
  call: Call,
  schema: Schema,
): Promise<v.InferOutput<Schema>> {
  const result = v.safeParse(schema, await call.object(), { abortEarly: true });
  if (result.success) return result.output;
  const [issue] = result.issues;
  throw new Refusal("bad_request", `${v.getDotPath(issue) ?? "The body"}: ${issue.message}`);
}
