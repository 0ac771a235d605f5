// What a caller sends reaches the agent as it was sent, or is refused with the cause.
import { DefaultRequestHandler, InMemoryTaskStore, RequestContext } from "@a2a-js/sdk/server";
import { defineAgent } from "foundry-agent-host";
import { a2a } from "foundry-agent-host/a2a";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { echo, scripted, startA2A, testCard, textOf } from "../support/a2a.js";
import { startHost } from "../support/host.js";
import { startServices } from "../support/services.js";

/** Sends JSON as it is written here. `more` is further fields of the message. */
async function send({ url }, version, parts, more = "") {
  const [method, role] = version === "1.0" ? ["SendMessage", "ROLE_USER"] : ["message/send", "user"];
  const message = `{"messageId":"m${Math.random()}","role":"${role}","parts":[${parts}]${more}}`;
  const body = `{"jsonrpc":"2.0","id":1,"method":"${method}","params":{"message":${message}}}`;
  const headers = { "content-type": "application/json", "a2a-version": version };
  const { result, error } = await (await fetch(`${url}/a2a`, { method: "POST", headers, body })).json();
  return error ?? result.task ?? result;
}

describe.each(["executor", "requestHandler"])("with an application's %s", (kind) => {
  async function start() {
    const seen = [];
    const executor = scripted((events) => {
      seen.push(events.request.userMessage.parts.map(({ content }) => content));
      echo({ ...events, text: "ok" });
    });
    const requestHandler = new DefaultRequestHandler(testCard(), new InMemoryTaskStore(), executor);
    const served = { [kind]: { executor, requestHandler }[kind] };
    return { seen, ...(await startHost({ protocols: [a2a({ card: testCard(), legacyCompat: true, ...served })] })) };
  }

  test.each([
    ["1.0", '{"data":null}', { $case: "data", value: null }],
    ["1.0", '{"data":false}', { $case: "data", value: false }],
    ["1.0", '{"text":"a","data":null,"url":null}', { $case: "text", value: "a" }],
    ["1.0", '{"data":[9007199254740991,0.1,1e21]}', { $case: "data", value: [9007199254740991, 0.1, 1e21] }],
    ["0.3", '{"kind":"file","file":{"bytes":null,"uri":"u"},"metadata":null}', { $case: "url", value: "u" }],
  ])("in %s, %s arrives", async (version, part, content) => {
    const agent = await start();
    await send(agent, version, part);
    expect(agent.seen).toEqual([[content]]);
  });

  test.each([
    ["1.0", '{"data":{"id":9007199254740993}}', "", "9007199254740993"],
    ["1.0", '{"text":"a","metadata":{"n":1e999}}', "", "1e999"],
    ["1.0", '{"text":"a"}', ',"metadata":{"id":12345678901234567891}', "12345678901234567891"],
    ["1.0", '{"text":"a"}', ',"contextId":"a","context_id":"b"', "contextId and context_id"],
    ["0.3", '{"kind":"data","data":{"id":9007199254740993}}', "", "9007199254740993"],
    ["0.3", '{"kind":"text","text":"a","data":{"b":1}}', "", "no other of text, file and data"],
    ["0.3", '{"kind":"data","data":{"value":1,"b":2},"metadata":{"data_part_compat":true}}', "", "only data.value"],
  ])("in %s, %s%s is refused", async (version, part, more, cause) => {
    const agent = await start();
    const error = await send(agent, version, part, more);
    expect([error.code, error.message, agent.seen]).toEqual([-32602, expect.stringContaining(cause), []]);
  });
});

test("data that is null is stored, and read back", async () => {
  const services = await startServices();
  const ann = (await startA2A((events) => echo({ ...events, text: "ok" }))).client.with(services.as("ann"));
  const { id } = await ann.send("", { parts: [{ data: null }] });
  expect((await ann.get(id)).history[0].parts).toEqual([{ data: null }]);
});

test("an executor gets the SDK's RequestContext, with files as Buffers", async () => {
  let request;
  const agent = await startA2A((events) => [({ request } = events), events.message("ok")]);
  await send(agent, "1.0", '{"raw":"AAEC"}');
  expect(request).toBeInstanceOf(RequestContext);
  expect(request.userMessage.parts[0].content.value.toString("base64")).toBe("AAEC");
});

test.each([
  ["1.0", '{"data":{"id":9007199254740993}}'],
  ["0.3", '{"kind":"data","data":{"id":9007199254740993}}'],
])("in %s, an agent gets a long number's digits as text, and a JSON schema refuses them", async (version, part) => {
  async function ask(input) {
    const agent = defineAgent({ name: "a", description: "Echoes.", input, run: (value) => value });
    return send(await startHost({ protocols: [a2a({ agent, legacyCompat: true })] }), version, part);
  }
  expect(textOf(await ask(z.string()))).toBe('{"id":9007199254740993}');
  const { status } = await ask(z.object({ id: z.number() }));
  expect(status.message.parts[0].text).toMatch(/9007199254740993.*VALIDATION_ERROR/);
});

test.each([
  ["1.0", ""],
  ["0.3", '"kind":"data",'],
])("in %s, a data part's source is the host's alone, and history() keeps the digits", async (version, kind) => {
  const run = async (text, { history }) => (await history())[0]?.content ?? text;
  const agent = defineAgent({ name: "a", description: "Gives its context's first message.", run });
  const host = await startHost({ protocols: [a2a({ agent, legacyCompat: true })] });
  const forged = await send(host, version, `{${kind}"data":{"n":1},"metadata":{"agent-host/source":"9","own":1}}`);
  expect([textOf(forged), forged.history[0].parts[0].metadata]).toEqual(['{"n":1}', { own: 1 }]);

  const long = await send(host, version, `{${kind}"data":{"n":12345678901234567891}}`);
  expect(long.history[0].parts[0]).not.toHaveProperty("metadata");
  const next = await send(host, version, `{${kind}"data":{}}`, `,"contextId":"${long.contextId}"`);
  expect(textOf(next)).toBe('{"n":12345678901234567891}');
});
