// test/task-store/codec.test.ts fuzzes the decoder alone. Here the damage is in the store, and callers meet it.
import fc from "fast-check";
import { expect, test } from "vitest";
import { stateOf } from "../support/a2a.ts";
import { startAgent, startStorage } from "../task-store/setup.ts";
import { anyText, byteDamage, damagedJson, runs } from "./damage.ts";

const TAGS = ["a2a_owner", "a2a_list", "agent_host_lease", "agent_host_writer", "agent_host_write"];
const damagedBase64 = (text) => byteDamage.map((damage) => damage(Buffer.from(text, "base64")).toString("base64"));

function asksOnce({ task, chunk, status, request }) {
  if (!request.task) task("WORKING", { metadata: { list: [1, null, { flag: true }] } });
  chunk("out");
  status(request.task ? "COMPLETED" : "INPUT_REQUIRED", "Which?");
}

/** A paused task to be damaged, beside a sound one. `meet` stores the item and makes each kind of call. */
async function startTarget() {
  const services = await startStorage();
  const { ann, logs } = await startAgent(services, asksOnce);
  const { id } = await ann.send("hi");
  const [{ key, tags }] = await services.items.all("ann");
  const { value } = await services.items.get("ann", key);
  const sound = await ann.send("hi");

  async function meet(item, change) {
    await services.items.put("ann", key, item.value, item.tags);
    const got = await ann.get(id);
    expect((await ann.list({})).tasks.map((task) => task.id)).toContain(sound.id);
    const changed = change === "cancel" ? await ann.cancel(id) : await ann.send("red", { taskId: id });
    // The only internal error is the one that names the damage, and then every call gets it.
    const causes = logs.splice(0).flatMap(({ level, err }) => (level >= 50 ? [err?.code] : []));
    expect(causes).toEqual(got.error ? ["unreadable", "unreadable"] : []);
    if (got.error) expect([got.error.code, changed.error.code]).toEqual([-32603, -32603]);
    return { got, changed };
  }
  return { value, tags, meet };
}

const changes = fc.constantFrom("cancel", "answer");

test("a damaged value fails the calls for its own task, or is served", async () => {
  const { value, tags, meet } = await startTarget();
  const values = fc.oneof(
    { weight: 5, arbitrary: damagedBase64(value.task).map((task) => ({ task })) },
    damagedJson(value),
  );
  const outcomes = new Set();
  const property = fc.asyncProperty(values, changes, async (value, change) => {
    const { got } = await meet({ value, tags }, change);
    outcomes.add(got.error ? "unreadable" : "served");
  });
  await fc.assert(property, runs(120));
  expect(outcomes.size).toBe(2);
});

test("damaged tags keep nobody from a sound task", async () => {
  const { value, tags, meet } = await startTarget();
  const tag = fc.oneof(anyText, fc.constantFrom("0", "NaN", "Infinity", "0.001"), damagedBase64(tags.a2a_list));
  const damage = fc.dictionary(
    fc.constantFrom(...TAGS),
    fc.option(
      // The service refuses any other tag.
      tag.map((text) => text.slice(0, 256).toWellFormed()),
      { nil: undefined },
    ),
  );
  const property = fc.asyncProperty(damage, changes, async (damage, change) => {
    const { got, changed } = await meet({ value, tags: { ...tags, ...damage } }, change);
    expect([got, changed].map(stateOf)).toEqual(["INPUT_REQUIRED", change === "cancel" ? "CANCELED" : "COMPLETED"]);
  });
  await fc.assert(property, runs(60));
});
