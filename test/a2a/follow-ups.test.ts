import { ContentTypeNotSupportedError } from "@a2a-js/sdk/errors";
import { AgentEvent } from "@a2a-js/sdk/server";
import { getRequestContext } from "foundry-agent-host";
import { describe, expect, test } from "vitest";
import { outline, scripted, startA2A, stateOf, textOf } from "../support/a2a.js";
import { deferred } from "../support/deferred.js";
import { collect } from "../support/sse.js";

/** Pauses a new task, and gives a follow-up to `onAnswer`. */
function asking(onAnswer, state = "INPUT_REQUIRED") {
  return (agent) => (agent.request.task ? onAnswer(agent) : [agent.task(), agent.status(state, "Which one?")]);
}
const answering = ({ chunk, status, text }) => [chunk(text), status("COMPLETED")];
const said = (task) => task.history.map(({ parts }) => parts[0].text);

describe("INPUT_REQUIRED", () => {
  test("an answer continues the task, and the executor sees the pause and the history", async () => {
    let seen;
    const { client } = await startA2A(asking((agent) => [(seen = agent.request.task), answering(agent)]));
    const paused = await client.send("hi");
    const done = await client.send("red", { taskId: paused.id });
    expect([stateOf(paused), stateOf(done), done.id]).toEqual(["INPUT_REQUIRED", "COMPLETED", paused.id]);
    expect(said(done)).toEqual(["hi", "Which one?", "red"]);
    expect([seen.status.state, seen.history.length]).toEqual([6, 3]);
  });

  test.each([
    ["starts with an update", answering],
    [
      "publishes the paused Task again",
      (agent) => [agent.bus.publish(AgentEvent.task(agent.request.task)), answering(agent)],
    ],
  ])("a streamed follow-up that %s begins with one Task", async (_, onAnswer) => {
    const { client } = await startA2A(asking(onAnswer));
    const { id } = await client.send("hi");
    expect(await outline(client.stream("red", { taskId: id }))).toEqual([
      "task WORKING",
      "chunk red",
      "status COMPLETED",
    ]);
  });

  test("a Task event with a short history loses none of the earlier messages", async () => {
    const { client } = await startA2A(
      asking(({ bus, request }) => {
        bus.publish(AgentEvent.task({ id: request.taskId, status: { state: 3 }, history: [request.userMessage] }));
      }),
    );
    const { id } = await client.send("hi");
    expect(said(await client.send("red", { taskId: id }))).toEqual(["hi", "Which one?", "red"]);
  });

  test("of many answers at once, one runs and the rest get -32004", async () => {
    const finish = deferred();
    let runs = 0;
    const { client } = await startA2A(asking((agent) => finish.promise.then(() => answering(agent), runs++)));
    const { id } = await client.send("hi");
    let refused = 0;
    const answers = [..."abcde"].map(async (text) => {
      const answer = await client.send(text, { taskId: id });
      if (answer.error?.code === -32004 && ++refused === 4) finish.resolve();
    });
    await Promise.all(answers);
    const task = await client.get(id);
    expect([runs, textOf(task).length, task.history.length]).toEqual([1, 1, 3]);
  });

  test("a refused answer leaves the task as it was", async () => {
    const { client } = await startA2A(asking(() => Promise.reject(new ContentTypeNotSupportedError())));
    const paused = await client.send("hi");
    expect((await client.send("red", { taskId: paused.id })).error.code).toBe(-32005);
    expect(await client.get(paused.id)).toEqual(paused);
  });

  test("a Message in reply keeps the task paused", async () => {
    const { client } = await startA2A(asking(({ message }) => message("Red or blue.")));
    const { id } = await client.send("hi");
    expect((await client.send("what?", { taskId: id })).message.parts).toEqual([{ text: "Red or blue." }]);
    expect(stateOf(await client.get(id))).toBe("INPUT_REQUIRED");
  });

  test("a subscriber of a paused task gets its next turn", async () => {
    const { client } = await startA2A(asking(answering));
    const { id } = await client.send("hi");
    const events = client.subscribe(id);
    expect(stateOf((await events.next()).value)).toBe("INPUT_REQUIRED");
    await client.send("red", { taskId: id });
    expect(await outline(events)).toEqual(["status WORKING", "chunk red", "status COMPLETED"]);
  });

  test("a message for an unknown, ended or other context's task is refused", async () => {
    const { client } = await startA2A(asking(answering));
    const { id } = await client.send("hi");
    expect((await client.send("red", { taskId: "nope" })).error.code).toBe(-32001);
    expect((await client.send("red", { taskId: id, contextId: "other" })).error.code).toBe(-32602);
    await client.send("red", { taskId: id });
    expect((await client.send("again", { taskId: id })).error.code).toBe(-32004);
  });
});

describe("AUTH_REQUIRED", () => {
  /** Asks for auth, and works on once `credential` resolves. */
  const waitingFor = (credential) => async (agent) => {
    agent.task();
    agent.status("AUTH_REQUIRED");
    await credential.promise;
    agent.status("WORKING");
    answering(agent);
  };

  test("a blocking call returns, and the executor's later events count", async () => {
    const credential = deferred();
    const { client } = await startA2A(waitingFor(credential));
    const { id, status } = await client.send("hi");
    expect(status.state).toBe("TASK_STATE_AUTH_REQUIRED");
    credential.resolve();
    await expect.poll(async () => textOf(await client.get(id))).toBe("hi");
  });

  test.each(["later", "at once"])("a stream stays open when the credential comes %s", async (when) => {
    const credential = deferred();
    if (when === "at once") credential.resolve();
    const { client } = await startA2A(waitingFor(credential));
    const events = client.stream("hi");
    const first = [(await events.next()).value, (await events.next()).value];
    expect(first.map(stateOf)).toEqual(["SUBMITTED", "AUTH_REQUIRED"]);
    credential.resolve();
    expect(await outline(events)).toEqual(["status WORKING", "chunk hi", "status COMPLETED"]);
  });

  test("a stream stays open when the Task event itself asks for the credential", async () => {
    const credential = deferred();
    const { client } = await startA2A(async ({ task, status }) => {
      task("AUTH_REQUIRED");
      await credential.promise;
      status("COMPLETED");
    });
    const events = client.stream("hi");
    const first = [(await events.next()).value, (await events.next()).value];
    expect(first.map(stateOf)).toEqual(["SUBMITTED", "AUTH_REQUIRED"]);
    credential.resolve();
    expect(await outline(events)).toEqual(["status COMPLETED"]);
  });

  test.each([
    ["an Error", new Error("No credential came.")],
    ["an A2A error", new ContentTypeNotSupportedError("No credential came.")],
  ])("an executor that gives up waiting with %s fails the task", async (_, error) => {
    const giveUp = deferred();
    const { client, logs } = await startA2A(async ({ task, status }) => {
      task();
      status("AUTH_REQUIRED");
      await giveUp.promise;
      throw error;
    });
    const events = client.stream("hi");
    const { id } = (await events.next()).value.task;
    expect(stateOf((await events.next()).value)).toBe("AUTH_REQUIRED");
    giveUp.resolve();
    expect(await outline(events)).toEqual(["status FAILED"]);
    expect(JSON.stringify(await client.get(id))).not.toContain(error.message);
    expect(logs.filter(({ err }) => err?.message === error.message)).toHaveLength(1);
  });

  test("events count long after execute has returned, and need not end the pause", async () => {
    let late;
    const { client } = await startA2A(
      (agent) => [agent.task(), agent.status("AUTH_REQUIRED"), (late = agent)],
      {},
      { limits: { silenceSeconds: 0.01 } },
    );
    const events = await collect(client.stream("hi"));
    const { id } = events[0].task;
    late.chunk("link");
    await expect.poll(async () => textOf(await client.get(id))).toBe("link");
    expect(stateOf(await client.get(id))).toBe("AUTH_REQUIRED");
    late.status("COMPLETED");
    await expect.poll(async () => stateOf(await client.get(id))).toBe("COMPLETED");
  });

  test("a follow-up that only hands over the credential does not cut off the first run", async () => {
    const credential = deferred();
    const first = waitingFor(credential);
    const { client } = await startA2A((agent) => (agent.request.task ? credential.resolve() : first(agent)));
    const { id } = await client.send("hi");
    const done = await client.send("token", { taskId: id });
    expect([stateOf(done), textOf(done)]).toEqual(["COMPLETED", "hi"]);
  });

  test("a cancel reaches the waiting executor, and its later events change nothing", async () => {
    const credential = deferred();
    let signal;
    const waiting = waitingFor(credential);
    const script = (agent) => {
      ({ signal } = getRequestContext());
      return waiting(agent);
    };
    const { client } = await startA2A(scripted(script, ({ status }) => status("CANCELED")));
    const { id } = await client.send("hi");
    expect([stateOf(await client.cancel(id)), signal.aborted]).toEqual(["CANCELED", true]);
    credential.resolve();
    expect(await client.get(id)).toMatchObject({ status: { state: "TASK_STATE_CANCELED" } });
  });
});
