// `earlierRuns()` gives each earlier run's own part, so that no run has to store the ones before it.
import { describe, expect, test } from "vitest";
import { deferred } from "../support/deferred.ts";
import { PLACES, startRuns } from "./ways.ts";

async function run(text, { ask, earlierRuns, remember }) {
  const limit = Number(text);
  if (!Number.isNaN(limit)) {
    const runs = await earlierRuns({ limit });
    return runs.map(({ entries, remembered }) => [remembered ?? null, entries.map(({ content }) => content).join()]);
  }
  remember(text === "ask" ? await ask("Which?") : text);
  return "ok";
}

describe.each(PLACES)("%s", (place) => {
  async function converse(way) {
    const host = await startRuns(place, way, { run });
    const replies = [];
    for (const text of ["a", "ask", "b", "c"]) replies.push(await host.send(text, { after: replies.at(-1) }));
    const show = async (limit) => JSON.parse((await (await host.again()).send(limit, { after: replies[3] })).text);
    return { host, replies, show };
  }

  test.each(["responses", "conversation", "a2a"])("on %s the limit counts whole runs", async (way) => {
    expect(await (await converse(way)).show("2")).toEqual([
      ["b", "ask,Which?,b,ok"],
      ["c", "c,ok"],
    ]);
  });

  test.each(["conversation", "a2a"])("on %s a run that is running is given only on request, as open", async (way) => {
    const [began, ends] = [deferred(), deferred()];
    async function run(text, { earlierRuns }) {
      if (text === "slow") began.resolve();
      if (text !== "?") return text === "slow" ? ends.promise : "ok";
      const lists = await Promise.all([false, true].map((running) => earlierRuns({ limit: 5, running })));
      return lists.map((runs) => runs.map(({ entries, isOpen = false }) => `${entries.length} ${isOpen}`));
    }
    const host = await startRuns(place, way, { run });
    const after = await host.send("a");
    const slow = host.send("slow", { after });
    await began.promise;
    expect(JSON.parse((await host.send("?", { after })).text)).toEqual([["2 false"], ["2 false", "0 true"]]);
    ends.resolve("ok");
    await slow;
  });

  test("a run that has lost a response gives what is left, and not what it remembered", async () => {
    const { host, replies, show } = await converse("conversation");
    await fetch(`${host.url}/responses/${replies[1].id}`, { method: "DELETE", headers: host.headers });
    expect(await show("5")).toEqual([
      ["a", "a,ok"],
      [null, "b,ok"],
      ["c", "c,ok"],
    ]);
  });
});

test.each(["responses", "a2a"])("on %s, code that changes what it has read changes no earlier turn", async (way) => {
  async function run(_text, { ask, emit, history }) {
    emit({ type: "tool_call", id: "c1", name: "find", input: { tags: ["a"] } });
    emit({ type: "tool_result", id: "c1", output: "none" });
    await ask("Go on?");
    const tags = async () => (await history({ tools: true })).find(({ type }) => type === "tool_call").input.tags;
    (await tags()).push("b");
    return tags();
  }
  const host = await startRuns("local", way, { run });
  expect((await host.send("yes", { after: await host.send("go") })).text).toBe('["a"]');
});
