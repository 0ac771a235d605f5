import { BinaryReader, type BinaryWriter, WireType } from "@bufbuild/protobuf/wire";

/** Writes a message's fields. */
export type Encoder<T> = (writer: BinaryWriter, value: T) => void;

export function writeMessage<T>(writer: BinaryWriter, field: number, encode: Encoder<T>, value: T | undefined): void {
  if (value === undefined) return;
  encode(writer.tag(field, WireType.LengthDelimited).fork(), value);
  writer.join();
}

/** Writes even "", as a member of a list, a map or a oneof must be. */
export function writeString(writer: BinaryWriter, field: number, value: string): void {
  writer.tag(field, WireType.LengthDelimited).string(value);
}

export function writeUnlessEmpty(writer: BinaryWriter, field: number, value: string): void {
  if (value) writeString(writer, field, value);
}

export function writeUnlessZero(writer: BinaryWriter, field: number, value: number | bigint): void {
  if (value) writer.tag(field, WireType.Varint).int64(value);
}

/** The value of the field that `readFields` is at. Each method throws if the field has another type. */
export class Field {
  readonly #reader: BinaryReader;
  readonly #type: WireType;

  constructor(reader: BinaryReader, type: WireType) {
    this.#reader = reader;
    this.#type = type;
  }

  bytes(): Uint8Array {
    return this.#as(WireType.LengthDelimited).bytes();
  }

  string(): string {
    return this.#as(WireType.LengthDelimited).string(true);
  }

  integer(): bigint {
    return BigInt(this.#as(WireType.Varint).int64());
  }

  double(): number {
    return this.#as(WireType.Bit64).double();
  }

  #as(type: WireType): BinaryReader {
    if (type !== this.#type) throw new TypeError("A field has the wrong wire type.");
    return this.#reader;
  }
}

/** Calls the reader of each field's number. Other fields are passed over, as a newer protocol may add some. */
export function readFields(bytes: Uint8Array, readers: Record<number, (field: Field) => unknown>): void {
  const reader = new BinaryReader(bytes);
  while (reader.pos < reader.len) {
    const [number, type] = reader.tag();
    const read = readers[number];
    if (read) read(new Field(reader, type));
    else reader.skip(type, number);
  }
}
