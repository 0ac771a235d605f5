// Decodes the parts of OTLP's protobuf messages that the tests read, into the shape of OTLP's JSON.
import { BinaryReader } from "@bufbuild/protobuf/wire";

const text = (reader) => reader.string();
const id = (reader) => Buffer.from(reader.bytes()).toString("hex");
const whole = (method) => (reader) => Number(reader[method]());
const nanoseconds = (reader) => String(reader.fixed64());
const one = (fields) => (reader) => decode(reader.bytes(), fields);
const many = (fields) => Object.assign(one(fields), { repeated: true });

function decode(bytes, fields) {
  const reader = new BinaryReader(bytes);
  const message = {};
  while (reader.pos < reader.len) {
    const [number, wireType] = reader.tag();
    const [name, read] = fields[number] ?? [];
    if (!read) reader.skip(wireType);
    else message[name] = read.repeated ? [...(message[name] ?? []), read(reader)] : read(reader);
  }
  return message;
}

const value = {
  1: ["stringValue", text],
  2: ["boolValue", (reader) => reader.bool()],
  3: ["intValue", whole("int64")],
  4: ["doubleValue", whole("double")],
};
const attributes = ["attributes", many({ 1: ["key", text], 2: ["value", one(value)] })];
value[5] = ["arrayValue", one({ 1: ["values", many(value)] })];

function request(kind, list, item) {
  const scopes = many({ 1: ["scope", one({ 1: ["name", text] })], 2: [list, many(item)] });
  return { 1: [`resource${kind}`, many({ 1: ["resource", one({ 1: attributes })], 2: [`scope${kind}`, scopes] })] };
}

const REQUESTS = {
  "/v1/traces": request("Spans", "spans", {
    1: ["traceId", id],
    2: ["spanId", id],
    4: ["parentSpanId", id],
    5: ["name", text],
    6: ["kind", whole("int32")],
    7: ["startTimeUnixNano", nanoseconds],
    8: ["endTimeUnixNano", nanoseconds],
    9: attributes,
    15: ["status", one({ 2: ["message", text], 3: ["code", whole("int32")] })],
  }),
  "/v1/logs": request("Logs", "logRecords", {
    2: ["severityNumber", whole("int32")],
    5: ["body", one(value)],
    6: attributes,
    9: ["traceId", id],
    10: ["spanId", id],
  }),
  "/v1/metrics": request("Metrics", "metrics", {
    1: ["name", text],
    7: [
      "sum",
      one({
        1: ["dataPoints", many({ 4: ["asDouble", whole("double")], 6: ["asInt", whole("sfixed64")], 7: attributes })],
      }),
    ],
    9: ["histogram", one({ 1: ["dataPoints", many({ 4: ["count", whole("fixed64")], 9: attributes })] })],
  }),
};

export function decodeProtobuf(path, bytes) {
  return decode(bytes, REQUESTS[path]);
}
