import { mkdir, readFile, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { Task } from "@a2a-js/sdk";
import { FoundryTaskStore } from "foundry-agent-host/a2a";
import { expect, test } from "vitest";
import { echo, startA2A, stateOf } from "../support/a2a.ts";

// Users have such files, so never change this fixture. A release with another format adds one of its own.
test("the local files that release 0.1 wrote open whole", async () => {
  const { tasks, files } = JSON.parse(await readFile("test/task-store/fixtures/local-files-0.1.json", "utf8"));
  for (const [name, text] of Object.entries(files)) {
    const path = join(process.env.AGENTSERVER_STATE_ROOT, name);
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, text);
  }
  const { client } = await startA2A(echo, { taskStore: new FoundryTaskStore("my-agent/tasks") });
  const ann = client.as("ann");
  expect((await ann.list({ includeArtifacts: true })).tasks.map(Task.fromJSON)).toEqual(tasks.map(Task.fromJSON));
  expect(stateOf(await ann.send("this one", { taskId: "paused" }))).toBe("COMPLETED");
  expect((await ann.get("running")).status.message.parts[0].text).toContain("lease lapsed");
  expect((await client.get("completed")).error.code).toBe(-32001);
});

test("hosts that share local files coordinate as sandboxes do", async () => {
  const start = () => startA2A(({ task }) => task("WORKING"), { taskStore: new FoundryTaskStore("shared") });
  const [worker, other] = [await start(), await start()];
  const result = worker.client.send("hi");
  await expect.poll(async () => (await other.client.list({})).totalSize).toBe(1);
  await other.client.cancel((await other.client.list({})).tasks[0].id);
  expect(stateOf(await result)).toBe("CANCELED");
});
