// Python's host and release 0.1 can serve beside this one. They write a task without its context tag.
import { defineAgent } from "foundry-agent-host";
import { a2a } from "foundry-agent-host/a2a";
import { expect, test } from "vitest";
import { wireClient } from "../support/a2a.ts";
import { startHost } from "../support/host.ts";
import { startStore, taskWith } from "./setup.ts";

let shown;

async function run(text, { history, ask }) {
  if (text === "ask") await ask("Sure?");
  if (text !== "show") return "ok";
  // It ends in a failure, which keeps it out of the history.
  shown = (await history()).flatMap(({ role, content }) => (role === "user" ? content : []));
  throw new Error("Shown.");
}

async function startBeside(othersAtATime) {
  const { as, ann, items, clock, requests, faults } = await startStore();
  const agent = defineAgent({ name: "test-agent", description: "A test.", run });
  const client = wireClient((await startHost({ protocols: [a2a({ agent })] })).url, as("ann"));
  let count = 0;
  async function say(text, ids, secondsLater = 2) {
    clock.advance(secondsLater);
    return client.send(text, { contextId: "ours", ...ids });
  }
  return {
    say,
    faults,
    async show() {
      requests.clear();
      await say("show");
      return { said: shown, requests: requests.count };
    },
    async dropTag({ id }) {
      const { key } = (await items.all("ann")).at(0);
      const own = `${key.split(":")[0]}:${Buffer.from(id).toString("base64url")}`;
      const { value, tags } = await items.get("ann", own);
      await items.put("ann", own, value, { a2a_owner: tags.a2a_owner, a2a_list: tags.a2a_list });
    },
    async fill() {
      for (let saved = 0; saved < othersAtATime; saved++) {
        clock.advance(1);
        await ann.save(taskWith(`other-${count++}`));
      }
    },
  };
}

test.each([0, 110])("history has what they add or answer later, with %i other tasks in between", async (others) => {
  const { say, show, dropTag, fill } = await startBeside(others);
  await dropTag(await say("theirs 1"));
  const paused = await say("ask");
  await say("ours 1");
  await fill();
  expect((await show()).said).toEqual(["theirs 1", "ask", "ours 1"]);

  await dropTag(await say("yes", { taskId: paused.id }));
  await dropTag(await say("theirs 2"));
  await say("ours 2");
  const said = ["theirs 1", "ask", "yes", "ours 1", "theirs 2", "ours 2"];
  const before = await show();
  expect(before.said).toEqual(said);

  await fill();
  expect((await show()).said).toEqual(said);
  expect(await show()).toEqual({ said, requests: before.requests });
});

test("history keeps the order of two tasks of one second, and leaves out one that is made while it is read", async () => {
  const { say, show, dropTag, fill, faults } = await startBeside(110);
  await say("ours");
  await dropTag(await say("theirs", {}, 0));
  await fill();
  await say("recent");
  const isListing = ({ path }) => path.endsWith("items:keys");
  faults.inject({ when: isListing, after: () => say("late") });
  expect((await show()).said).toEqual(["ours", "theirs", "recent"]);
});

test("their tasks whose ids are too long for a tag are not read again in each turn", async () => {
  const { say, show, dropTag } = await startBeside(0);
  await show();
  const { requests } = await show();
  await dropTag(await say("theirs", { contextId: "c".repeat(200) }));
  expect([(await show()).requests, (await show()).requests]).toEqual([requests + 1, requests]);
});
