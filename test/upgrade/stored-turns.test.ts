import { describe, expect, test } from "vitest";
import { FILE_TEXT } from "./caller.mjs";
import { openFixture } from "./open-fixture.ts";

const FINISHED = "one / echo one / twö 🙂 / echo twö 🙂";
const WAYS = ["a2a", "chain", "conversation", "session"];

describe.each(["local", "hosted"])("what release 0.1 stored, %s", (place) => {
  describe.each(["agent", "native"])("for the %s program", (program) => {
    test("tasks open whole, for their owner alone", async () => {
      const { ann, bob, stored } = await openFixture(program, place);
      const { running, asked, ...turns } = stored.a2a;
      const { tasks } = await ann.rpc("ListTasks", { includeArtifacts: true, pageSize: 100 });
      for (const { body } of Object.values(turns)) {
        expect(await ann.rpc("GetTask", { id: body.id })).toMatchObject(body);
        expect(tasks.find(({ id }) => id === body.id)).toMatchObject(body);
        expect((await bob.rpc("GetTask", { id: body.id })).error.code).toBe(-32001);
      }
    });

    test("responses open whole, for their owner alone", async () => {
      const { ann, bob, stored } = await openFixture(program, place);
      const { running, ...chain } = stored.chain;
      for (const { body } of [...Object.values(chain), ...Object.values(stored.conversation)]) {
        expect(await ann.request(`/responses/${body.id}`)).toMatchObject(body);
        expect(await bob.request(`/responses/${body.id}`)).not.toHaveProperty("output");
      }
      const { data } = await ann.request(`/responses/${chain.finished.body.id}/input_items?order=asc`);
      expect(data.map(({ content }) => content[0].text)).toEqual(["one", "echo one", "twö 🙂"]);
    });

    test("work that a killed process left running has failed", async () => {
      const { ann, stored, acted } = await openFixture(program, place);
      expect((await ann.rpc("GetTask", { id: stored.a2a.running.body.id })).status.state).toBe("TASK_STATE_FAILED");
      expect((await ann.request(`/responses/${stored.chain.running.body.id}`)).status).toBe("failed");
      expect(acted).toEqual([]);
    });

    const withHistory = program === "agent" ? ["a2a", "chain", "conversation"] : ["chain", "conversation"];
    test.each(withHistory)("history on %s has the old turns, but for the failed one, then the new", async (way) => {
      const { ann, stored } = await openFixture(program, place);
      const after = await ann[way]("three", { after: stored[way].finished });
      expect((await ann[way]("recall", { after })).text).toBe(`${FINISHED} / three / echo three`);
    });
  });

  describe.each(WAYS)("an agent's question on %s", (way) => {
    test("takes its owner's answer, once", async () => {
      const { ann, bob, stored, acted } = await openFixture("agent", place);
      const results = {
        paused: "deploy: Staging? go",
        pausedWithFile: `deploy: Staging? go ${FILE_TEXT}`,
        pausedAgain: "deploy twice: Production? go",
      };
      for (const [name, result] of Object.entries(results)) {
        const after = stored[way][name];
        await bob[way]("mine", { after });
        expect((await ann[way]("go", { after })).text).toBe(result);
        await ann[way]("no", { after });
      }
      expect(acted).toEqual(["deploy", "deploy", "deploy twice"]);
    });

    test("takes one of two answers that race on two hosts", async () => {
      const { ann, start, stored, acted } = await openFixture("agent", place);
      const other = await start();
      const after = stored[way].paused;
      const replies = await Promise.all([ann[way]("yes", { after }), other.ann[way]("no", { after })]);
      expect(replies.filter(({ text }) => text?.startsWith("deploy: Staging?"))).toHaveLength(1);
      expect(acted).toEqual(["deploy"]);
    });

    test("stays answered if the release took its answer", async () => {
      const { ann, stored, acted } = await openFixture("agent", place);
      await ann[way]("no", { after: stored[way].asked });
      expect(acted).toEqual([]);
    });
  });

  test.each(["a2a", "chain", "conversation"])("history on %s has an old question with its new answer", async (way) => {
    const { ann, stored } = await openFixture("agent", place);
    const after = await ann[way]("yes", { after: stored[way].paused });
    expect((await ann[way]("recall", { after })).text).toBe(
      "before / echo before / deploy / Staging? / yes / deploy: Staging? yes",
    );
  });

  test("a question in the sandbox's own session takes its answer, once", async () => {
    const { ann, acted } = await openFixture("agent", place);
    expect((await ann.sandbox("yes")).text).toBe("deploy: Staging? yes");
    expect((await ann.sandbox("no")).text).toBe("echo no");
    expect(acted).toEqual(["deploy"]);
  });

  test("a native executor's question takes its answer, once", async () => {
    const { ann, stored, acted } = await openFixture("native", place);
    expect((await ann.a2a("yes", { after: stored.a2a.paused })).text).toBe("deploy: Staging? yes");
    await ann.a2a("no", { after: stored.a2a.paused });
    expect(acted).toEqual(["deploy"]);
  });

  test.each(["chain", "conversation"])("a native handler gets the state that it kept, on %s", async (way) => {
    const { ann, stored } = await openFixture("native", place);
    expect((await ann[way]("state", { after: stored[way].finished })).text).toBe('{"last":"twö 🙂"}');
  });
});

test("a question that the release asks in a conversation which today's host has served takes its answer", async () => {
  const { ann, stored } = await openFixture("agent", "hosted", async ({ ann, stored }) => {
    const after = stored.conversation.paused;
    for (const text of ["one", "two"]) expect((await ann.conversation(text, { after })).text).toBe(`echo ${text}`);
  });
  expect((await ann.conversation("yes", { after: stored.conversation.paused })).text).toBe("deploy: Staging? yes");
});

test("another user's response with the same id does not hide the release's question", async () => {
  const { ann, bob, stored } = await openFixture("agent", "local");
  const after = stored.conversation.paused;
  await bob.request("/responses", { input: "hi", conversation: "bob's", response_id: after.body.id });
  expect((await ann.conversation("yes", { after })).text).toBe("deploy: Staging? yes");
});
