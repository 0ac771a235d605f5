import { randomUUID } from "node:crypto";
import { AgentCard, Message, Task, TaskArtifactUpdateEvent, TaskStatusUpdateEvent } from "@a2a-js/sdk";
import { AgentEvent } from "@a2a-js/sdk/server";
import { a2a, MemoryTaskStore } from "foundry-agent-host/a2a";
import { startHost } from "./host.js";
import { request } from "./request.js";
import { collect, sseEvents } from "./sse.js";

export function testCard(changes = {}) {
  return AgentCard.fromJSON({
    name: "test-agent",
    description: "An agent for tests.",
    version: "1.2.3",
    supportedInterfaces: [{ url: "/a2a", protocolBinding: "JSONRPC", protocolVersion: "1.0" }],
    capabilities: { streaming: true },
    ...changes,
  });
}

/** Short ways to publish the events of one task. States are written without their prefix. */
export function publisher(bus, taskId, contextId) {
  const says = (text) => (text ? { messageId: randomUUID(), role: "ROLE_AGENT", parts: [{ text }] } : undefined);
  const status = (state, text) => ({ state: `TASK_STATE_${state}`, message: says(text) });
  return {
    task: (state = "SUBMITTED", more = {}) =>
      bus.publish(AgentEvent.task(Task.fromJSON({ id: taskId, contextId, status: status(state), ...more }))),
    status: (state, text) =>
      bus.publish(
        AgentEvent.statusUpdate(TaskStatusUpdateEvent.fromJSON({ taskId, contextId, status: status(state, text) })),
      ),
    chunk(text, more = {}) {
      const artifact = { artifactId: "out", parts: [{ text }] };
      const update = TaskArtifactUpdateEvent.fromJSON({ taskId, contextId, artifact, append: true, ...more });
      bus.publish(AgentEvent.artifactUpdate(update));
    },
    message: (text) => bus.publish(AgentEvent.message(Message.fromJSON({ ...says(text), contextId }))),
  };
}

/** An executor from `script({ task, status, chunk, message, text, request, bus })`, where `text` is what was sent. */
export function scripted(script, onCancel = () => {}) {
  return {
    execute: async (request, bus) => {
      const text = request.userMessage.parts[0].content.value;
      await script({ ...publisher(bus, request.taskId, request.contextId), text, request, bus });
    },
    cancelTask: async (taskId, bus) => onCancel({ ...publisher(bus, taskId, ""), taskId }),
  };
}

export function echo({ task, status, chunk, text }) {
  task();
  status("WORKING");
  chunk(text);
  status("COMPLETED");
}

export function userMessage(text, more = {}) {
  return { messageId: randomUUID(), role: "ROLE_USER", parts: [{ text }], ...more };
}

/** A caller that speaks the wire format. Unary methods give the result, or `{ error }`. */
export function wireClient(url, headers = {}) {
  const post = (method, params, signal) =>
    request(`${url}/a2a`, {
      method: "POST",
      headers: { "content-type": "application/json", "a2a-version": "1.0", ...headers },
      body: JSON.stringify({ jsonrpc: "2.0", id: 1, method, params }),
      signal,
    });
  const unwrap = ({ result, error }) => result ?? { error };
  const call = async (method, params) => unwrap(await (await post(method, params)).json());
  async function* stream(method, params, signal) {
    const response = await post(method, params, signal);
    if (!response.headers.get("content-type").includes("event-stream")) yield unwrap(await response.json());
    else for await (const { data } of sseEvents(response)) yield unwrap(data);
  }
  const send = async (text, message, configuration) => {
    const result = await call("SendMessage", { message: userMessage(text, message), configuration });
    return result.task ?? result;
  };
  return {
    post,
    call,
    send,
    start: (text, message) => send(text, message, { returnImmediately: true }),
    get: (id) => call("GetTask", { id }),
    cancel: (id) => call("CancelTask", { id }),
    list: (params) => call("ListTasks", params),
    stream: (text, message, signal) => stream("SendStreamingMessage", { message: userMessage(text, message) }, signal),
    subscribe: (id, signal) => stream("SubscribeToTask", { id }, signal),
    /** The same client with more headers. */
    with: (more) => wireClient(url, { ...headers, ...more }),
    as: (user) => wireClient(url, { ...headers, "x-agent-user-id": user }),
  };
}

/** Starts a host with one A2A agent. `script` is for `scripted`, or an executor. */
export async function startA2A(script, options = {}, hostOptions = {}) {
  const executor = typeof script === "function" ? scripted(script) : script;
  const started = await startHost({ protocols: [a2a({ card: testCard(), executor, ...options })], ...hostOptions });
  return { ...started, client: wireClient(started.url) };
}

/** The state of a wire task or stream event, without its prefix. */
export function stateOf(value) {
  return (value.task ?? value.statusUpdate ?? value).status?.state.replace("TASK_STATE_", "");
}

/** The text of a wire task's artifacts. */
export function textOf(task) {
  return (task.artifacts ?? []).flatMap(({ parts }) => parts.map(({ text }) => text)).join("");
}

/** The text that a subscriber has after these events: the snapshot's, and every chunk since. */
export function streamedText(events) {
  let text = "";
  for (const { task, artifactUpdate } of events) {
    if (task) text = textOf(task);
    if (artifactUpdate) text = (artifactUpdate.append ? text : "") + textOf({ artifacts: [artifactUpdate.artifact] });
  }
  return text;
}

/** A stream as a short list, such as ["task SUBMITTED", "chunk a", "status COMPLETED"]. */
export async function outline(stream) {
  return (await collect(stream)).map((event) => {
    if (event.error) return `error ${event.error.code}`;
    if (event.message) return `message ${event.message.parts[0].text}`;
    if (event.artifactUpdate) return `chunk ${textOf({ artifacts: [event.artifactUpdate.artifact] })}`;
    return `${event.task ? "task" : "status"} ${stateOf(event)}`;
  });
}

/** A task store that counts its calls. `beforeSave` and `afterSave` can delay a save or make it fail. */
export class ObservedStore extends MemoryTaskStore {
  saves = 0;
  loads = 0;
  beforeSave = () => {};
  afterSave = () => {};

  async save(task, context) {
    this.saves++;
    await this.beforeSave(task);
    await super.save(task, context);
    await this.afterSave(task);
  }

  load(taskId, context) {
    this.loads++;
    return super.load(taskId, context);
  }
}
