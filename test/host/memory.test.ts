import { describe, expect, test } from "vitest";
import { startAgent } from "../agent/callers.ts";
import { BODIES, PROTOCOLS, rpcWith, send } from "../input/wire.ts";
import { deferred } from "../support/deferred.ts";
import { inline, startProgram } from "../support/process.ts";

describe.each(PROTOCOLS)("limits.bufferedBytes on %s", (protocol) => {
  test("refuses a large body while another is held, serves small ones, and frees the room", async () => {
    const [entered, proceed] = [deferred(), deferred()];
    async function run(text) {
      if (text.length > 1000) await Promise.all([entered.resolve(), proceed.promise]);
      return "done";
    }
    const { url } = await startAgent({ run }, { limits: { bufferedBytes: 100_000 } });
    const large = () => send(url, protocol, BODIES[protocol]("x".repeat(120_000)));
    const first = large();
    await entered.promise;
    const { status, headers, said } = await large();
    expect([status, headers.get("retry-after"), said]).toEqual([429, "1", expect.stringContaining("bufferedBytes")]);
    expect((await send(url, protocol, BODIES[protocol]("small"))).said).toContain("done");
    proceed.resolve();
    expect((await first).said).toContain("done");
    await expect.poll(async () => (await large()).status).toBe(200);
  });
});

test("a background run keeps its input counted after its reply", async () => {
  const proceed = deferred();
  const { url } = await startAgent({ run: () => proceed.promise }, { limits: { bufferedBytes: 100_000 } });
  const body = JSON.stringify({ input: "x".repeat(60_000), background: true });
  expect([(await send(url, "responses", body)).status, (await send(url, "responses", body)).status]).toEqual([
    200, 429,
  ]);
  proceed.resolve("done");
});

const PROGRAM = `
  import { setTimeout as sleep } from "node:timers/promises";
  import { defineAgent, serve } from "foundry-agent-host";
  import { z } from "zod";
  const row = z.object(Object.fromEntries([..."abcdefghijklmnopqrst"].map((name) => [name, z.string()])));
  const input = z.object({ rows: z.array(row).optional(), text: z.string().optional() });
  await serve(defineAgent({ name: "rows", description: "Takes rows.", input, run: () => sleep(200, "done") }));`;

test("no request ends a process with a heap of 256 MiB", { timeout: 120_000 }, async () => {
  const { url, child } = await startProgram(["--max-old-space-size=256", ...inline(PROGRAM)]);
  const list = (item, count) => Array(count).fill(item).join();

  for (const protocol of PROTOCOLS) {
    const call = (text) => send(url, protocol, BODIES[protocol](text));
    expect((await call(`{"rows":[${list("{}", 250_000)}]}`)).said).toContain("limits.jsonValues");
    expect((await call(`{"rows":[${list("{}", 49_000)}]}`)).said).toContain("rows.0.a");

    // One character outside Latin-1 doubles the size of the whole string.
    const body = Buffer.from(BODIES[protocol](`{"text":"€${"x".repeat(9_500_000)}"}`));
    const replies = await Promise.all(Array.from({ length: 15 }, () => send(url, protocol, body)));
    expect(new Set(replies.map(({ status }) => status))).toEqual(new Set([200, 429]));
    expect((await call("{}")).said).toContain("done");
  }

  const messages = `{"input":[${list('{"role":"user","content":"a"}', 300_000)}]}`;
  expect((await send(url, "responses", messages)).said).toContain("limits.jsonValues");
  expect((await send(url, "a2a", rpcWith(list('{"text":"a"}', 300_000)))).said).toContain("limits.jsonValues");
  expect(child.exitCode).toBe(null);
});

const LARGE_RESULT = `
  import { defineAgent, serve } from "foundry-agent-host";
  await serve(defineAgent({ name: "large", description: "Says much.", run: () => "x".repeat(30_000_000) }));`;

test("many reads of one large result at once do not end such a process", { timeout: 120_000 }, async () => {
  const { url } = await startProgram(["--max-old-space-size=256", ...inline(LARGE_RESULT)]);
  const { id } = JSON.parse((await send(url, "a2a", BODIES.a2a("go"))).said).result.task;
  const getTask = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "GetTask", params: { id } });
  const invoked = await send(url, "invocations", "go", { "x-client-idempotency-key": "k" });
  const reads = [
    async () => (await send(url, "a2a", getTask)).status,
    async () => {
      const response = await fetch(`${url}/invocations/${invoked.headers.get("x-agent-invocation-id")}`);
      return (await response.arrayBuffer()) && response.status;
    },
  ];
  for (const read of reads) {
    const statuses = await Promise.all(Array.from({ length: 10 }, read));
    expect(new Set([...statuses, 429])).toEqual(new Set([200, 429]));
  }
});
