import { expect, test } from "vitest";
import { spawnNode, startProgram } from "../support/process.js";

const CLIENT = "examples/client/main.ts";

test("the client finds hello world from its origin and is greeted", async () => {
  const agent = await startProgram("examples/hello-world/main.ts");
  const client = spawnNode([CLIENT, "Good morning", agent.url]);
  expect(await client.exited).toBe(0);
  expect(client.stdout()).toBe("Hello, world! You said: Good morning\n");
});

test("the streaming example counts, and stops when the client cancels", async () => {
  const agent = await startProgram("examples/streaming/main.ts");
  const short = spawnNode([CLIENT, "3", agent.url]);
  const long = spawnNode([CLIENT, "100000", agent.url]);
  await short.exited;
  expect(short.stdout()).toBe("1 2 3 \nTASK_STATE_COMPLETED\n");

  await expect.poll(long.stdout).toContain("2 ");
  long.child.kill("SIGINT");
  expect(await long.exited).toBe(0);
  expect(long.stdout()).toContain("TASK_STATE_CANCELED");
  await expect.poll(agent.output).toContain("Counting has stopped.");
});
