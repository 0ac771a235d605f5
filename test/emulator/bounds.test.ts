import { expect, test } from "vitest";
import { emulate } from "./support/emulator.ts";

const read = async (url, path) => (await fetch(`${url}/inspector/${path}`)).json();

test("a flood passes whole, and only a bounded part is kept", async () => {
  const { send, sandboxes, url } = await emulate();
  const response = await send("protocols/invocations?api-version=v1&do=flood", { body: "x".repeat(1_000_000) });
  expect(await response.text()).toHaveLength(1_000_000);
  await expect.poll(() => sandboxes()[0].output.at(-1)).toBe("flooded");
  expect(sandboxes()[0].output.join("").length).toBeLessThan(30_000);

  const call = await read(url, `calls/${response.headers.get("apim-request-id")}`);
  expect([call.request.whole, call.reply.whole, call.notes]).toEqual([false, false, [expect.stringMatching(/logs/)]]);
  expect(JSON.stringify(call).length).toBeLessThan(600_000);
});

test("the oldest calls and sessions are forgotten", async () => {
  // Each of these opens a session before it is refused, so none needs a process.
  const { ask, respond, sandboxes, url } = await emulate({ state: "disabled" });
  const conversation = (await ask("protocols/openai/conversations", { body: {} })).body.id;
  for (let index = 0; index < 510; index++) await respond({ conversation, agent_session_id: `session-${index}` });
  expect([sandboxes().length, sandboxes().at(-1).sessionId]).toEqual([500, "session-509"]);
  expect((await read(url, "overview")).calls).toHaveLength(200);
});

test("the collector takes another program's logs, and bears with nonsense", async () => {
  const { invoke, url } = await emulate();
  const { headers, body } = await invoke();
  const post = (signal, text) =>
    fetch(`${body.env.OTEL_EXPORTER_OTLP_ENDPOINT}/v1/${signal}`, { method: "POST", body: text });
  const record = { traceId: headers.get("x-request-id"), severityText: "WARN", body: { stringValue: "Low on ink." } };
  const spans = [null, 1, { traceId: 5, attributes: [null, { value: 7 }] }];
  expect((await post("logs", JSON.stringify({ resourceLogs: [{ scopeLogs: [{ logRecords: [record] }] }] }))).ok).toBe(
    true,
  );
  expect((await post("traces", JSON.stringify({ resourceSpans: [{ scopeSpans: [{ spans }] }, 3] }))).ok).toBe(true);
  expect((await post("traces", "\n\x02")).status).toBe(415);
  const call = await read(url, `calls/${headers.get("apim-request-id")}`);
  expect(call.logs).toMatchObject([{ level: "warn", message: "Low on ink." }]);
  expect(call.spans.map(({ source }) => source)).toEqual(["gateway", "gateway"]);
});
