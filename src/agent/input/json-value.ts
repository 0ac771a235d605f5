/**
 * The JSON text of a value. Where JSON would change or drop a part of it, it throws a `TypeError` that names the path
 * and quotes no value. A `Date`, any other object with `toJSON()` and a property that is `undefined` are fine.
 *
 * @param what Names the value in the error, such as "The agent's result".
 */
export function toJsonText(value: unknown, what: string): string {
  const fault = faultIn(value, []);
  if (!fault) return JSON.stringify(value);
  const path = fault.path.reverse().map((key) => (typeof key === "number" ? `[${key}]` : `.${key}`));
  const place = path.length > 0 ? `holds ${fault.found} at ${path.join("").replace(/^\./, "")}` : `is ${fault.found}`;
  throw new TypeError(`${what} must be JSON, but it ${place}.`);
}

interface Fault {
  found: string;
  /** From the inside out. */
  path: (string | number)[];
}

function faultIn(value: unknown, parents: object[]): Fault | undefined {
  if (typeof value === "string" || typeof value === "boolean" || value === null) return undefined;
  if (typeof value === "number") return Number.isFinite(value) ? undefined : { found: String(value), path: [] };
  if (typeof value !== "object") return { found: value === undefined ? "undefined" : `a ${typeof value}`, path: [] };
  const found = parents.includes(value) ? "a circular reference" : lostKind(value);
  if (found) return { found, path: [] };
  parents.push(value);
  const converted = hasToJson(value) ? value.toJSON() : value;
  const fault = converted === value ? faultInMembers(value, parents) : faultIn(converted, parents);
  parents.pop();
  return fault;
}

function faultInMembers(value: object, parents: object[]): Fault | undefined {
  const isArray = Array.isArray(value);
  for (const key of isArray ? value.keys() : Object.keys(value)) {
    const member = (value as Record<string | number, unknown>)[key];
    const fault = member === undefined && !isArray ? undefined : faultIn(member, parents);
    fault?.path.push(key);
    if (fault) return fault;
  }
  return undefined;
}

/** Names an object whose content is not in its own properties, or which would pass for a success. */
function lostKind(value: object): string | undefined {
  if (Array.isArray(value)) return undefined;
  if (value instanceof Error) return `an error (${value.name})`;
  if (Buffer.isBuffer(value)) return "a Buffer";
  if (value instanceof Date) return Number.isNaN(value.getTime()) ? "an invalid Date" : undefined;
  if (hasToJson(value)) return undefined;
  if (value instanceof RegExp) return "a RegExp";
  if (Symbol.toStringTag in value) return `a ${value[Symbol.toStringTag]}`;
  if (Symbol.asyncIterator in value) return "a stream";
  return Symbol.iterator in value ? "an iterable" : undefined;
}

function hasToJson(value: object): value is { toJSON(): unknown } {
  return "toJSON" in value && typeof value.toJSON === "function";
}
