// A turn that another host has overtaken, while its storage requests were held up, must not show its old view.
import { expect, onTestFinished, test } from "vitest";
import { outline, stateOf, streamedText, textOf } from "../support/a2a.ts";
import { deferred } from "../support/deferred.ts";
import { collect } from "../support/sse.ts";
import { isItemRead, isItemWrite, startAgent, startStorage } from "./setup.ts";

/** Two hosts whose agent echoes, asks after the first message, and ends the second turn when `finish` is called. */
async function startHosts() {
  const services = await startStorage();
  const finished = deferred();
  async function script({ task, chunk, status, text, request }) {
    if (!request.task) task("WORKING");
    chunk(text);
    if (request.task) await finished.promise;
    status(request.task ? "COMPLETED" : "INPUT_REQUIRED", `after ${text}`);
  }
  const start = async () => (await startAgent(services, script, {}, { limits: { writeRetrySeconds: 50 } })).ann;
  const [here, there] = [await start(), await start()];

  /** A caller on `here` whose first such request is held, "before" or "after" it is applied, until `release`. */
  function held(isKind, moment, more) {
    const callId = services.callIdFor("ann");
    const [reached, released] = [deferred(), deferred()];
    onTestFinished(released.resolve);
    const when = (request) => isKind(request) && request.headers["x-agent-foundry-call-id"] === callId;
    services.faults.inject({ when, [moment]: () => reached.resolve() ?? released.promise, ...more });
    const caller = here.with({ "x-agent-foundry-call-id": callId });
    return { caller, reached: reached.promise, release: released.resolve };
  }
  return { here, there, held, finish: finished.resolve };
}

const RIVALS = [
  ["an answer", (caller, taskId) => caller.send("loser", { taskId })],
  ["a cancel", (caller, taskId) => caller.cancel(taskId)],
];

test.each(RIVALS)("%s that loses to another host's turn costs a subscriber no chunk", async (_name, act) => {
  const { here, there, held, finish } = await startHosts();
  const { id } = await here.send("a");
  const stream = here.subscribe(id);
  const { value: snapshot } = await stream.next();
  const { caller, reached, release } = held(isItemWrite, "before");
  const losing = act(caller, id);
  await reached;
  finish();
  await there.send("b", { taskId: id });
  release();

  const events = [snapshot, ...(await collect(stream))];
  expect([streamedText(events), stateOf(events.at(-1))]).toEqual(["ab", "COMPLETED"]);
  expect(await losing).toHaveProperty("error");
});

test.each(RIVALS)("%s that read a pause since answered does not take a subscriber back to it", async (_name, act) => {
  const { here, there, held, finish } = await startHosts();
  const { id } = await here.send("a");
  const { caller, reached, release } = held(isItemRead, "after");
  const late = act(caller, id);
  await reached;
  await there.start("b", { taskId: id });
  await expect.poll(async () => textOf(await here.get(id))).toBe("ab");
  const stream = here.subscribe(id);
  await stream.next();
  release();
  await late;
  finish();
  expect(await outline(stream)).toEqual([expect.stringMatching(/^status (COMPLETED|CANCELED)$/)]);
});

test("an answer is not shown before the store has taken it", async () => {
  const { here, there, held } = await startHosts();
  const { id } = await here.send("a");
  const { caller, reached, release } = held(isItemWrite, "before");
  const losing = caller.send("loser", { taskId: id });
  await reached;
  const lastWords = async () => (await here.get(id)).history.at(-1).parts[0].text;
  expect(await lastWords()).toBe("after a");
  await there.start("winner", { taskId: id });
  expect(await lastWords()).toBe("winner");
  release();
  expect((await losing).error.code).toBe(-32004);
});

test.each([
  ["blocking", async (caller) => [await caller.send("a")]],
  ["streaming", (caller) => collect(caller.stream("a"))],
])("a %s caller gets its pause, though the write's reply was lost and it has been answered", async (_name, send) => {
  const { there, held } = await startHosts();
  const { caller, reached, release } = held(isItemWrite, "after", { loseReply: true });
  const sending = send(caller);
  await reached;
  const [{ id }] = (await there.list({})).tasks;
  await there.start("b", { taskId: id });
  release();
  expect(stateOf((await sending).at(-1))).toBe("INPUT_REQUIRED");
});
