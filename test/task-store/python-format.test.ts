// The expected keys, tags, values and tokens were computed with Python's protobuf, not with this package.
import { Task } from "@a2a-js/sdk";
import { describe, expect, test } from "vitest";
import { echo } from "../support/a2a.ts";
import { contextOf, startAgent, startStorage, startStore, taskWith } from "./setup.ts";

const CALL_ID_OWNER = "ce774547d5b60ff24f0d3be2fbca421ebb16cfc5b52b16627d55fd26ea940204";
const TEN_SECONDS = "1970-01-01T00:00:10.000000001Z";

const VECTORS = [
  {
    name: "a caller known by call id, and no timestamp",
    task: taskWith("task-1", { contextId: "conversation" }),
    owner: CALL_ID_OWNER,
    key: `${CALL_ID_OWNER}:dGFzay0x`,
    value: "CgZ0YXNrLTESDGNvbnZlcnNhdGlvbhoCCAM=",
    token: "eyJ0cyI6bnVsbCwiaWQiOiJ0YXNrLTEifQ",
  },
  {
    name: "a platform user, an artifact, history and metadata",
    userId: "user-1",
    task: taskWith("d47a95ba-0f39-4459-965b-3923cdd2ff58", {
      contextId: "ctx-1",
      timestamp: "2026-01-01T00:00:00.123456Z",
      artifacts: [{ artifactId: "a1", parts: [{ text: "hi" }] }],
      history: [{ messageId: "m1", role: "ROLE_USER", parts: [{ text: "yo" }] }],
      metadata: { n: 3 },
    }),
    owner: "2bf3d2adb3f3e58356c742be7611df2a6523cabc2752f1382ca9427ced3f2455",
    key: "2bf3d2adb3f3e58356c742be7611df2a6523cabc2752f1382ca9427ced3f2455:ZDQ3YTk1YmEtMGYzOS00NDU5LTk2NWItMzkyM2NkZDJmZjU4",
    summary: "CiRkNDdhOTViYS0wZjM5LTQ0NTktOTY1Yi0zOTIzY2RkMmZmNTgSBWN0eC0xGg8IAxoLCIDy1soGEICU7zo=",
    value:
      "CiRkNDdhOTViYS0wZjM5LTQ0NTktOTY1Yi0zOTIzY2RkMmZmNTgSBWN0eC0xGg8IAxoLCIDy1soGEICU7zoiCgoCYTEiBAoCaGkqDAoCbTEgASoECgJ5bzIQCg4KAW4SCREAAAAAAAAIQA==",
    token: "eyJ0cyI6MTc2NzIyNTYwMDEyMzQ1NjAwMCwiaWQiOiJkNDdhOTViYS0wZjM5LTQ0NTktOTY1Yi0zOTIzY2RkMmZmNTgifQ",
  },
  {
    name: "a tenant, a user name and an id beyond ASCII",
    userId: "zoë",
    context: contextOf('a"😀', "tenant-1"),
    task: taskWith("tâche/1?>", { state: "WORKING", timestamp: TEN_SECONDS }),
    owner: "b2a26a66e51245c71cd937fc6587248f50d7726cdb9ba958b67d6926c3994cc1",
    key: "b2a26a66e51245c71cd937fc6587248f50d7726cdb9ba958b67d6926c3994cc1:dMOiY2hlLzE_Pg",
    value: "Cgp0w6JjaGUvMT8+EgFjGggIAhoECAoQAQ==",
    token: "eyJ0cyI6MTAwMDAwMDAwMDEsImlkIjoidFx1MDBlMmNoZS8xPz4ifQ",
  },
  {
    name: "an id that needs a hashed key",
    task: taskWith("t".repeat(48), { timestamp: TEN_SECONDS }),
    owner: CALL_ID_OWNER,
    key: "cdebb202b71e1e9a7457e02106f39c32d58aa3e338f92b3fb0a7a960c88142f8",
    value: "CjB0dHR0dHR0dHR0dHR0dHR0dHR0dHR0dHR0dHR0dHR0dHR0dHR0dHR0dHR0dHR0dHQSAWMaCAgDGgQIChAB",
    token: "eyJ0cyI6MTAwMDAwMDAwMDEsImlkIjoidHR0dHR0dHR0dHR0dHR0dHR0dHR0dHR0dHR0dHR0dHR0dHR0dHR0dHR0dHR0dHR0In0",
  },
];

async function startAs({ userId, context } = {}) {
  const started = await startStore();
  const headers = { "x-agent-foundry-call-id": started.callIdFor("ann"), ...(userId && { "x-agent-user-id": userId }) };
  return { ...started, headers, store: started.storeFor(headers, context) };
}

describe.each(VECTORS)("$name", (vector) => {
  const { task, owner, key, value, summary = value, token } = vector;
  const tags = { a2a_owner: owner, a2a_list: summary };

  test("is written as Python writes it", async () => {
    const { store, items } = await startAs(vector);
    await store.save(task);
    const item = await items.get("ann", key);
    expect(item.value).toEqual({ task: value });
    expect(item.tags).toMatchObject(tags);
  });

  test("is read and listed as Python wrote it, with Python's page token", async () => {
    const { store, items } = await startAs(vector);
    await items.put("ann", key, { task: value, other: "ignored" }, { ...tags, other: "ignored" });
    expect(await store.load(task.id)).toEqual(task);

    await store.save(taskWith("a"));
    const page = await store.list({ pageSize: 1, includeArtifacts: true });
    expect(page).toEqual({ tasks: [task], nextPageToken: token, pageSize: 1, totalSize: 2 });
    expect((await store.list({ pageToken: token })).tasks).toEqual([taskWith("a")]);
  });
});

test("the host's handler finds Python's task by the caller's original names", async () => {
  const { task, key, value, context } = VECTORS[2];
  const services = await startStorage();
  await services.items.put("ann", key, { task: value });
  const { ann } = await startAgent(services, echo, { contextBuilder: () => contextOf(context.user.userName) });
  const found = await ann.as("zoë").call("GetTask", { id: task.id, tenant: "tenant-1" });
  expect(found).toEqual(Task.toJSON(task));
});

test.each([
  [47, { key: 128, summary: 84 }],
  [48, { key: 64, summary: 84 }],
  [176, { key: 64, summary: 256 }],
  [177, { key: 64, summary: undefined }],
])("an id of %i characters gives the lengths %o", async (length, lengths) => {
  const { store, items } = await startAs();
  const task = taskWith("t".repeat(length), { timestamp: TEN_SECONDS });
  await store.save(task);
  const [{ key, tags }] = await items.all("ann");
  expect({ key: key.length, summary: tags.a2a_list?.length }).toEqual(lengths);
  expect((await store.list({})).tasks).toEqual([task]);
});

test("a task that Python stored with no summary is listed", async () => {
  const { store, items } = await startAs();
  const task = taskWith("t".repeat(177), { timestamp: TEN_SECONDS });
  const key = "deede5fad30ce23c16706f014e7b16140572d8b38286f4603d90f3ee5e8ea9b9";
  await store.save(task);
  await items.put("ann", key, (await items.get("ann", key)).value, { a2a_owner: CALL_ID_OWNER });
  expect(await store.list({})).toMatchObject({ tasks: [task], totalSize: 1 });
});

test("an empty status is written, and a missing one is not", async () => {
  const { store, items } = await startAs();
  await store.save(Task.fromJSON({ id: "a", status: {} }));
  await store.save(Task.fromJSON({ id: "b" }));
  const summaries = (await items.all("ann")).map(({ tags }) => Buffer.from(tags.a2a_list, "base64").toString("hex"));
  expect(summaries.sort()).toEqual(["0a01611a00", "0a0162"]);
});

test("an empty user id is another owner than none", async () => {
  const services = await startStorage();
  const { client } = await startAgent(services, echo);
  const byCallId = client.with({ "x-agent-foundry-call-id": services.callIdFor("ann") });
  await byCallId.send("none");
  await byCallId.as("").send("empty");
  const owners = new Set((await services.items.all("ann")).map(({ tags }) => tags.a2a_owner));
  expect([owners.size, owners.has(CALL_ID_OWNER)]).toEqual([2, true]);
});
