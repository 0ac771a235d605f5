import { describe, expect, test } from "vitest";
import { echo, heldHandler, newId, outputText, PLACES, startAgent } from "./setup.ts";

/** The statuses of a JSON GET, a replay and the input items. */
async function reads({ request }, id) {
  const answers = await Promise.all(
    ["", "?stream=TRUE", "/input_items"].map((rest) => request("GET", `/${id}${rest}`)),
  );
  await Promise.all(answers.map(({ body }) => body.cancel()));
  return answers.map(({ status }) => status);
}

describe.each(PLACES)("store, background and stream, %s", (place) => {
  test.each([
    [true, false, false, [404, 404, 404], 404, [200, 400, 200], "Cannot cancel a synchronous response."],
    [true, false, true, [404, 404, 404], 404, [200, 400, 200], "Cannot cancel a synchronous response."],
    [true, true, false, [200, 400, 200], 400, [200, 400, 200], "Cannot cancel a completed response."],
    [true, true, true, [200, 200, 200], 400, [200, 200, 200], "Cannot cancel a completed response."],
    [false, false, false, [404, 404, 404], 404, [404, 404, 404], "not found"],
    [false, false, true, [404, 404, 404], 404, [404, 404, 404], "not found"],
  ])("%s, %s, %s", async (store, background, stream, running, deleting, ended, cancelMessage) => {
    const held = heldHandler();
    const agent = await startAgent(place, held.respond);
    const answer = agent.post({ input: "Hi", store, background, stream });
    const { responseId: id, signal } = await held.entered;
    expect(await reads(agent, id)).toEqual(running);
    expect((await agent.call("DELETE", `/${id}`)).status).toBe(deleting);
    if (!background) expect((await agent.call("POST", `/${id}/cancel`)).status).toBe(404);

    held.release();
    const { status, body, events } = await answer;
    expect([status, events !== undefined]).toEqual([200, stream]);
    const isInitial = background && !stream;
    expect([body.status, outputText(body)]).toEqual(isInitial ? ["in_progress", ""] : ["completed", "before after"]);
    if (isInitial) await expect.poll(async () => (await agent.get(id)).body.status).toBe("completed");
    expect(await reads(agent, id)).toEqual(ended);
    expect((await agent.call("POST", `/${id}/cancel`)).body.error.message).toContain(cancelMessage);
    expect(signal.aborted).toBe(false);

    const deleted = await agent.call("DELETE", `/${id}`);
    expect(deleted.body).toMatchObject(store ? { id, object: "response", deleted: true } : { error: {} });
    expect(await reads(agent, id)).toEqual([404, 404, 404]);
    expect((await agent.call("DELETE", `/${id}`)).status).toBe(404);
  });

  test.each([false, true])("background without store is refused (stream: %s)", async (stream) => {
    const { status, body } = await (await startAgent(place, echo)).post({ store: false, background: true, stream });
    expect([status, body.error.code, body.error.param]).toEqual([400, "unsupported_parameter", "background"]);
  });

  test.each([false, true])("a foreground caller that leaves cancels the run (stream: %s)", async (stream) => {
    const held = heldHandler();
    const agent = await startAgent(place, held.respond);
    const leaving = new AbortController();
    const answer = agent.post({ stream }, { signal: leaving.signal }).catch((error) => error.name);
    const { responseId, signal } = await held.entered;
    leaving.abort();
    expect(await answer).toBe("AbortError");
    await expect
      .poll(async () => (await agent.get(responseId)).body)
      .toMatchObject({ status: "cancelled", output: [] });
    expect(signal.reason.code).toBe("caller_left");
    held.release();
    await held.closed;
  });

  test("a replay starts after its cursor, also one that the run has yet to reach", async () => {
    const held = heldHandler();
    const agent = await startAgent(place, held.respond);
    const original = agent.post({ background: true, stream: true });
    const { responseId: id } = await held.entered;
    const ahead = await agent.openai.retrieve(id, { stream: true, starting_after: 7 });
    held.release();
    const { events } = await original;
    for await (const event of ahead) {
      expect(event).toEqual(events[8]);
      break;
    }
    expect((await agent.get(`${id}?stream=true&starting_after=3`)).events).toEqual(events.slice(4));
    expect(await agent.get(`${id}?stream=true&starting_after=99`)).toMatchObject({ status: 200, events: [] });
    expect((await agent.get(`${id}?stream=true&starting_after=1.5`)).body.error.param).toBe("starting_after");
  });

  test("another process can read a running response, replay it and cancel it", async () => {
    const held = heldHandler();
    const agent = await startAgent(place, held.respond, { leaseSeconds: 2 });
    const answer = agent.post({ background: true, stream: true });
    const { responseId: id, signal } = await held.entered;
    const other = await agent.again();
    await expect.poll(async () => outputText((await other.get(id)).body)).toBe("before ");
    const replay = other.get(`${id}?stream=true`);
    expect((await other.call("POST", `/${id}/cancel`)).body.status).toBe("cancelled");
    expect((await answer).events).toEqual((await replay).events);
    expect([(await answer).body.status, signal.reason.code]).toEqual(["cancelled", "canceled"]);
  });

  test("a response that another process deletes while it runs does not come back", async () => {
    const held = heldHandler();
    const agent = await startAgent(place, held.respond);
    const answer = agent.post({ background: true, stream: true });
    const { responseId: id } = await held.entered;
    expect((await (await agent.again()).call("DELETE", `/${id}`)).status).toBe(200);
    held.release();
    expect((await answer).body.status).toBe("cancelled");
    expect((await agent.get(id)).status).toBe(404);
  });

  test.each([
    ["failed", "Cannot cancel a failed response."],
    ["incomplete", "Cannot cancel a response in terminal state."],
  ])("a response that is %s cannot be cancelled", async (type, message) => {
    const agent = await startAgent(place, () => ({ type, code: "c", message: "m" }));
    const { body } = await agent.post({ background: true, stream: true });
    expect((await agent.call("POST", `/${body.id}/cancel`)).body.error).toMatchObject({
      message,
      param: "response_id",
    });
  });

  test("of requests with the same id one runs, and the others change nothing", async () => {
    let runs = 0;
    const agent = await startAgent(place, (request) => `${request.inputText} ${++runs}`);
    const response_id = newId();
    const answers = await Promise.all(["a", "b", "c"].map((input) => agent.post({ input, response_id })));
    expect(answers.map(({ status }) => status).sort()).toEqual([200, 409, 409]);
    expect((await agent.get(response_id)).body).toEqual(answers.find(({ status }) => status === 200).body);
    expect(runs).toBe(1);
  });
});
