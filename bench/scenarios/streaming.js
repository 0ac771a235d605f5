import assert from "node:assert/strict";
import { once } from "node:events";
import { request } from "node:http";
import { createInterface } from "node:readline";
import { message, RPC_HEADERS, rpcBody } from "../connection.js";
import { inTurn, mebibytes, report, show, target } from "../figures.js";
import { withServer } from "../processes.js";
import { CHUNK } from "../servers/executor.js";

/** For each protocol: the request for a number of chunks, an event's text, and whether an event is the good end. */
const PROTOCOLS = {
  a2a: {
    body: (text) => rpcBody("SendStreamingMessage", message(text)),
    textOf: ({ result }) => result.artifactUpdate?.artifact.parts[0].text,
    isEnd: ({ result }) => result.statusUpdate?.status.state === "TASK_STATE_COMPLETED",
  },
  invocations: {
    body: (text) => text,
    read: (data, name) => (data === "[DONE]" ? { done: true } : { [name]: JSON.parse(data) }),
    textOf: (event) => event.delta,
    isEnd: (event) => event.done,
  },
  responses: {
    body: (input) => JSON.stringify({ input, stream: true }),
    textOf: (event) => (event.type === "response.output_text.delta" ? event.delta : undefined),
    isEnd: (event) => event.type === "response.completed",
  },
};

/** Reads one stream to its end, checks it, and gives the time that it took. */
async function stream(port, protocol, text, { expected, onOpen }) {
  const { body, read = (data) => JSON.parse(data), textOf, isEnd } = PROTOCOLS[protocol];
  const startedAt = performance.now();
  const headers = { ...RPC_HEADERS, accept: "text/event-stream" };
  const sent = request({ host: "127.0.0.1", port, path: `/${protocol}`, method: "POST", headers, agent: false });
  const [response] = await once(sent.end(body(text)), "response");
  onOpen?.();
  let received = "";
  let name;
  let last;
  const lines = createInterface({ input: response }).on("line", (line) => {
    if (line.startsWith("event: ")) name = line.slice(7);
    if (!line.startsWith("data: ")) return;
    last = read(line.slice(6), name);
    received += textOf(last) ?? "";
  });
  await once(lines, "close");
  assert.ok(received === expected && isEnd(last), `A stream on ${protocol} was not whole.`);
  return performance.now() - startedAt;
}

const chunks = (port, protocol, count, pace = "") =>
  stream(port, protocol, `${count}${pace}`, { expected: CHUNK.repeat(count) });

export async function streaming() {
  const [ours, stock] = await inTurn(3, ["ours", "stock"], (name) =>
    withServer(name, {}, async ({ port }) => {
      await chunks(port, "a2a", 200);
      return { ms: await chunks(port, "a2a", 2000), paced: await chunks(port, "a2a", 2000, " paced") };
    }),
  );
  report(`one in each turn of the event loop, ours: ${show(ours.paced)} ms; stock: ${show(stock.paced)} ms`);
  report(`in one burst, ours: ${show(ours.ms)} ms; stock: ${show(stock.ms)} ms`);
  target(stock.ms >= 50 * ours.ms, `${show(stock.ms / ours.ms)} times faster than stock (at least 50)`);
}

export async function scaling() {
  for (const protocol of Object.keys(PROTOCOLS)) {
    const [small, large] = await inTurn(5, [10_000, 100_000], (count) =>
      withServer("three-protocols", {}, async ({ port, usage }) => {
        await chunks(port, protocol, 100);
        const before = await usage();
        const ms = await chunks(port, protocol, count);
        return { ms, bytes: (await usage()).peakBytes - before.peakBytes };
      }),
    );
    report(
      `${protocol}: ${show(small.ms)} ms and ${show(large.ms)} ms; peak memory grows ${mebibytes(small.bytes)} and ${mebibytes(large.bytes)}`,
    );
    const [time, memory] = [large.ms / small.ms, large.bytes / small.bytes];
    target(
      time <= 12 && memory <= 12,
      `${show(time)} times the time and ${show(memory)} times the memory (at most 12)`,
    );
  }
}

export async function openStreams() {
  const count = 5000;
  await withServer("ours", {}, async ({ port, child, usage }) => {
    const before = await usage(true);
    const streams = [];
    while (streams.length < count) {
      const opening = Array.from(
        { length: 100 },
        () => new Promise((onOpen) => streams.push(stream(port, "a2a", "hold", { expected: "hold", onOpen }))),
      );
      await Promise.all(opening);
    }
    const open = await usage(true);
    const probedAt = performance.now();
    assert.ok((await fetch(`http://127.0.0.1:${port}/readiness`)).ok);
    const readinessMs = performance.now() - probedAt;
    const releasedAt = performance.now();
    child.kill("SIGUSR2");
    await Promise.all(streams);
    report(
      `${show((open.heapBytes - before.heapBytes) / count / 1024)} KiB of heap for each stream and its run; ${mebibytes(open.peakBytes)} resident`,
    );
    report(
      `/readiness took ${show(readinessMs)} ms meanwhile; all ended whole within ${show(performance.now() - releasedAt)} ms`,
    );
  });
}
