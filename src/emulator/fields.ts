// Reading JSON that a caller or a program wrote, in which any field may be missing or of another type.
import { isJsonObject, parseJson } from "../host/json.js";
import { type Path, valueAt } from "./manifest/index.js";

const JSON_DEPTH = 256;

/** The JSON value that a text holds, or `undefined`. */
export function jsonIn(text: string): unknown {
  try {
    return parseJson(text, JSON_DEPTH);
  } catch {
    return undefined;
  }
}

export function objectIn(text: string): Record<string, unknown> | undefined {
  const value = jsonIn(text);
  return isJsonObject(value) ? value : undefined;
}

/** An empty text counts as missing. */
export function textAt(data: unknown, ...path: Path): string | undefined {
  const value = valueAt(data, path);
  return typeof value === "string" && value ? value : undefined;
}

export function listAt(data: unknown, ...path: Path): unknown[] {
  const value = valueAt(data, path);
  return Array.isArray(value) ? value : [];
}
