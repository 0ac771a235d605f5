// What the storage service accepts, written from its specification. The library's client has checks of its own, and
// sharing them would hide a mistake in either.
import * as v from "valibot";
import { StorageError } from "../../foundry/storage-error.js";
import { isJsonObject } from "../../host/json.js";

const VALUE_BYTES = 1024 * 1024;

/** The service does not say what a character is. UTF-16 units are the stricter reading. */
function text(min: number, max: number) {
  const rule = `must be well-formed text of ${min} to ${max} characters`;
  const isWellFormed = (value: string) => Buffer.from(value).toString() === value;
  return v.pipe(v.string(rule), v.minLength(min, rule), v.maxLength(max, rule), v.check(isWellFormed, rule));
}

function wholeNumber(min: number, max: number, rule: string) {
  return v.pipe(v.number(rule), v.integer(rule), v.minValue(min, rule), v.maxValue(max, rule));
}

const OBJECT = v.custom<Record<string, unknown>>(isJsonObject, "must be a JSON object");
const TTL_RULE = "must be a whole number from 1 to 2147483647, or -1";
const TAG_NAME = v.pipe(v.string(), v.regex(/^[\w.-]{1,64}$/, "must have names of 1 to 64 letters, digits, _, . or -"));

const RULES = {
  name: text(1, 128),
  key: text(1, 128),
  description: v.nullable(text(0, 1024)),
  user_isolation: v.optional(v.boolean("must be true or false"), false),
  item_ttl_seconds: v.optional(v.pipe(wholeNumber(-1, 2 ** 31 - 1, TTL_RULE), v.notValue(0, TTL_RULE)), 30 * 86_400),
  // As pairs, because a record schema skips a tag that is called `constructor`.
  tags: v.pipe(
    v.nullish(OBJECT, {}),
    v.transform((tags): unknown => Object.entries(tags)),
    v.array(v.tuple([TAG_NAME, text(0, 256)])),
    v.maxLength(16, "must have at most 16 members"),
    v.transform((pairs) => Object.fromEntries(pairs)),
  ),
  value: v.pipe(
    OBJECT,
    v.transform((value) => JSON.stringify(value)),
    v.check((json) => Buffer.byteLength(json) <= VALUE_BYTES, `must be at most ${VALUE_BYTES} bytes as JSON`),
  ),
  order: v.optional(v.picklist(["asc", "desc"], 'must be "asc" or "desc"'), "desc"),
  limit: v.pipe(
    v.optional(v.string(), "20"),
    v.transform((limit) => (/^\d+$/.test(limit) ? Number(limit) : 0)),
    wholeNumber(1, 100, "must be a whole number from 1 to 100"),
  ),
};

/** A field's value as the service keeps it, or its default. Throws the 400 that names the field. */
export function readField<Name extends keyof typeof RULES>(
  name: Name,
  sent: unknown,
): v.InferOutput<(typeof RULES)[Name]> {
  const result = v.safeParse(RULES[name], sent);
  if (!result.success) throw invalid(name, result.issues[0].message);
  return result.output;
}

export function invalid(param: string, rule: string): StorageError {
  return new StorageError("invalid", `${param} ${rule}.`, { param });
}
