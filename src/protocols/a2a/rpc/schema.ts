// The pieces that both versions' parameters are checked with. No message repeats the value, which can be huge.
import { isDeepStrictEqual } from "node:util";
import { RequestMalformedError } from "@a2a-js/sdk/errors";
import * as v from "valibot";
import { isJsonObject } from "../../../host/json.js";

export type Params = Record<string, unknown>;
export type ParamsSchema = v.GenericSchema<unknown, Params>;

export const text = v.string("must be a string");
export const id = v.pipe(text, v.regex(/\S/, "must not be empty"));
export const flag = v.boolean("must be true or false");
export const struct = v.custom<Params>(isJsonObject, "must be an object");
export const base64 = v.pipe(text, v.check(isBase64, "must be base64"));
export const texts = v.array(text, "must be a list");
export const referenceTaskIds = v.pipe(texts, v.maxLength(100, "must not name more than 100 tasks"));

/** Protobuf's JSON form allows a number to be quoted. */
export function count(min: number, max = 2 ** 31 - 1): v.GenericSchema<unknown, unknown> {
  const isCount = (value: unknown) =>
    (typeof value === "number" || typeof value === "string") &&
    /^\d+$/.test(`${value}`) &&
    +value >= min &&
    +value <= max;
  return v.pipe(v.custom(isCount, `must be a whole number from ${min} to ${max}`), v.transform(Number));
}

export function parts(part: ParamsSchema): v.GenericSchema<unknown, Params[]> {
  return v.pipe(v.array(part, "must be a list"), v.nonEmpty("must not be empty"));
}

/** An object with these fields. As protobuf's JSON form allows, names may be in snake case and null means absent. */
export function fields(required: v.ObjectEntries, optional: v.ObjectEntries = {}): ParamsSchema {
  const entries = { ...required };
  for (const [name, schema] of Object.entries(optional)) entries[name] = v.nullish(schema);
  const names = Object.keys(entries).filter((name) => /[A-Z]/.test(name));
  const spellings = names.map((name) => [name, name.replace(/[A-Z]/g, "_$&").toLowerCase()] as const);
  const twice = (object: Params) =>
    spellings.find(([camel, snake]) => {
      const isSetTwice = (object[snake] ?? null) !== null && (object[camel] ?? null) !== null;
      return isSetTwice && !isDeepStrictEqual(object[snake], object[camel]);
    });
  return v.pipe(
    struct,
    v.check(
      (object) => !twice(object),
      ({ input }) => `must not give ${twice(input)?.join(" and ")} different values`,
    ),
    v.transform(camelCased),
    v.object(entries, "is required"),
  );
}

export function camelCased(object: Params): Params {
  let result = object;
  for (const name in object) {
    if (!name.includes("_")) continue;
    if (result === object) result = { ...object };
    result[name.replace(/_([a-z])/g, (_, letter) => letter.toUpperCase())] ??= object[name];
  }
  return result;
}

function isBase64(value: string): boolean {
  // Tools such as `base64` wrap their output.
  const digits = value.replace(/\r?\n/g, "").replace(/==?$/, "");
  return digits.length % 4 !== 1 && !/[^\w+/-]/.test(digits);
}

/** Checks the raw JSON, because the SDK's decoders coerce whatever they get. Unknown fields are dropped. */
export function checkParams(schema: ParamsSchema, params: unknown): Params {
  const result = v.safeParse(schema, params ?? {}, { abortEarly: true });
  if (result.success) return result.output;
  const [{ path = [], message }] = result.issues;
  const place = path.map(({ key }) => (typeof key === "number" ? `[${key}]` : `.${key}`)).join("");
  throw new RequestMalformedError(`params${place} ${message}.`);
}
