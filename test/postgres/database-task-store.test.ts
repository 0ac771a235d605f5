// These need a server: scripts/with-postgres.sh npx vitest run test/postgres
import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { DatabaseTaskStore } from "@a2a-js/sdk/server/database";
import { Kysely, PostgresDialect } from "kysely";
import pg from "pg";
import { beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { outline, startA2A, stateOf, textOf } from "../support/a2a.ts";
import { contextOf } from "../task-store/setup.ts";

const url = process.env.TEST_POSTGRES_URL;

function script({ task, chunk, status, text }) {
  task("WORKING");
  chunk(text);
  if (text !== "wait") status(text === "ask" ? "INPUT_REQUIRED" : "COMPLETED");
}

describe.skipIf(!url)("the SDK's DatabaseTaskStore on PostgreSQL", () => {
  let tableName;

  beforeEach(() => {
    tableName = `tasks_${randomUUID().slice(0, 8)}`;
    const options = ["--url", url, "--store", "tasks", "--tasks-table-name", tableName];
    execFileSync("node_modules/.bin/a2a-db", ["upgrade", ...options]);
  });

  function start(options) {
    const db = new Kysely({ dialect: new PostgresDialect({ pool: new pg.Pool({ connectionString: url }) }) });
    onTestFinished(() => db.destroy());
    return startA2A(script, { taskStore: new DatabaseTaskStore(db, { tableName }), ...options });
  }

  test("a task outlives its host, and is continued and listed on the next", async () => {
    const first = await start();
    const paused = await first.client.as("ann").send("ask");
    await first.host.close();

    const ann = (await start()).client.as("ann");
    expect(await ann.get(paused.id)).toEqual(paused);
    expect(await outline(ann.stream("😀", { taskId: paused.id }))).toContain("status COMPLETED");
    const { tasks } = await ann.list({ includeArtifacts: true });
    expect(tasks.map((task) => [stateOf(task), textOf(task)])).toEqual([["COMPLETED", "ask😀"]]);
  });

  test("a cancel on another host is not overwritten by the worker", async () => {
    const [worker, other] = [await start(), await start()];
    const { id } = await worker.client.start("wait");
    expect(stateOf(await other.client.cancel(id))).toBe("CANCELED");
    await worker.host.close();
    expect(stateOf(await other.client.get(id))).toBe("CANCELED");
  });

  test("callers are kept apart, however alike their names are", async () => {
    const { client } = await start({ contextBuilder: ({ headers }) => contextOf(headers["x-app-user"]) });
    const long = "u".repeat(254);
    const callers = [
      client,
      ...["ann", "Ann", "unknown", '["ann","app"]', `${long}1`, `${long}2`].map(client.as),
      client.as("ann").with({ "x-app-user": "app" }),
      client.with({ "x-app-user": "ann" }),
    ];
    const ids = await Promise.all(callers.map(async (caller, n) => (await caller.start(n % 2 ? "wait" : "hi")).id));
    for (const [n, caller] of callers.entries()) {
      expect((await caller.list({})).tasks.map(({ id }) => id)).toEqual([ids[n]]);
      for (const id of ids.toSpliced(n, 1)) {
        const replies = [await caller.get(id), await caller.cancel(id), await caller.send("hi", { taskId: id })];
        expect(replies.map(({ error }) => error?.code)).toEqual([-32001, -32001, -32001]);
        expect(await outline(caller.subscribe(id))).toEqual(["error -32001"]);
      }
    }
  });

  test("hosted, a caller known only by call id is refused, as the table cannot tell such callers apart", async () => {
    vi.stubEnv("FOUNDRY_HOSTING_ENVIRONMENT", "test");
    const byCallId = (await start()).client.with({ "x-agent-foundry-call-id": "call-1" });
    expect((await byCallId.send("hi")).error.message).toContain("identity is unknown");
    expect(stateOf(await byCallId.as("ann").send("hi"))).toBe("COMPLETED");
  });

  test("a value too long for its column fails without a retry, and with the SQL error in the log only", async () => {
    const { client, logs } = await start();
    const replies = [
      await client.send("hi", { contextId: "c".repeat(37) }),
      await client.as("u".repeat(256)).send("hi"),
    ];
    for (const { error } of replies)
      expect([error.code, /too long|varying/.test(error.message)]).toEqual([-32603, false]);
    expect(logs.filter(({ err }) => err).map(({ err }) => err.code)).toEqual(["22001", "22001"]);
    expect((await client.as("u".repeat(255)).list({})).tasks ?? []).toEqual([]);
  });
});
