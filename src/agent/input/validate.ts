import type { StandardSchemaV1 as Schema } from "@standard-schema/spec";

const MANY_VALUES = 2000;
const FIRST_FAULT = { abortEarly: true };

/** The calls by which two libraries take `abortEarly`. Standard Schema has no such option. */
interface StopsEarly {
  safeParseAsync?(value: unknown, options: object): Promise<{ data?: unknown; error?: Schema.FailureResult }>;
  "~run"?(dataset: { value: unknown }, options: object): Schema.Result<unknown> | Promise<Schema.Result<unknown>>;
}

/**
 * Runs a schema once. Libraries collect every fault before they answer, and a list of empty rows has one for each
 * field of each row, which can fill the heap. So for a large value, Zod and Valibot stop at the first.
 */
export async function validate(schema: Schema & StopsEarly, value: unknown): Promise<Schema.Result<unknown>> {
  const standard = schema["~standard"];
  if (valuesLeft(value, MANY_VALUES) > 0) return standard.validate(value);
  if (standard.vendor === "valibot" && schema["~run"]) return schema["~run"]({ value }, { ...FIRST_FAULT });
  if (standard.vendor !== "zod" || !schema.safeParseAsync) return standard.validate(value);
  const { data, error } = await schema.safeParseAsync(value, FIRST_FAULT);
  return error ? { issues: error.issues } : { value: data };
}

/** Counts down for each value, and stops at zero. */
function valuesLeft(value: unknown, allowed: number): number {
  let left = allowed - 1;
  if (typeof value !== "object" || value === null) return left;
  for (const member of Object.values(value)) {
    if (left <= 0) break;
    left = valuesLeft(member, left);
  }
  return left;
}
