// JSON as protobuf's Struct, Value and ListValue.
import { type BinaryWriter, WireType } from "@bufbuild/protobuf/wire";
import { readFields, writeMessage, writeString } from "./fields.js";

/** Bounds the recursion. It holds for writing too, so that whatever is stored can be read. */
const MAX_DEPTH = 200;

export class TooDeep extends RangeError {
  constructor() {
    super(`The task has data that is nested deeper than the limit of ${MAX_DEPTH} levels.`);
  }
}

export function encodeStruct(writer: BinaryWriter, struct: object, depth = 1): void {
  if (depth > MAX_DEPTH) throw new TooDeep();
  for (const [key, value] of Object.entries(struct)) {
    writeString(writer.tag(1, WireType.LengthDelimited).fork(), 1, key);
    writeValue(writer, 2, value, depth);
    writer.join();
  }
}

export function writeValue(writer: BinaryWriter, field: number, value: unknown, depth = 0): void {
  writer.tag(field, WireType.LengthDelimited).fork();
  if (typeof value === "number") writer.tag(2, WireType.Bit64).double(value);
  else if (typeof value === "string") writeString(writer, 3, value);
  else if (typeof value === "boolean") writer.tag(4, WireType.Varint).bool(value);
  else if (Array.isArray(value)) writeMessage(writer, 6, () => encodeList(writer, value, depth + 1), value);
  else if (value) writeMessage(writer, 5, () => encodeStruct(writer, value, depth + 1), value);
  else writer.tag(1, WireType.Varint).int32(0);
  writer.join();
}

function encodeList(writer: BinaryWriter, list: unknown[], depth: number): void {
  if (depth > MAX_DEPTH) throw new TooDeep();
  for (const value of list) writeValue(writer, 1, value, depth);
}

export function decodeStruct(bytes: Uint8Array, depth = 1): Record<string, unknown> {
  if (depth > MAX_DEPTH) throw new TooDeep();
  const entries: [string, unknown][] = [];
  readFields(bytes, { 1: (field) => entries.push(decodeEntry(field.bytes(), depth)) });
  // Unlike an assignment, this makes "__proto__" a key like any other.
  return Object.fromEntries(entries);
}

function decodeEntry(bytes: Uint8Array, depth: number): [string, unknown] {
  const entry: [string, unknown] = ["", null];
  readFields(bytes, {
    1: (field) => (entry[0] = field.string()),
    2: (field) => (entry[1] = decodeValue(field.bytes(), depth)),
  });
  return entry;
}

export function decodeValue(bytes: Uint8Array, depth = 0): unknown {
  let value: unknown = null;
  readFields(bytes, {
    2: (field) => (value = field.double()),
    3: (field) => (value = field.string()),
    4: (field) => (value = field.integer() !== 0n),
    5: (field) => (value = decodeStruct(field.bytes(), depth + 1)),
    6: (field) => (value = decodeList(field.bytes(), depth + 1)),
  });
  return value;
}

function decodeList(bytes: Uint8Array, depth: number): unknown[] {
  if (depth > MAX_DEPTH) throw new TooDeep();
  const list: unknown[] = [];
  readFields(bytes, { 1: (field) => list.push(decodeValue(field.bytes(), depth)) });
  return list;
}
