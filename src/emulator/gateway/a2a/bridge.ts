import { randomBytes } from "node:crypto";
import { failureOf, outputText } from "../../../client/responses.js";
import { listAt, objectIn, textAt, valueAt } from "../../../host/fields.js";
import { BRIDGED_STATES, bridgedRequest } from "../../guesses.js";
import { Recent } from "../../recent.js";
import { Refusal } from "../../refusal.js";
import { sessionIdFor } from "../../sessions/sessions.js";
import { requireActive, requireOnVersion } from "../access.js";
import type { Call } from "../call.js";
import { forward, replyText } from "../forward.js";
import { type BridgedTask, wireTask } from "./bridged-task.js";
import { errorReply, type RpcError, type RpcReply, type RpcRequest, type Version } from "./json-rpc.js";

const TASKS = 200;
const TASK_LENGTH = 256 * 1024;

const METHODS = {
  "1.0": { send: "SendMessage", get: "GetTask", cancel: "CancelTask" },
  "0.3": { send: "message/send", get: "tasks/get", cancel: "tasks/cancel" },
};
const NOT_FOUND: RpcError = { code: -32001, message: "The task was not found." };
const STREAMING = /^(SendStreamingMessage|SubscribeToTask|message\/stream|tasks\/resubscribe)$/;

type Outcome = Pick<BridgedTask, "state" | "text" | "failure">;

/** Ends A2A in the platform, and calls the container's `/responses` with the message's text. */
export class Bridge {
  readonly #tasks = new Recent<string, BridgedTask>(TASKS);

  async answer(call: Call, request: RpcRequest, version: Version): Promise<RpcReply> {
    const outcome = await this.#dispatch(call, request, version);
    if ("code" in outcome) return errorReply(request.id, outcome);
    const task = wireTask(outcome, version);
    return { jsonrpc: "2.0", id: request.id, result: request.method === "SendMessage" ? { task } : task };
  }

  async #dispatch(call: Call, { method, params }: RpcRequest, version: Version): Promise<BridgedTask | RpcError> {
    const { send, get, cancel } = METHODS[version];
    if (method === send)
      return refusalOf(params) ?? this.#refuseFollowUp(call, params) ?? this.#send(call, params, version);
    if (STREAMING.test(method)) return { code: -32004, message: "The bridge does not stream." };
    if (method !== get && method !== cancel) {
      return { code: -32601, message: `The bridge has no such method in A2A ${version}.` };
    }
    const task = this.#find(call, textAt(params, "id"));
    if (!task || method === get) return task ?? NOT_FOUND;
    if (task.work.signal.aborted) return { code: -32002, message: "The task has ended." };
    task.work.abort();
    return Object.assign(task, { state: "canceled" });
  }

  #find({ user }: Call, id = ""): BridgedTask | undefined {
    const task = this.#tasks.get(id);
    return task?.user === user ? task : undefined;
  }

  /** A task is one response, so it never waits for a second message. */
  #refuseFollowUp(call: Call, params: unknown): RpcError | undefined {
    const taskId = textAt(params, "message", "taskId");
    if (!taskId) return undefined;
    if (!this.#find(call, taskId)) return NOT_FOUND;
    return { code: -32004, message: "The task takes no more messages. Send only its contextId." };
  }

  async #send(call: Call, params: unknown, version: Version): Promise<BridgedTask> {
    const { user, platform } = call;
    requireActive(platform.settings);
    requireOnVersion(platform.settings, "responses");
    if (!platform.settings.endpointProtocols.includes("responses")) {
      throw new Refusal("not_found", "The bridge needs responses among the endpoint's protocols.");
    }
    const task: BridgedTask = {
      id: `resp_${randomBytes(25).toString("hex")}`,
      contextId: textAt(params, "message", "contextId") ?? `ctxt_${randomBytes(16).toString("hex")}`,
      user,
      state: "working",
      text: undefined,
      failure: undefined,
      work: new AbortController(),
    };
    const texts = listAt(params, "message", "parts").map((part) => textAt(part, "text"));
    const responding = respond(call, task, texts.join("\n"));
    const note = () => platform.journal.tasks.note(call.record, { ...task, isStored: true });
    note();
    // A 1.0 caller waits unless it says otherwise, and a 0.3 caller only if it says so.
    const asks = (option: string) => valueAt(params, ["configuration", option]) === true;
    if (version === "1.0" ? asks("returnImmediately") : !asks("blocking")) {
      this.#tasks.set(task.id, task);
      void responding
        .catch(({ message }: Error) => ({ state: "failed", failure: message }))
        .then((outcome) => {
          if (!task.work.signal.aborted) Object.assign(task, outcome);
          task.work.abort();
          call.record.isWorking = false;
          note();
        });
      return { ...task, state: "submitted" };
    }

    call.ended.addEventListener("abort", () => task.work.abort());
    try {
      Object.assign(task, await responding);
    } finally {
      if (task.state === "working") task.state = call.ended.aborted ? "canceled" : "failed";
      task.work.abort();
      note();
    }
    if (JSON.stringify(task).length <= TASK_LENGTH) this.#tasks.set(task.id, task);
    else call.record.notes.push("The task is too large for the emulator to keep, so GetTask will not find it.");
    return task;
  }
}

async function respond(call: Call, { user, contextId, work }: BridgedTask, text: string): Promise<Outcome> {
  const sessionId = sessionIdFor(user, `context ${contextId}`);
  const body = JSON.stringify({
    ...bridgedRequest(text, `conv_${sessionId.slice(0, 50)}`),
    agent_session_id: sessionId,
  });
  const headers = { "content-type": "application/json", accept: "application/json" };
  const sent = { protocol: "responses", path: "/responses", body, headers, ended: work.signal } as const;
  const reply = await forward(call, { id: sessionId, user, purpose: "A2A context" }, sent);
  return outcomeOf(objectIn(await replyText(reply)), reply.status);
}

function refusalOf(params: unknown): RpcError | undefined {
  const parts = listAt(params, "message", "parts");
  if (parts.length === 0) return { code: -32602, message: "params.message.parts must have a part." };
  const other = parts.findIndex((part) => typeof valueAt(part, ["text"]) !== "string");
  if (other < 0) return undefined;
  const contentType = valueAt(parts, [other, "data"]) === undefined ? "file" : "data";
  return { code: -32005, message: "The bridge takes only text parts.", data: { contentType } };
}

function outcomeOf(response: unknown, status: number): Outcome {
  const state = (status === 200 && BRIDGED_STATES.get(textAt(response, "status"))) || "failed";
  const failure = failureOf(response)?.message ?? `POST /responses answered ${status} with no finished response.`;
  return { state, text: outputText(response) || undefined, failure: state === "failed" ? failure : undefined };
}
