import fc from "fast-check";

/** `FUZZ_SEED=7 FUZZ_SCALE=20 npx vitest run test/fuzz` searches elsewhere, and for longer. */
export function runs(count) {
  return { seed: Number(process.env.FUZZ_SEED ?? 1), numRuns: count * Number(process.env.FUZZ_SCALE ?? 1) };
}

export const anyText = fc.oneof(
  fc.string({ unit: "binary" }),
  fc.constantFrom("", " ", "\0", "\ud800", "__proto__", "constructor", "toString", "-1", "1e3", "x".repeat(3000)),
);

const anyValue = fc.oneof(
  anyText,
  fc.jsonValue({ maxDepth: 2 }),
  fc.constantFrom(undefined, null, true, 0, -1, 1, 0.5, 2 ** 31, 1e308, [], [null], [[]], {}, { toString: 1 }),
);

/** The path of each value inside a JSON value. */
function pathsIn(value) {
  if (typeof value !== "object" || value === null) return [];
  return Object.keys(value).flatMap((key) => [[key], ...pathsIn(value[key]).map((path) => [key, ...path])]);
}

function changedAt(value, [key, ...rest], change) {
  if (typeof value !== "object" || value === null) return value;
  const changed = rest.length > 0 ? { [key]: changedAt(value[key], rest, change) } : change(key, value[key]);
  return Array.isArray(value) ? Object.assign([...value], { [key]: changed[key] }) : { ...value, ...changed };
}

const snakeCase = (name) => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
const change = fc.oneof(
  { weight: 4, arbitrary: anyValue.map((other) => (key) => ({ [key]: other })) },
  fc.tuple(anyText, anyValue).map(([name, other]) => (key, value) => ({ [name]: other, [key]: value })),
  anyValue.map((other) => (key, value) => ({ [key]: undefined, [snakeCase(key)]: other ?? value })),
);

/** A JSON value with one or two members replaced, removed, added or renamed. */
export function damagedJson(value) {
  return fc
    .array(fc.tuple(fc.constantFrom(...pathsIn(value)), change), { minLength: 1, maxLength: 2 })
    .map((changes) => changes.reduce((result, [path, change]) => changedAt(result, path, change), value));
}

/** Functions that overwrite, insert or remove bytes in up to three places. */
export const byteDamage = fc
  .array(fc.tuple(fc.noBias(fc.nat()), fc.nat(2), fc.uint8Array({ maxLength: 2 })), { minLength: 1, maxLength: 3 })
  .map((splices) => (original) => {
    const bytes = [...Buffer.from(original)];
    for (const [at, removed, added] of splices) bytes.splice(at % (bytes.length + 1), removed, ...added);
    return Buffer.from(bytes);
  });
