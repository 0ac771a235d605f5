// Whether a schema takes text or JSON is read from what it says of itself. It is never run to find out.
import type { StandardSchemaV1 as Schema, StandardJSONSchemaV1 } from "@standard-schema/spec";
import { isJsonObject } from "../../host/json.js";

type Side = "input" | "output";
/** `unstated` is a schema that says nothing of itself, such as one written by hand. */
export type SchemaKind = "text" | "json" | "unstated";

/** The JSON Schema of one side of a schema, if its library offers Standard JSON Schema and can express it. */
export function jsonSchemaOf(schema: Schema, side: Side): Record<string, unknown> | undefined {
  try {
    return (schema as Schema & StandardJSONSchemaV1)["~standard"].jsonSchema[side]({ target: "draft-2020-12" });
  } catch {
    return undefined;
  }
}

const kinds = { input: new WeakMap<Schema, SchemaKind>(), output: new WeakMap<Schema, SchemaKind>() };

export function kindOf(schema: Schema, side: Side): SchemaKind {
  const kind = kinds[side].get(schema) ?? readKind(schema, side);
  kinds[side].set(schema, kind);
  return kind;
}

/** Whether one side of a schema is known to be strings, or strings and nothing. A transform's output is not known. */
export function isText(schema: Schema, side: Side): boolean {
  return kindOf(schema, side) === "text";
}

function readKind(schema: Schema, side: Side): SchemaKind {
  const stated = jsonSchemaOf(schema, side);
  if (!stated && side === "output") return "unstated";
  const types = stated ? jsonSchemaTypes(stated, stated, new Set()) : libraryTypes(schema);
  if (types.includes("custom")) return "unstated";
  const isNothing = (type: string) => type === "null" || type === "undefined";
  return types.includes("string") && types.every((type) => type === "string" || isNothing(type)) ? "text" : "json";
}

/** The types that a JSON Schema allows. */
function jsonSchemaTypes(node: unknown, root: Record<string, unknown>, followed: Set<string>): string[] {
  if (!isJsonObject(node)) return ["any"];
  const { type, $ref, allOf, anyOf = node.oneOf } = node;
  const typesOf = (inner: unknown) => jsonSchemaTypes(inner, root, followed);
  if (type) return [type].flat().map(String);
  if ("const" in node) return [typeOfValue(node.const)];
  if (Array.isArray(node.enum)) return node.enum.map(typeOfValue);
  if (Array.isArray(anyOf)) return anyOf.flatMap(typesOf);
  if (Array.isArray(allOf)) return allOf.map(typesOf).find((types) => !types.includes("any")) ?? ["any"];
  if (typeof $ref !== "string") return ["any"];
  if (followed.has($ref)) return [];
  followed.add($ref);
  return typesOf(Object(root.$defs)[$ref.replace("#/$defs/", "")]);
}

/** The types that a schema without JSON Schema takes, from the fields that Valibot and Zod keep them in. */
function libraryTypes(schema: unknown): string[] {
  const { def, _def } = Object(schema);
  const node = Object(def ?? _def ?? schema);
  const type = String(node.typeName?.slice(3).toLowerCase() ?? node.type ?? "custom");
  if (type === "lazy") return ["custom"];
  if (type === "union") return node.options.flatMap(libraryTypes);
  if (/^(literal|picklist|(native)?enum)$/.test(type)) {
    const values = node.options ?? node.values ?? node.entries ?? [node.literal ?? node.value];
    return Object.values(values).map(typeOfValue);
  }
  const inner = node.wrapped ?? node.innerType ?? node.in ?? (type === "branded" ? node.type : node.schema);
  return inner && type !== "object" && type !== "array" ? libraryTypes(inner) : [type];
}

function typeOfValue(value: unknown): string {
  return value === null ? "null" : typeof value;
}
