import { isJsonObject } from "../../../host/json.js";
import type { Findings, Place } from "../finding.js";

/** What a value may be. Without `keys` or `each`, it is text. */
export interface Shape {
  required?: boolean;
  /** The most characters of a text, or entries of a list or map. */
  max?: number;
  oneOf?: string[];
  /** A pattern, and how to say it. */
  like?: [RegExp, string];
  /** The keys of a map. */
  keys?: Record<string, Shape>;
  /** What becomes of a map's other keys. By default they are not judged. */
  otherKeys?: "refused" | "dropped";
  /** The items of a list. */
  each?: Shape;
  /** Another rule judges it. */
  any?: true;
}

export function* checkShape(rule: string, place: Place, shape: Shape): Findings {
  const { value, label } = place;
  const isEmpty = value === undefined || (typeof value === "string" ? !value.trim() : isEmptyList(value));
  if (isEmpty && shape.required) yield place.error(rule, `${label} is missing or empty.`, `Add ${wanted(shape)}.`);
  else if (value === undefined || shape.any) return;
  else if (shape.keys) yield* checkMap(rule, place, shape);
  else if (shape.each) yield* checkList(rule, place, shape, shape.each);
  else yield* checkText(rule, place, shape);
}

function isEmptyList(value: unknown): boolean {
  return Array.isArray(value) && value.length === 0;
}

function wanted({ keys, each, oneOf, like }: Shape): string {
  if (keys) return `a map with ${Object.keys(keys).join(", ")}`;
  if (each) return "a list with at least one entry";
  return oneOf ? oneOf.join(" or ") : (like?.[1] ?? "text");
}

function* checkMap(rule: string, place: Place, shape: Shape): Findings {
  const { keys = {}, otherKeys } = shape;
  if (place.isBrokenInclude) return;
  if (!isJsonObject(place.value))
    return yield place.error(rule, `${place.label} is not a map.`, `Write ${wanted(shape)}.`);
  for (const [key, inner] of Object.entries(keys)) yield* checkShape(rule, place.at(key), inner);
  const fix = `Remove it, or use one of ${Object.keys(keys).join(", ")}.`;
  for (const other of place.children.filter(({ key }) => !Object.hasOwn(keys, key))) {
    if (otherKeys === "refused") yield other.error(rule, `${other.label} is not a known key.`, fix);
    if (otherKeys === "dropped") yield other.warning(rule, `azd drops ${other.label} without a word.`, fix);
  }
}

function* checkList(rule: string, place: Place, { max = Number.POSITIVE_INFINITY }: Shape, each: Shape): Findings {
  const { label, value, children } = place;
  if (!Array.isArray(value)) return yield place.error(rule, `${label} is not a list.`, "Start each entry with `- `.");
  if (value.length > max) {
    yield place.error(rule, `${label} has ${value.length} entries, and the limit is ${max}.`, `Keep ${max} of them.`);
  }
  for (const item of children) yield* checkShape(rule, item, { required: true, ...each });
}

function* checkText(rule: string, place: Place, shape: Shape): Findings {
  const { max = Number.POSITIVE_INFINITY, oneOf, like } = shape;
  const { label, value, text = "" } = place;
  const { length } = [...text];
  if (typeof value !== "string") {
    const fix = typeof value === "object" ? `Write ${wanted(shape)}, in quotes.` : "Put it in quotes.";
    yield place.error(rule, `${label} must be a string, but YAML does not read it as one.`, fix);
  } else if (length > max) {
    yield place.error(rule, `${label} has ${length} characters, and the limit is ${max}.`, "Shorten it.");
  } else if (oneOf?.includes(text) === false || like?.[0].test(text) === false) {
    const why = text.includes("${") ? ": azd expands no variable there" : "";
    yield place.error(rule, `${label} cannot be "${text}"${why}.`, `Write ${wanted(shape)}.`);
  }
}
