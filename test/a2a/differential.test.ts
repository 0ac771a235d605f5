// For executors that keep the SDK's rules, our handler and the SDK's must give callers the same.
import { setImmediate } from "node:timers/promises";
import { Task } from "@a2a-js/sdk";
import { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import fc from "fast-check";
import { a2a } from "foundry-agent-host/a2a";
import { expect, test } from "vitest";
import { scripted, testCard, userMessage, wireClient } from "../support/a2a.js";
import { startHost } from "../support/host.js";
import { collect, sseEvents } from "../support/sse.js";

const word = fc.constantFrom("a", "b", "é😀", "");
const metadata = fc.option(fc.dictionary(fc.constantFrom("x", "y"), fc.oneof(word, fc.nat(9))), { nil: undefined });
const part = fc.oneof(
  fc.record({ text: word }),
  fc.record({ data: fc.record({ n: fc.nat(9) }) }),
  fc.constant({ raw: "AAEC" }),
);
const artifact = fc.record({
  artifactId: fc.constantFrom("one", "two"),
  name: word,
  parts: fc.array(part, { minLength: 1, maxLength: 2 }),
  metadata,
});
const step = fc.oneof(
  fc.record({ chunk: fc.record({ artifact, append: fc.boolean(), lastChunk: fc.boolean(), metadata }) }),
  fc.record({ progress: word }),
  fc.constant({ wait: true }),
);
const turn = (end) => fc.record({ steps: fc.array(step, { maxLength: 6 }), end, says: word });
const scenario = fc.record({
  pauses: fc.array(turn(fc.constant("INPUT_REQUIRED")), { maxLength: 2 }),
  last: turn(fc.constantFrom("COMPLETED", "FAILED", "REJECTED", "CANCELED")),
  streams: fc.boolean(),
  historyLength: fc.option(fc.nat(3), { nil: undefined }),
});

/** Plays the turn that the message describes. */
const executor = scripted(async ({ text, request, bus, chunk, status }) => {
  const { steps, end, says } = JSON.parse(text);
  const { taskId: id, contextId, userMessage, task } = request;
  bus.publish(
    AgentEvent.task({
      ...Task.fromJSON({ id, contextId, status: { state: 2 } }),
      history: task?.history ?? [userMessage],
    }),
  );
  for (const step of steps) {
    if (step.wait) await setImmediate();
    else if (step.chunk) chunk("", step.chunk);
    else status("WORKING", step.progress);
  }
  status(end, says);
});

/** Leaves out what is made up afresh on each side. */
const comparable = (value) =>
  JSON.parse(
    JSON.stringify(value, (key, field) =>
      /^(id|taskId|contextId|messageId|timestamp)$/.test(key) ? undefined : field,
    ),
  );

async function play(client, { pauses, last, streams, historyLength }) {
  const seen = [];
  let taskId;
  for (const turn of [...pauses, last]) {
    const params = { message: userMessage(JSON.stringify(turn), { taskId }), configuration: { historyLength } };
    const results = streams
      ? (await collect(sseEvents(await client.post("SendStreamingMessage", params)))).map(({ data }) => data.result)
      : [await client.call("SendMessage", params)];
    taskId = results[0].task.id;
    seen.push(results, await client.get(taskId));
  }
  seen.push((await client.cancel(taskId)).error?.code, (await client.send("more", { taskId })).error.code);
  return comparable(seen);
}

test("well-behaved executors give the same answers as under DefaultRequestHandler", async () => {
  const card = testCard();
  const requestHandler = new DefaultRequestHandler(card, new InMemoryTaskStore(), executor);
  const ours = wireClient((await startHost({ protocols: [a2a({ card, executor })] })).url);
  const stock = wireClient((await startHost({ protocols: [a2a({ card, requestHandler })] })).url);
  const property = fc.asyncProperty(scenario, async (played) => {
    expect(await play(ours, played)).toEqual(await play(stock, played));
  });
  await fc.assert(property, { seed: 2026, numRuns: 100 });
});
