import { gzipSync } from "node:zlib";
import { a2a } from "foundry-agent-host/a2a";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { startAgent } from "../agent/callers.ts";
import { startHost } from "../support/host.ts";
import { BODIES, PROTOCOLS, rpcWith, send } from "./wire.ts";

/** An agent that records its inputs and files. */
async function start(definition, options) {
  const inputs = [];
  const files = [];
  function run(input, context) {
    inputs.push(input);
    for (const { bytes, ...file } of context.files) files.push({ ...file, text: bytes && `${Buffer.from(bytes)}` });
    return "done";
  }
  return { ...(await startAgent({ fileTypes: ["*/*"], run, ...definition }, options)), inputs, files };
}

describe.each(PROTOCOLS)("on %s", (protocol) => {
  const bodyOf = BODIES[protocol];

  test("a long number is refused by name", async () => {
    const { url } = await start({ input: z.object({ id: z.number() }) });
    const { said } = await send(url, protocol, bodyOf('{"id":9007199254740993}'));
    expect(said).toContain("VALIDATION_ERROR");
    expect(said).toContain("9007199254740993 cannot");
  });

  test("limits.jsonValues holds for JSON inside text", async () => {
    const { url, inputs } = await start({ input: z.array(z.any()) }, { limits: { jsonValues: 101 } });
    const rows = (count) => send(url, protocol, bodyOf(JSON.stringify(Array(count).fill({}))));
    expect((await rows(101)).said).toContain("limits.jsonValues");
    await rows(100);
    expect(inputs.map(({ length }) => length)).toEqual([100]);
  });

  test.each([
    ["Content-Encoding: gzip", gzipSync, { "content-encoding": "gzip" }],
    ["UTF-16", (body) => Buffer.from(`\uFEFF${body}`, "utf16le"), {}],
    ["UTF-16", (body) => Buffer.from(body.replace("é", "e"), "utf16le"), {}],
    ["charset latin1", (body) => Buffer.from(body, "latin1"), { "content-type": "application/json; charset=latin1" }],
    ["not UTF-8", (body) => Buffer.from(body, "latin1"), {}],
  ])("a body is refused with its cause: %s", async (cause, encode, headers) => {
    const { url, inputs } = await start();
    expect((await send(url, protocol, encode(bodyOf("café")), headers)).said).toContain(cause);
    expect(inputs).toEqual([]);
  });

  test("ASCII is taken under another charset's name", async () => {
    const { url, inputs } = await start();
    await send(url, protocol, bodyOf("cafe"), { "content-type": "application/json; charset=ISO-8859-1" });
    expect(inputs).toEqual(["cafe"]);
  });
});

describe("A2A data parts", () => {
  const LOSSY = ['{"id":9007199254740993}', '{"a":1,"a":2}', "1e400"];

  test.each(['{"n":1}', ...LOSSY])("a text agent gets every part in order, with %s as sent", async (data) => {
    const { url, inputs } = await start({ input: z.string() });
    await send(url, "a2a", rpcWith(`{"text":"Book Oslo."},{"data":${data}},{"text":"Thanks."}`));
    expect(inputs).toEqual([`Book Oslo.\n${data}\nThanks.`]);
  });

  test.each(LOSSY)("%s is bad input for a schema of JSON, and for an executor", async (data) => {
    const body = rpcWith(`{"text":"Book Oslo."},{"data":${data}}`);
    expect((await send((await start({ input: z.any() })).url, "a2a", body)).said).toContain("VALIDATION_ERROR");
    const executor = { execute() {}, cancelTask() {} };
    const { url } = await startHost({ protocols: [a2a({ card: { name: "a", description: "b" }, executor })] });
    expect(JSON.parse((await send(url, "a2a", body)).said).error.message).toMatch(/exactly|twice/);
  });

  test("other JSON in a text part beside the data is not dropped", async () => {
    const { url } = await start({ input: z.any() });
    expect((await send(url, "a2a", rpcWith('{"text":"{\\"n\\":2}"},{"data":{"n":1}}'))).said).toContain(
      "two different",
    );
  });
});

describe("Responses", () => {
  test.each([
    [["user:a", "assistant:b"], "b"],
    [["user:a", "assistant:b", "user: "], "b"],
    [["user:a", "assistant:", "system:s", "user:c"], "a\nc"],
    [["user:a", "assistant:b", "user:c", "assistant: "], "c"],
  ])("of %j the input is %j", async (messages, expected) => {
    const { url, inputs } = await start();
    const input = messages.map((message) => message.split(":")).map(([role, content]) => ({ role, content }));
    await send(url, "responses", JSON.stringify({ input }));
    expect(inputs).toEqual([expected]);
  });

  test("a repeated key is refused, and a long number that nobody reads is not", async () => {
    const { url } = await start();
    expect((await send(url, "responses", '{"input":"a","input":"b"}')).status).toBe(400);
    const tool = '{"type":"function","name":"f","parameters":{"maximum":9223372036854775807}}';
    expect((await send(url, "responses", `{"input":"a","tools":[${tool}]}`)).status).toBe(200);
  });
});

describe("a file's type", () => {
  const onResponses = (part) => ["responses", JSON.stringify({ input: [{ role: "user", content: [part] }] })];
  const onA2A = (part) => ["a2a", rpcWith(JSON.stringify(part))];
  const OCTETS = "application/octet-stream";

  test.each([
    ["text/csv", onResponses({ type: "input_file", file_data: "data:text/csv;base64,aGk%3D" })],
    ["text/csv", onResponses({ type: "input_file", file_url: "data:text/csv;charset=utf-8,h%69" })],
    ["text/markdown", onResponses({ type: "input_file", filename: "A.MD", file_data: `data:${OCTETS};base64,aGk=` })],
    ["image/png", onResponses({ type: "input_image", image_url: "data:image/png;base64,aGk=" })],
    ["text/csv", onA2A({ url: "data:text/csv;base64,aGk=" })],
    ["text/csv", onA2A({ raw: "aGk=", filename: "a.pdf", mediaType: "Text/CSV" })],
    ["application/pdf", onA2A({ raw: "aGk=", filename: "a.pdf", mediaType: OCTETS })],
    [OCTETS, onA2A({ raw: "aGk=", filename: "a.constructor" })],
    ["text/csv", ["invocations", "hi", { "content-type": OCTETS, "content-disposition": 'inline; filename="a.csv"' }]],
  ])("is %s (%#)", async (mediaType, request) => {
    const { url, files } = await start();
    await send(url, ...request);
    expect(files).toMatchObject([{ mediaType, text: "hi" }]);
  });

  test("comes from a URL's path, which is not fetched", async () => {
    const { url, files } = await start();
    await send(url, ...onResponses({ type: "input_image", image_url: `${url}/a.png?v=1.2` }));
    expect(files).toEqual([{ mediaType: "image/png", url: `${url}/a.png?v=1.2` }]);
  });

  test("data that Node would cut short is refused", async () => {
    const { url } = await start();
    expect((await send(url, ...onResponses({ type: "input_file", file_data: "aGk=aGk=" }))).said).toContain("base64");
  });
});

describe("a form", () => {
  const field = (value, more = "") => `--b\r\nContent-Disposition: form-data; name="a"${more}\r\n\r\n${value}\r\n`;
  const post = (url, fields) =>
    send(url, "invocations", Buffer.from(`${fields}--b--\r\n`, "latin1"), {
      "content-type": "multipart/form-data; boundary=b",
    });

  test("with too many fields, or one that is not UTF-8, is refused", async () => {
    const { url } = await start({}, { limits: { jsonValues: 100 } });
    expect((await post(url, field("x").repeat(101))).said).toContain("limits.jsonValues");
    expect((await post(url, field("café"))).said).toContain("not UTF-8");
  });

  test("with a file field that was left empty has no file", async () => {
    const { url, files, inputs } = await start();
    await post(url, field("x") + field("", '; filename=""'));
    expect([inputs, files]).toEqual([["x"], []]);
  });
});
