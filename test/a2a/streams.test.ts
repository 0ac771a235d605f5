import { once } from "node:events";
import { connect } from "node:net";
import { setImmediate, setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import {
  echo,
  ObservedStore,
  outline,
  startA2A,
  stateOf,
  streamedText,
  testCard,
  textOf,
  userMessage,
} from "../support/a2a.js";
import { deferred } from "../support/deferred.js";
import { collect } from "../support/sse.js";

test("a subscriber misses nothing while the store lags", async () => {
  const taskStore = new ObservedStore();
  taskStore.beforeSave = () => sleep(20);
  const finish = deferred();
  const script = async ({ task, chunk, status }) => {
    task();
    for (const text of "abc") await sleep(1).then(() => chunk(text));
    await finish.promise;
    chunk("d");
    status("COMPLETED");
  };
  const { client } = await startA2A(script, { taskStore });
  const { id } = await client.start("hi");
  const streams = Array.from({ length: 20 }, () => client.subscribe(id));
  const snapshots = await Promise.all(streams.map(async (stream) => (await stream.next()).value));
  finish.resolve();
  for (const [index, stream] of streams.entries()) {
    const events = [snapshots[index], ...(await collect(stream))];
    expect([streamedText(events), stateOf(events.at(-1))]).toEqual(["abcd", "COMPLETED"]);
  }
});

test("subscribing to an ended or unknown task is a plain JSON-RPC error", async () => {
  const { client } = await startA2A(echo);
  expect(await outline(client.subscribe((await client.send("hi")).id))).toEqual(["error -32004"]);
  expect(await outline(client.subscribe("nope"))).toEqual(["error -32001"]);
});

test("a card without streaming refuses both streaming methods", async () => {
  const { client } = await startA2A(echo, { card: testCard({ capabilities: {} }) });
  expect([await outline(client.stream("hi")), await outline(client.subscribe("x"))]).toEqual([
    ["error -32004"],
    ["error -32004"],
  ]);
});

test("a burst of 10,000 chunks arrives in order, is stored in one write, and lets other requests through", async () => {
  const taskStore = new ObservedStore();
  const numbers = Array.from({ length: 10_000 }, (_, index) => `${index},`);
  const script = ({ task, chunk, status }) => [task(), numbers.map((text) => chunk(text)), status("COMPLETED")];
  const { client, host } = await startA2A(script, { taskStore });
  const events = await collect(client.stream("hi"));
  expect(streamedText(events)).toBe(numbers.join(""));
  expect(textOf(await client.get(events[0].task.id))).toBe(numbers.join(""));
  expect(taskStore.saves).toBe(1);

  // With no socket to wait for, only the host's own pauses let the event loop turn.
  const body = JSON.stringify({
    jsonrpc: "2.0",
    id: 1,
    method: "SendStreamingMessage",
    params: { message: userMessage("hi") },
  });
  const headers = { "a2a-version": "1.0", "content-type": "application/json" };
  let done = false;
  const reading = host.fetch(new Request("http://agent/a2a", { method: "POST", headers, body })).then((r) => r.text());
  reading.then(() => (done = true));
  let probes = 0;
  for (; !done; probes++) await setImmediate().then(() => host.fetch(new Request("http://agent/readiness")));
  expect(probes).toBeGreaterThan(10);
});

test("a subscriber that never reads is dropped, and the run goes on", async () => {
  const finish = deferred();
  const megabyte = "x".repeat(1 << 20);
  const script = async ({ task, chunk, status }) => {
    task();
    for (let count = 0; count < 40; count++) await sleep(1).then(() => chunk(megabyte, { append: false }));
    await finish.promise;
    status("COMPLETED");
  };
  const { client, port, logs } = await startA2A(script);
  const body = JSON.stringify({
    jsonrpc: "2.0",
    id: 1,
    method: "SendStreamingMessage",
    params: { message: userMessage("hi") },
  });
  const socket = connect(port, "127.0.0.1").pause();
  onTestFinished(() => socket.destroy());
  await once(socket, "connect");
  socket.write(`POST /a2a HTTP/1.1\r\nhost: a\r\na2a-version: 1.0\r\ncontent-length: ${body.length}\r\n\r\n${body}`);

  await expect.poll(() => logs.some(({ msg }) => msg.includes("limits.subscriberBytes"))).toBe(true);
  finish.resolve();
  await expect.poll(async () => stateOf((await client.list()).tasks[0])).toBe("COMPLETED");
});

test("a subscriber that keeps up survives a burst that is over the limit", async () => {
  const script = ({ task, chunk, status }) => [
    task(),
    [..."abcdefgh"].map((c) => chunk(c.repeat(50_000))),
    status("COMPLETED"),
  ];
  const { client } = await startA2A(script, {}, { limits: { subscriberBytes: 1000 } });
  expect(streamedText(await collect(client.stream("hi")))).toHaveLength(400_000);
});

test("a subscriber that keeps up survives a run that is faster than the host can send", async () => {
  const script = async ({ task, chunk, status }) => {
    task();
    for (let turn = 0; turn < 100; turn++) {
      for (const letter of "abc") chunk(letter.repeat(40_000));
      // Like an agent that computes, it leaves the host one turn of the event loop in a while.
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 15);
      await setImmediate();
    }
    status("COMPLETED");
  };
  const { client } = await startA2A(script, {}, { limits: { subscriberBytes: 1000 } });
  expect(streamedText(await collect(client.stream("hi")))).toHaveLength(12_000_000);
});
