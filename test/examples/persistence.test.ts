import { expect, test } from "vitest";
import { textOf, wireClient } from "../support/a2a.ts";
import { startProgram } from "../support/process.ts";

const EXAMPLE = "examples/persistence/main.ts";

test("a task is fetched after a restart, by its own caller only", async () => {
  const before = await startProgram(EXAMPLE);
  const task = await wireClient(before.url).send("Buy milk");
  before.child.kill("SIGKILL");
  await before.exited;

  const client = wireClient((await startProgram(EXAMPLE)).url);
  expect([textOf(task), await client.get(task.id)]).toEqual(["Buy milk", task]);
  expect((await client.as("bob").get(task.id)).error.code).toBe(-32001);
});
