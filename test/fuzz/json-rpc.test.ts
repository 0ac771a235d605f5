import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { startA2A, stateOf } from "../support/a2a.ts";
import { request } from "../support/request.ts";
import { startServices } from "../support/services.ts";
import { sseEvents } from "../support/sse.ts";
import { byteDamage, damagedJson, runs } from "./damage.ts";

/** Stands for the id of a paused task. */
const TASK = "(task)";
const metadata = { key: [1, { deep: null }] };
const shared = { messageId: "m", metadata, extensions: ["urn:x"], referenceTaskIds: [TASK] };
const requests = (params, ...methods) => methods.map((method) => ({ jsonrpc: "2.0", id: 1, method, params }));

function sends(message, configuration, ...methods) {
  const messages = [{ contextId: "c" }, { taskId: TASK }].map((ids) => ({ ...shared, ...message, ...ids }));
  const common = { acceptedOutputModes: ["text/plain"], historyLength: 2 };
  return messages.flatMap((message) =>
    requests({ message, metadata, tenant: "", configuration: { ...common, ...configuration } }, ...methods),
  );
}

const file = { filename: "a.txt", mediaType: "text/plain" };
const parts = [{ text: "hi", metadata }, { raw: "aGk=", ...file }, { url: "urn:file" }, { data: metadata }];
const filters = { contextId: "c", status: "TASK_STATE_INPUT_REQUIRED", statusTimestampAfter: "2026-01-01T00:00:00Z" };
const legacyParts = [
  { kind: "text", text: "hi", metadata },
  { kind: "file", file: { bytes: "aGk=", name: "a.txt", mimeType: "text/plain" } },
  { kind: "file", file: { uri: "urn:file" } },
  { kind: "data", data: metadata },
];
const push = { id: "p", url: "urn:hook", token: "t", authentication: { scheme: "Bearer", schemes: ["Bearer"] } };

const VALID = {
  "1.0": [
    ...sends({ role: "ROLE_USER", parts }, { returnImmediately: false }, "SendMessage", "SendStreamingMessage"),
    ...requests({ id: TASK, historyLength: 1, tenant: "", metadata }, "GetTask", "CancelTask", "SubscribeToTask"),
    ...requests({ ...filters, pageSize: 2, pageToken: "", historyLength: 1, includeArtifacts: true }, "ListTasks"),
    ...requests({ ...push, taskId: TASK }, "CreateTaskPushNotificationConfig", "GetExtendedAgentCard"),
  ],
  0.3: [
    ...sends(
      { kind: "message", role: "user", parts: legacyParts },
      { blocking: true },
      "message/send",
      "message/stream",
    ),
    ...requests({ id: TASK, historyLength: 1, metadata }, "tasks/get", "tasks/cancel", "tasks/resubscribe"),
    ...requests({ taskId: TASK, pushNotificationConfig: push }, "tasks/pushNotificationConfig/set"),
    ...requests({ id: TASK, pushNotificationConfigId: "p" }, "tasks/pushNotificationConfig/delete"),
  ],
};

function asksOnce({ task, chunk, status, request }) {
  if (!request.task) task();
  chunk("out");
  status(request.task ? "COMPLETED" : "INPUT_REQUIRED");
}

/** Gives `post(body)`, which checks the form of the answer and adds its kind, "result" or a code, to `outcomes`. */
async function startTarget(version, hosted) {
  const identity = hosted ? (await startServices()).as("ann") : {};
  const { url, client, logs } = await startA2A(asksOnce, { legacyCompat: true });
  const outcomes = new Set();
  let paused;

  async function withTask(body) {
    if (!body.includes(TASK)) return body;
    const caller = client.with(identity);
    if (!paused || stateOf(await caller.get(paused.id)) !== "INPUT_REQUIRED") paused = await caller.send("hi");
    return Buffer.from(body.toString("latin1").replaceAll(TASK, paused.id), "latin1");
  }

  async function post(body) {
    const headers = { ...identity, "content-type": "application/json", "a2a-version": version };
    const response = await request(`${url}/a2a`, { method: "POST", headers, body: await withTask(Buffer.from(body)) });
    if (response.status === 204) return expect(JSON.parse(body)).not.toHaveProperty("id");
    expect(response.status).toBe(200);
    const isStream = response.headers.get("content-type").includes("event-stream");
    for await (const { data } of isStream ? sseEvents(response) : [{ data: await response.json() }]) {
      expect(Object.keys(data).sort().join()).toMatch(/^(error,id,jsonrpc|id,jsonrpc,result)$/);
      expect(data.jsonrpc).toBe("2.0");
      if (data.id !== null) expect(data.id).toBe(JSON.parse(body).id);
      if (data.error) expect(data.error).toMatchObject({ code: expect.any(Number), message: expect.any(String) });
      expect(data.error?.code, data.error?.message).not.toBe(-32603);
      outcomes.add(data.error?.code ?? "result");
      // A subscription to a paused task stays open.
      if (/subscribe/i.test(body)) break;
    }
    expect(logs.splice(0).filter(({ level }) => level >= 50)).toEqual([]);
  }
  return { post, outcomes };
}

describe.each(["1.0", "0.3"])("A2A %s gives a well-formed answer, and never an internal error,", (version) => {
  const damaged = fc.oneof(...VALID[version].map(damagedJson)).map((request) => JSON.stringify(request));

  test("to the undamaged requests, which it accepts", async () => {
    const { post, outcomes } = await startTarget(version, false);
    for (const request of VALID[version]) await post(JSON.stringify(request));
    // Push notifications and the extended card are not offered.
    expect([...outcomes].filter((outcome) => outcome !== -32003 && outcome !== -32004)).toEqual(["result"]);
  });

  test.each([
    ["in memory", false, 600],
    ["in Foundry's store", true, 200],
  ])("to requests with damaged members, with tasks %s", async (_name, hosted, count) => {
    const { post, outcomes } = await startTarget(version, hosted);
    await fc.assert(
      fc.asyncProperty(damaged, async (body) => void (await post(body))),
      runs(count),
    );
    expect([...outcomes]).toEqual(expect.arrayContaining(["result", -32600, -32602]));
  });

  test("to damaged and arbitrary bytes", async () => {
    const { post, outcomes } = await startTarget(version, false);
    const bodies = fc.oneof(
      fc.tuple(fc.constantFrom(...VALID[version]), byteDamage).map(([valid, damage]) => damage(JSON.stringify(valid))),
      fc.uint8Array().map((bytes) => Buffer.from(bytes)),
      fc.json(),
    );
    await fc.assert(
      fc.asyncProperty(bodies, async (body) => void (await post(body))),
      runs(300),
    );
    expect([...outcomes]).toEqual(expect.arrayContaining(["result", -32600, -32700]));
  });
});
