import { randomBytes } from "node:crypto";
import { listAt, objectIn, textAt, valueAt } from "../../../host/fields.js";
import { errorReply, type RpcError, type RpcReply, type RpcRequest } from "../../../protocols/a2a/rpc/envelope.js";
import type { Version } from "../../../protocols/a2a/rpc/version.js";
import { BRIDGED_STATES, bridgedRequest } from "../../guesses.js";
import { Recent } from "../../recent.js";
import { Refusal } from "../../refusal.js";
import { sessionIdFor } from "../../sessions/sessions.js";
import { requireOnVersion } from "../access.js";
import type { Call } from "../call.js";
import { forward, replyText } from "../forward.js";
import { type BridgedTask, wireTask } from "./bridged-task.js";

const TASKS = 200;
const TASK_LENGTH = 256 * 1024;

const METHODS = {
  "1.0": { send: "SendMessage", get: "GetTask", cancel: "CancelTask" },
  "0.3": { send: "message/send", get: "tasks/get", cancel: "tasks/cancel" },
};
const STREAMING = /^(SendStreamingMessage|SubscribeToTask|message\/stream|tasks\/resubscribe)$/;

/** Ends A2A in the platform, and calls the container's `/responses` with the message's text. */
export class Bridge {
  readonly #tasks = new Recent<string, BridgedTask>(TASKS);

  async answer(call: Call, request: RpcRequest, version: Version): Promise<RpcReply> {
    const outcome = await this.#dispatch(call, request, version);
    if ("code" in outcome) return errorReply(request.id, outcome);
    const task = wireTask(outcome, version);
    return { jsonrpc: "2.0", id: request.id ?? null, result: request.method === "SendMessage" ? { task } : task };
  }

  async #dispatch(call: Call, { method, params }: RpcRequest, version: Version): Promise<BridgedTask | RpcError> {
    const { send, get, cancel } = METHODS[version];
    if (method === send) return refusalOf(params) ?? this.#send(call, params, version);
    if (STREAMING.test(method)) return { code: -32004, message: "The bridge does not stream." };
    if (method !== get && method !== cancel) {
      return { code: -32601, message: `The bridge has no such method in A2A ${version}.` };
    }
    const task = this.#tasks.get(textAt(params, "id") ?? "");
    if (task?.user !== call.user) return { code: -32001, message: "The task was not found." };
    return method === get ? task : { code: -32002, message: "The task has ended." };
  }

  async #send(call: Call, params: unknown, version: Version): Promise<BridgedTask> {
    const { user, platform } = call;
    requireOnVersion(platform.settings, "responses");
    if (!platform.settings.endpointProtocols.includes("responses")) {
      throw new Refusal("not_found", "The bridge needs responses among the endpoint's protocols.");
    }
    const contextId = textAt(params, "message", "contextId") ?? `ctxt_${randomBytes(16).toString("hex")}`;
    const sessionId = sessionIdFor(user, `context ${contextId}`);
    const texts = listAt(params, "message", "parts").map((part) => textAt(part, "text"));
    const body = { ...bridgedRequest(texts.join("\n"), `conv_${sessionId.slice(0, 50)}`), agent_session_id: sessionId };
    const headers = { "content-type": "application/json", accept: "application/json" };
    const sent = { protocol: "responses", path: "/responses", body: JSON.stringify(body), headers } as const;
    const reply = await forward(call, { id: sessionId, user, purpose: "A2A context" }, sent);
    const id = `resp_${randomBytes(25).toString("hex")}`;
    const task = { id, contextId, user, ...outcomeOf(objectIn(await replyText(reply)), reply.status) };
    if (JSON.stringify(task).length <= TASK_LENGTH) this.#tasks.set(id, task);
    else call.record.notes.push("The task is too large for the emulator to keep, so GetTask will not find it.");
    // A 0.3 caller that does not ask to block has to poll.
    const polls = version === "0.3" && valueAt(params, ["configuration", "blocking"]) !== true;
    return polls ? { ...task, state: "submitted", text: undefined, failure: undefined } : task;
  }
}

function refusalOf(params: unknown): RpcError | undefined {
  const parts = listAt(params, "message", "parts");
  if (parts.length === 0) return { code: -32602, message: "params.message.parts must have a part." };
  const other = parts.findIndex((part) => typeof valueAt(part, ["text"]) !== "string");
  if (other < 0) return undefined;
  const contentType = valueAt(parts, [other, "data"]) === undefined ? "file" : "data";
  return { code: -32005, message: "The bridge takes only text parts.", data: { contentType } };
}

function outcomeOf(response: unknown, status: number): Pick<BridgedTask, "state" | "text" | "failure"> {
  const parts = listAt(response, "output").flatMap((item) => listAt(item, "content"));
  const texts = parts.filter((part) => textAt(part, "type") === "output_text").map((part) => textAt(part, "text"));
  const state = (status === 200 && BRIDGED_STATES.get(textAt(response, "status"))) || "failed";
  const failure =
    textAt(response, "error", "message") ?? `POST /responses answered ${status} with no finished response.`;
  return { state, text: texts.join("") || undefined, failure: state === "failed" ? failure : undefined };
}
