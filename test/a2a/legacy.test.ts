// With legacyCompat, a 0.3 client must get what it gets from the 0.3 SDK's own server.
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { Task, TaskArtifactUpdateEvent } from "@a2a-js/sdk";
import { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { ClientFactory, JsonRpcTransport } from "a2a-sdk-0.3/client";
import * as old from "a2a-sdk-0.3/server";
import { jsonRpcHandler, UserBuilder } from "a2a-sdk-0.3/server/express";
import express from "express";
import { a2a } from "foundry-agent-host/a2a";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { echo, scripted, startA2A, testCard } from "../support/a2a.js";
import { deferred } from "../support/deferred.js";
import { startHost } from "../support/host.js";
import { collect } from "../support/sse.js";

const PARTS = [
  { kind: "text", text: "é😀", metadata: { a: 1 } },
  { kind: "data", data: { n: [1, null] } },
  { kind: "file", file: { bytes: "AAEC", name: "a.bin", mimeType: "application/octet-stream" } },
  { kind: "file", file: { uri: "https://example.com/a.png" } },
];

// The two executors do the same. They send the message's parts back, and end in the state that its first part names.
const executor = scripted(
  async ({ text, request, bus, status, message }) => {
    const { taskId, contextId, userMessage, task } = request;
    if (text === "message") return message("Hello");
    const started = Task.fromJSON({ id: taskId, contextId, status: { state: "TASK_STATE_WORKING" } });
    bus.publish(AgentEvent.task({ ...started, history: task?.history ?? [userMessage] }));
    await sleep(5);
    const update = TaskArtifactUpdateEvent.fromJSON({ taskId, contextId, artifact: { artifactId: text } });
    update.artifact.parts = userMessage.parts;
    bus.publish(AgentEvent.artifactUpdate({ ...update, lastChunk: true }));
    if (text === "working") await new Promise(() => {});
    status(text.toUpperCase().replace("-", "_"));
  },
  ({ status }) => status("CANCELED"),
);

const oldExecutor = {
  async execute({ taskId, contextId, userMessage, task }, bus) {
    const [{ text: state }] = userMessage.parts;
    if (state === "message") {
      const parts = [{ kind: "text", text: "Hello" }];
      return bus.publish({ kind: "message", messageId: "r", role: "agent", contextId, parts });
    }
    const history = task?.history ?? [userMessage];
    bus.publish({ ...task, kind: "task", id: taskId, contextId, status: { state: "working" }, history });
    await sleep(5);
    const artifact = { artifactId: state, parts: userMessage.parts };
    bus.publish({ kind: "artifact-update", taskId, contextId, artifact, append: false, lastChunk: true });
    if (state !== "working") bus.publish({ kind: "status-update", taskId, contextId, status: { state }, final: true });
  },
  async cancelTask(taskId, bus) {
    bus.publish({ kind: "status-update", taskId, contextId: "c", status: { state: "canceled" }, final: true });
  },
};

async function startOldServer() {
  for (const level of ["error", "warn"]) vi.spyOn(console, level).mockImplementation(() => {});
  const card = { capabilities: { streaming: true } };
  const requestHandler = new old.DefaultRequestHandler(card, new old.InMemoryTaskStore(), oldExecutor);
  const app = express().use("/a2a", jsonRpcHandler({ requestHandler, userBuilder: UserBuilder.noAuthentication }));
  const server = app.listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => {
    server.close().closeAllConnections();
    vi.restoreAllMocks();
  });
  return { url: `http://127.0.0.1:${server.address().port}` };
}

let messages = 0;
const sent = (text, more = {}, configuration = undefined) => ({
  message: {
    kind: "message",
    messageId: `m${++messages}`,
    role: "user",
    parts: [{ kind: "text", text }, ...PARTS],
    ...more,
  },
  configuration,
});
const clientOf = ({ url }) => new JsonRpcTransport({ endpoint: `${url}/a2a` });
const codeOf = (call) =>
  call.then(
    () => "no error",
    (error) =>
      (error.cause ?? error).errorResponse?.error.code ?? /Code: (-\d+)/.exec(error.message)?.[1] ?? error.message,
  );

/** Hides what is made up afresh on each side. */
const comparable = (value) =>
  JSON.parse(
    JSON.stringify(value, (key, field) => {
      if (key === "timestamp") return undefined;
      return /^(id|taskId|contextId|messageId)$/.test(key) ? typeof field : field;
    }),
  );

const ENDS = ["completed", "failed", "rejected", "canceled", "input-required", "auth-required", "message"];
const CASES = {
  ...Object.fromEntries(
    ENDS.flatMap((end) => [
      [`a send that ends in ${end}`, (client) => client.sendMessage(sent(end))],
      [`a stream that ends in ${end}`, (client) => collect(client.sendMessageStream(sent(end)))],
    ]),
  ),
  ...Object.fromEntries(
    [{}, { acceptedOutputModes: ["text/plain"] }, { blocking: null, historyLength: null }, { blocking: true }].map(
      (options) => [
        `a send with ${JSON.stringify(options)}`,
        (client) => client.sendMessage(sent("completed", {}, options)),
      ],
    ),
  ),
  "a send that does not block": (client) => client.sendMessage(sent("completed", {}, { blocking: false })),
  async "an answer, and the task after it"(client) {
    const { id, contextId } = await client.sendMessage(sent("input-required"));
    const answered = await client.sendMessage(sent("completed", { taskId: id, contextId }));
    return [answered, await client.getTask({ id, historyLength: 1 })];
  },
  async "a subscription to a task at rest"(client) {
    const follow = async (end) => collect(client.resubscribeTask({ id: (await client.sendMessage(sent(end))).id }));
    return [await follow("completed"), await follow("input-required")];
  },
  async "a subscription that a cancel ends"(client) {
    const { id } = await client.sendMessage(sent("working", {}, { blocking: false }));
    await expect.poll(async () => (await client.getTask({ id })).artifacts).toHaveLength(1);
    const events = client.resubscribeTask({ id });
    await events.next();
    const canceled = await client.cancelTask({ id });
    return [canceled.status, await collect(events)];
  },
  async "calls for a task that has ended"(client) {
    const { id } = await client.sendMessage(sent("canceled"));
    return [
      await codeOf(client.cancelTask({ id })),
      await codeOf(client.sendMessage(sent("completed", { taskId: id }))),
      await codeOf(collect(client.sendMessageStream(sent("completed", { taskId: id })))),
    ];
  },
  "calls for no task": async (client) => [
    await codeOf(client.getTask({ id: "none" })),
    await codeOf(client.cancelTask({ id: "none" })),
    await codeOf(client.sendMessage(sent("completed", { taskId: "none" }))),
    await codeOf(collect(client.resubscribeTask({ id: "none" }))),
    await codeOf(collect(client.sendMessageStream(sent("completed", { taskId: "none" })))),
  ],
  "calls that are not valid or not offered": async (client) => [
    await codeOf(client.sendMessage(sent("completed", { messageId: "" }))),
    await codeOf(collect(client.sendMessageStream(sent("completed", { messageId: "" })))),
    await codeOf(client.getTaskPushNotificationConfig({ id: "t" })),
    await codeOf(client.getExtendedAgentCard()),
  ],
};

const handlerOf = () => new DefaultRequestHandler(testCard(), new InMemoryTaskStore(), executor);

describe("as under the 0.3 SDK's server", () => {
  test.each(Object.entries(CASES))("%s", async (_, play) => {
    const ours = await startA2A(executor, { legacyCompat: true }, { limits: { shutdownSeconds: 0.1 } });
    expect(comparable(await play(clientOf(ours)))).toEqual(comparable(await play(clientOf(await startOldServer()))));
  });

  test("a supplied handler waits, and marks a pause as final", async () => {
    const protocols = [a2a({ card: testCard(), requestHandler: handlerOf(), legacyCompat: true })];
    const client = clientOf(await startHost({ protocols }));
    expect((await client.sendMessage(sent("completed", {}, {}))).status.state).toBe("completed");
    expect((await collect(client.sendMessageStream(sent("input-required")))).at(-1).final).toBe(true);
  });
});

test.each([
  ["goes on", "COMPLETED", ["auth-required false", "completed true"]],
  ["gives up", undefined, ["auth-required false", "auth-required true"]],
])("a stream stays open while the agent waits for a credential, and is closed when it %s", async (_, end, expected) => {
  const credential = deferred();
  const script = async ({ task, status }) => {
    task("WORKING");
    status("AUTH_REQUIRED");
    await credential.promise;
    if (end) status(end);
  };
  const seen = [];
  for await (const event of clientOf(await startA2A(script, { legacyCompat: true })).sendMessageStream(sent("hi"))) {
    if (event.kind !== "status-update" || event.status.state === "working") continue;
    seen.push(`${event.status.state} ${event.final}`);
    credential.resolve();
  }
  expect(seen).toEqual(expected);
});

test("agent.json is served with legacyCompat only, and leads the 0.3 client to the agent", async () => {
  const { url } = await startA2A(echo, { legacyCompat: true });
  for (const path of ["/.well-known/agent.json", "/a2a/.well-known/agent.json"]) {
    const client = await new ClientFactory().createFromUrl(url, path);
    expect((await client.sendMessage(sent("hi"))).status.state).toBe("completed");
  }
  expect((await fetch(`${(await startA2A(echo)).url}/.well-known/agent.json`)).status).toBe(404);
});
