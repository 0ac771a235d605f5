import fc from "fast-check";
import { MemoryTaskStore } from "foundry-agent-host/a2a";
import { expect, test } from "vitest";
import { echo, startA2A } from "../support/a2a.ts";
import { contextOf, taskWith } from "../task-store/setup.ts";
import { anyText, byteDamage, runs } from "./damage.ts";

const encoded = (text) => Buffer.from(text).toString("base64url");

test("any token gives the end of the caller's own listing, or -32602", async () => {
  const { client } = await startA2A(echo);
  const [ann, bob] = [client.as("ann"), client.as("bob")];
  for (const text of "abcde") await Promise.all([ann.send(text), bob.send(text)]);
  const idsOf = ({ tasks = [] }) => tasks.map(({ id }) => id);
  const all = idsOf(await ann.list({}));
  const issued = await Promise.all([ann, bob].map(async (user) => (await user.list({ pageSize: 2 })).nextPageToken));

  const times = fc.oneof(fc.bigInt(), fc.double(), fc.json(), fc.constant("9".repeat(100_000)));
  const tokens = fc.oneof(
    anyText,
    anyText.map(encoded),
    fc.tuple(times, anyText).map(([time, id]) => encoded(`{"ts":${time},"id":"${id}"}`)),
    fc.tuple(times, fc.json()).map(([time, id]) => encoded(`{"ts":${time},"id":${id}}`)),
    fc.tuple(fc.constantFrom(...issued), byteDamage).map(([token, damage]) => damage(token).toString()),
    fc
      .tuple(fc.constantFrom(...issued), byteDamage)
      .map(([token, damage]) => encoded(damage(Buffer.from(token, "base64url")))),
    fc.constant(encoded(`{"ts":1,"id":"${'"}'.repeat(1_000_000)}x`)),
  );
  const outcomes = new Set();
  const property = fc.asyncProperty(tokens, async (pageToken) => {
    const page = await ann.list({ pageToken });
    outcomes.add(page.error?.code ?? "page");
    expect(idsOf(page)).toEqual(all.slice(all.length - idsOf(page).length));
  });
  await fc.assert(property, runs(200));
  expect(outcomes).toEqual(new Set(["page", -32602]));
});

test("tokens lead through tasks with any ids and times, each task once", async () => {
  const timestamp = fc.constantFrom(undefined, "0001-01-01T00:00:00Z", "2026-01-01T00:00:00.000000001Z");
  const task = fc.record({ id: anyText.filter(Boolean), timestamp });
  const tasks = fc.uniqueArray(task, { selector: ({ id }) => id });
  const property = fc.asyncProperty(tasks, fc.integer({ min: 1, max: 3 }), async (tasks, pageSize) => {
    const [store, context] = [new MemoryTaskStore(), contextOf("ann")];
    for (const { id, timestamp } of tasks) await store.save(taskWith(id, { timestamp }), context);
    const listed = [];
    let pageToken = "";
    do {
      const page = await store.list({ pageSize, pageToken }, context);
      listed.push(...page.tasks.map(({ id }) => id));
      pageToken = page.nextPageToken;
    } while (pageToken && listed.length <= tasks.length);
    expect(listed.sort()).toEqual(tasks.map(({ id }) => id).sort());
  });
  await fc.assert(property, runs(300));
});
