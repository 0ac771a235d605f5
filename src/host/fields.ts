// Reading JSON that a caller or a program wrote, in which any field may be missing or of another type.
import { isJsonObject, parseJson } from "./json.js";

const JSON_DEPTH = 256;

/** Keys and indexes that lead to a value. */
export type Path = readonly (string | number)[];

/** The JSON value that a text holds, or `undefined`. */
export function jsonIn(text: string): unknown {
  try {
    return parseJson(text, { jsonDepth: JSON_DEPTH, jsonValues: Infinity });
  } catch {
    return undefined;
  }
}

export function objectIn(text: string): Record<string, unknown> | undefined {
  const value = jsonIn(text);
  return isJsonObject(value) ? value : undefined;
}

/** The value at a path, or `undefined`. */
export function valueAt(data: unknown, path: Path): unknown {
  const child = (parent: unknown, key: string | number) =>
    typeof parent === "object" && parent && Object.hasOwn(parent, key) ? Reflect.get(parent, key) : undefined;
  return path.reduce(child, data) ?? undefined;
}

/** An empty text counts as missing. */
export function textAt(data: unknown, ...path: Path): string | undefined {
  const value = valueAt(data, path);
  return typeof value === "string" && value ? value : undefined;
}

/** The keys of the map or list at a path. */
export function keysAt(data: unknown, path: Path): (string | number)[] {
  const value = valueAt(data, path);
  return Array.isArray(value) ? [...value.keys()] : isJsonObject(value) ? Object.keys(value) : [];
}

export function listAt(data: unknown, ...path: Path): unknown[] {
  const value = valueAt(data, path);
  return Array.isArray(value) ? value : [];
}
