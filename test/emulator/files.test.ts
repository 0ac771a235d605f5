import { existsSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { folderWith } from "../support/folder.ts";
import { emulate } from "./support/emulator.ts";

async function withSession() {
  const emulator = await emulate();
  const { HOME } = (await emulator.invoke("agent_session_id=session-1")).body.env;
  const put = (path, body = "") =>
    emulator.ask(`sessions/session-1/files/content?path=${path}`, { method: "PUT", body });
  const remove = (query) => emulator.ask(`sessions/session-1/files?${query}`, { method: "DELETE" });
  return { ...emulator, HOME, put, remove };
}

test("a caller and the agent share the session's files, also while its sandbox is down", async () => {
  const { ask, send, invoke, kill, put, remove } = await withSession();
  await kill("session-1");
  expect(await put("visits", "....")).toMatchObject({ status: 201, body: { path: "visits", bytes_written: 4 } });
  expect((await invoke("agent_session_id=session-1")).body.visits).toBe(5);

  const bytes = new Uint8Array([0, 255, 13]);
  await put("/data/a.bin", bytes);
  const download = await send("sessions/session-1/files/content?path=data/a.bin");
  expect(new Uint8Array(await download.arrayBuffer())).toEqual(bytes);
  expect((await ask("sessions/session-1/files")).body.entries).toMatchObject([
    { name: "data", size: 0, is_directory: true },
    { name: "visits", size: 5, is_directory: false },
  ]);

  const statuses = [];
  for (const query of ["path=data", "path=data&recursive=true", "path=data", "recursive=true"]) {
    statuses.push((await remove(query)).status);
  }
  expect(statuses).toEqual([409, 204, 404, 400]);
});

test("another caller, another session and a path that is of the wrong kind are refused", async () => {
  const { as, ask, put } = await withSession();
  const replies = [
    as("bob").ask("sessions/session-1/files"),
    ask("sessions/session-2/files"),
    put(""),
    put("visits/a"),
    put("a%00"),
  ];
  expect((await Promise.all(replies)).map(({ status }) => status)).toEqual([403, 404, 400, 400, 400]);
});

test("no path leaves the home folder, by name or by a link", async () => {
  const { ask, put, remove, HOME } = await withSession();
  const outside = folderWith({ "own.txt": "mine" });
  symlinkSync(outside, join(HOME, "link"));
  symlinkSync(join(outside, "new.txt"), join(HOME, "dangling"));
  const replies = [
    put("../escaped"),
    put("link/new/a"),
    put("dangling"),
    ask("sessions/session-1/files/content?path=link/own.txt"),
    remove("path=link/own.txt"),
  ];
  expect((await Promise.all(replies)).map(({ status }) => status)).toEqual(Array(5).fill(400));
  expect([readdirSync(outside), existsSync(join(HOME, "../escaped"))]).toEqual([["own.txt"], false]);
});
