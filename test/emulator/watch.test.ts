import { mkdirSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { folderWith } from "../support/folder.ts";
import { emulate } from "./support/emulator.ts";

async function watching(files = {}) {
  const cwd = folderWith({ "src/main.ts": "1", "node_modules/lib/index.js": "1", ".git/hook.js": "1", ...files });
  const emulator = await emulate({ cwd, watch: true });
  const write = (path, text) => writeFileSync(join(cwd, path), text);
  const notices = () => emulator.events.flatMap(({ message }) => message ?? []);
  return { ...emulator, cwd, write, notices };
}

test("a changed source file gives the session a new process, with the same files", async () => {
  const { invoke, write, sandboxes, cwd, notices } = await watching();
  const before = (await invoke("agent_session_id=session-1")).body;
  write("src/main.ts.tmp", "2");
  renameSync(join(cwd, "src/main.ts.tmp"), join(cwd, "src/main.ts"));
  await expect.poll(() => sandboxes()[0]).toMatchObject({ status: "stopped", reason: "The source changed." });
  const after = (await invoke("agent_session_id=session-1")).body;
  expect([after.pid === before.pid, after.visits]).toEqual([false, 2]);

  mkdirSync(join(cwd, "src/tools"));
  write("src/tools/search.ts", "1");
  await expect.poll(notices).toHaveLength(2);
  write("src/tools/search.ts", "2");
  await expect.poll(notices).toHaveLength(3);
});

test("the agent's own files, dependencies and an unchanged save restart nothing", async () => {
  const { invoke, write, notices } = await watching({ "last.ts": "1" });
  for (let round = 0; round < 2; round++) await invoke("agent_session_id=session-1&do=write");
  await invoke("agent_session_id=session-1&do=save");
  write("node_modules/lib/index.js", "2");
  write(".git/hook.js", "2");
  write("src/main.ts", "1");
  // Events come in order, so by the time of this one the others have been judged.
  write("last.ts", "2");
  await expect.poll(notices).toEqual(["last.ts changed."]);
});

test("a busy emulator, which hears of a file and of the reply at once, still takes the file for the agent's", async () => {
  const { invoke, write, notices } = await watching({ "last.ts": "1" });
  await invoke("agent_session_id=session-1");
  let isBusy = true;
  const block = () => isBusy && Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 15) && setImmediate(block);
  block();
  for (let round = 0; round < 3; round++) await invoke("agent_session_id=session-1&do=save");
  isBusy = false;
  write("last.ts", "2");
  await expect.poll(notices).toEqual(["last.ts changed."]);
});

test("a request in progress is finished first", async () => {
  const { send, invoke, write, notices, sandboxes } = await watching();
  const stream = await send("protocols/invocations?agent_session_id=session-1&do=stream", { body: {} });
  write("src/main.ts", "2");
  await expect.poll(notices).toHaveLength(1);
  await invoke("agent_session_id=session-1&do=finish");
  expect(await stream.text()).toBe("data: 1\n\ndata: 2\n\n");
  await expect.poll(() => sandboxes()[0].status).toBe("stopped");
});

test("azure.yaml is read again, and a broken one changes nothing", async () => {
  const manifest = (queue) => `services: { a: { host: azure.ai.agent, env: { QUEUE: ${queue} } } }`;
  const { respond, write, notices } = await watching({ "azure.yaml": manifest("one") });
  write("azure.yaml", manifest("two"));
  await expect.poll(notices).toHaveLength(1);
  write("azure.yaml", "services: [");
  await expect.poll(() => notices().at(-1)).toMatch(/^azure.yaml:1: .* The earlier settings stay.$/);
  expect((await respond({})).body.env.QUEUE).toBe("two");
});

test("rules and prompts count as source, and other text does not", async () => {
  const { write, notices } = await watching({ "rules.json": "1", "prompts/system.txt": "1" });
  write("output.txt", "2");
  write("rules.json", "2");
  await expect.poll(notices).toEqual(["rules.json changed."]);
  write("prompts/system.txt", "2");
  await expect.poll(notices).toHaveLength(2);
});
