import { getRequestContext } from "foundry-agent-host";
import { expect, test } from "vitest";
import { stateOf } from "../support/a2a.ts";
import { isItemWrite, startAgent, startStorage, startStore, taskWith } from "./setup.ts";

const LIMIT = 786_423;
const causeOf = (task) => task.status.message.parts[0].text;

test("a task of exactly the limit is stored, and one byte more is refused without a write", async () => {
  const { ann, requests } = await startStore();
  const ofBytes = (bytes) => taskWith("a", { artifacts: [{ parts: [{ text: "x".repeat(bytes - 22) }] }] });
  await expect(ann.save(ofBytes(LIMIT + 1))).rejects.toThrow(`needs ${LIMIT + 1} bytes, over the limit of ${LIMIT}`);
  expect(requests.recent.filter(isItemWrite)).toEqual([]);
  await ann.save(ofBytes(LIMIT));
  expect(await ann.load("a")).toEqual(ofBytes(LIMIT));
});

test("a message that is too large is refused before it runs, and leaves a paused task as it was", async () => {
  let runs = 0;
  const { ann } = await startAgent(await startStorage(), ({ task }) =>
    task("INPUT_REQUIRED", { metadata: { run: ++runs } }),
  );
  const paused = await ann.send("hi");
  for (const message of [{}, { taskId: paused.id }]) {
    const { error } = await ann.send("x".repeat(LIMIT - 2000), message);
    expect(error).toMatchObject({ code: -32602, message: expect.stringContaining(`limit of ${LIMIT}`) });
  }
  expect([runs, await ann.get(paused.id)]).toEqual([1, paused]);
});

test.each(["COMPLETED", "WORKING"])(
  "output that is too large, up to %s, fails the task and stops it",
  async (state) => {
    let signal;
    const { ann } = await startAgent(await startStorage(), ({ task, chunk, status }) => {
      signal = getRequestContext().signal;
      task();
      setImmediate(() => [chunk("x".repeat(LIMIT)), status(state)]);
    });
    const task = await ann.send("hi");
    expect([stateOf(task), causeOf(task)]).toEqual(["FAILED", expect.stringContaining(`limit of ${LIMIT}`)]);
    expect([signal.aborted, await ann.get(task.id)]).toEqual([true, task]);
  },
);

test("the largest task that is accepted can still be failed, even with a long context id", async () => {
  const { ann } = await startAgent(await startStorage(), ({ task }) => {
    task();
    throw new Error("broken");
  });
  const send = (length) => ann.send("x".repeat(length), { contextId: "c".repeat(5000) });
  const needed = Number(/needs (\d+) bytes/.exec((await send(LIMIT)).error.message)[1]);
  // The size of a timestamp varies.
  const task = await send(LIMIT - (needed - LIMIT) - 8);
  expect([stateOf(task), causeOf(task)]).toEqual(["FAILED", expect.stringContaining("internal error")]);
});

test("a lower limit of the service itself also gives a failed task", async () => {
  const services = await startStorage();
  const { ann } = await startAgent(services, ({ task }) => task("COMPLETED"));
  services.faults.inject({ when: isItemWrite, status: 413 });
  expect(causeOf(await ann.send("hi"))).toContain("limit of 1 MB");
});
