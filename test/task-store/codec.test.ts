import { Task } from "@a2a-js/sdk";
import { BinaryWriter } from "@bufbuild/protobuf/wire";
import { build } from "esbuild";
import fc from "fast-check";
import { expect, test } from "vitest";
import { decodeTask } from "../../src/protocols/a2a/stores/foundry/decode.js";
import { encodeTask } from "../../src/protocols/a2a/stores/foundry/encode.js";
import { startStore, taskWith } from "./setup.ts";

/** The SDK's generated codec. It comes with the gRPC binding, which is bundled here with nothing in place of gRPC. */
async function sdkCodec() {
  const noGrpc = ({ onResolve, onLoad }) => {
    onResolve({ filter: /^@grpc\// }, ({ path }) => ({ path, namespace: "none" }));
    onLoad({ filter: /./, namespace: "none" }, () => ({ contents: "exports.makeGenericClientConstructor = () => {}" }));
  };
  const { outputFiles } = await build({
    entryPoints: ["@a2a-js/sdk/server/grpc"],
    bundle: true,
    write: false,
    format: "esm",
    platform: "node",
    plugins: [{ name: "no-grpc", setup: noGrpc }],
  });
  const source = Buffer.from(outputFiles[0].contents).toString("base64");
  return (await import(`data:text/javascript;base64,${source}`)).A2AService.getTask;
}

const text = fc.string({ unit: "binary", maxLength: 50 });
const list = (item) => fc.array(item, { maxLength: 3 });
const some = (model) => fc.record(model, { requiredKeys: [] });
// Unlike Python, the SDK leaves out an empty key, and it loses "__proto__".
const json = fc.jsonValue({ maxDepth: 3 }).filter((value) => !/"(__proto__)?":/.test(JSON.stringify(value)));
const metadata = fc.dictionary(fc.stringMatching(/^[a-z]{1,5}$/), json, { maxKeys: 3 });
const content = fc.oneof(
  ...Object.entries({ text, url: text, raw: fc.base64String(), data: json }).map(([name, value]) =>
    fc.record({ [name]: value }),
  ),
);
const parts = list(
  fc.tuple(content, some({ metadata, filename: text, mediaType: text })).map(([a, b]) => ({ ...a, ...b })),
);
const common = { parts, metadata, extensions: list(text) };
const role = fc.integer({ min: 0, max: 2 });
const message = some({ ...common, messageId: text, contextId: text, taskId: text, role, referenceTaskIds: list(text) });
const artifact = some({ ...common, artifactId: text, name: text, description: text });
const timestamp = fc.integer({ min: 0, max: 2 ** 42 }).map((time) => new Date(time).toISOString());
const status = some({ state: fc.integer({ min: 0, max: 8 }), message, timestamp });
const tasks = some({
  id: text,
  contextId: text,
  status,
  artifacts: list(artifact),
  history: list(message),
  metadata,
}).map((task) => Task.fromJSON(JSON.parse(JSON.stringify(task))));

test("any task gives the bytes that the SDK's codec gives, and comes back whole", async () => {
  const sdk = await sdkCodec();
  const property = fc.property(tasks, (task) => {
    const bytes = sdk.responseSerialize(task);
    expect(Buffer.from(encodeTask(task)).toString("hex")).toBe(bytes.toString("hex"));
    expect(decodeTask(bytes)).toEqual(task);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test("damaged bytes give an ordinary error, or a task that can be sent and stored again", () => {
  const outcomes = new Set();
  const damage = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { minLength: 1, maxLength: 3 });
  const property = fc.property(tasks, damage, fc.nat(3), (task, changes, cut) => {
    const bytes = encodeTask(task);
    for (const [index, byte] of changes) bytes[index % bytes.length] = byte;
    let decoded;
    try {
      decoded = decodeTask(bytes.subarray(0, bytes.length - cut));
    } catch (error) {
      expect(error.message).not.toContain("call stack");
    }
    if (decoded) expect(() => [JSON.stringify(Task.toJSON(decoded)), encodeTask(decoded)]).not.toThrow();
    outcomes.add(decoded ? "task" : "error");
  });
  fc.assert(property, { seed: 2, numRuns: 500 });
  expect(outcomes.size).toBe(2);
});

function nestedLists(levels) {
  const writer = new BinaryWriter().tag(1, 2).string("a");
  const fields = [6, 1, 2, ...Array(levels).fill([6, 1]).flat()];
  for (const field of fields) writer.tag(field, 2).fork();
  for (const _ of fields) writer.join();
  return Buffer.from(writer.finish()).toString("base64");
}

const hex = (digits) => Buffer.from(digits, "hex").toString("base64");

test.each([
  ["a task that is not text", { id: "a" }],
  ["base64 without its padding", "CgFhGgA"],
  ["base64 with other characters", "CgFh!"],
  ["another task's id", hex("0a0162")],
  ["a length beyond the end", hex("0a016122ffffffff0f")],
  ["a number with no end", hex(`0a016178${"ff".repeat(100_000)}`)],
  ["a wrong wire type", hex("0a01611001")],
  ["text that is not UTF-8", hex("0a01611201ff")],
  ["a time beyond any date", hex("0a01611a0c1a0a08ffffffffffffffff7f")],
  ["groups in groups", hex(`0a0161${"7b".repeat(100_000)}`)],
  ["lists in lists", nestedLists(20_000)],
])("%s is an unreadable task", async (_name, task) => {
  const { ann, items } = await startStore();
  await ann.save(taskWith("a"));
  const [{ key }] = await items.all("ann");
  await items.put("ann", key, { task });
  const error = await ann.load("a").catch((error) => error);
  expect(error).toMatchObject({ name: "StorageError", code: "unreadable", transient: false });
  expect(error.cause.message).not.toContain("call stack");
});

test("fields of a later protocol are passed over", () => {
  expect(decodeTask(Buffer.from("7801820102abcd0a0161", "hex"))).toEqual(Task.fromJSON({ id: "a" }));
});

test.each([
  ["2026-01-01T00:00:00.123456789Z", "2026-01-01T00:00:00.123456789Z"],
  ["2026-01-01T00:00:00.000001Z", "2026-01-01T00:00:00.000001Z"],
  ["2026-01-01T02:00:00+02:00", "2026-01-01T00:00:00.000Z"],
  ["1969-12-31T23:59:59.999999999Z", "1969-12-31T23:59:59.999999999Z"],
  ["1970-01-01T00:00:00Z", "1970-01-01T00:00:00.000Z"],
])("the time %s is kept as %s, also through a second save", async (timestamp, kept) => {
  const { ann } = await startStore();
  await ann.save(taskWith("a", { timestamp }));
  await ann.save(await ann.load("a"));
  expect((await ann.load("a")).status.timestamp).toBe(kept);
});

test("an emoji that is split between parts is stored whole, and half of one breaks nothing", async () => {
  const { ann } = await startStore();
  const parts = ["a\ud83d", "", "\ude00b", "\ude00c\ud83d"].map((text) => ({ text }));
  await ann.save(taskWith("a", { contextId: "\ud83d", artifacts: [{ parts }], metadata: { "\ud83d": "\ude00" } }));
  const { artifacts, metadata } = await ann.load("a");
  expect(artifacts[0].parts.map(({ content }) => content.value)).toEqual(["a", "", "😀b", "\ufffdc\ufffd"]);
  expect(metadata).toEqual({ "\ufffd": "\ufffd" });
});

test("__proto__ is a key like any other", async () => {
  const { ann } = await startStore();
  const json = '{"__proto__":{"admin":true}}';
  await ann.save(taskWith("a", { metadata: JSON.parse(json) }));
  expect(JSON.stringify((await ann.load("a")).metadata)).toBe(json);
});

test("data that is too deep to be read is not written", async () => {
  const { ann } = await startStore();
  const nested = (levels) => taskWith("a", { metadata: JSON.parse(`${'{"a":'.repeat(levels)}1${"}".repeat(levels)}`) });
  await ann.save(nested(200));
  await expect(ann.save(nested(201))).rejects.toThrow("limit of 200 levels");
  expect(await ann.load("a")).toEqual(nested(200));
});
