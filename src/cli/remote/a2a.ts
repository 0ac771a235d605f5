import { randomUUID } from "node:crypto";
import { listAt, textAt, valueAt } from "../../host/fields.js";
import { SESSION_ID_HEADER } from "../../host/http/headers.js";
import { isJsonObject } from "../../host/json.js";
import { A2A_HEADERS, type A2ARoute } from "./card.js";
import { type Attempt, type Client, RemoteError } from "./client.js";
import { withQuery } from "./target.js";
import { Answer, type Outcome, POLL_MILLISECONDS, type Turn } from "./turn.js";

const ENDS = ["completed", "input_required", "auth_required", "rejected", "failed", "canceled"] as const;

/** Sends a message, and follows its task until it ends or pauses. */
export async function sendA2A(client: Client, route: A2ARoute, turn: Turn): Promise<Outcome> {
  const { text, contextId, taskId, sessionId, stream } = turn;
  const inSession = { ...route, url: withQuery(route.url, { agent_session_id: sessionId }) };
  const message = { messageId: randomUUID(), role: "ROLE_USER", parts: [{ text }], contextId, taskId };
  const method = stream && route.streams ? "SendStreamingMessage" : "SendMessage";
  const watch = new TaskWatch(turn);
  for await (const result of rpc(client, inSession, method, { message })) {
    watch.take(result);
    // The stream of an answer may start with the task as it was, still paused.
    if (watch.outcome && !(taskId && valueAt(result, ["task"]))) break;
  }
  // GetTask names no context, so without the session's id each poll would start a sandbox.
  const session = lastAttempt(client).headers?.get(SESSION_ID_HEADER) ?? undefined;
  const polled = { ...route, url: withQuery(inSession.url, { agent_session_id: session }) };
  while (!watch.outcome) {
    if (!watch.taskId) throw new RemoteError("The reply has no task and no message.", lastAttempt(client), "");
    await client.pause(POLL_MILLISECONDS);
    watch.take({ task: await getTask(client, polled, watch.taskId) });
  }
  return watch.outcome;
}

export async function getTask(client: Client, route: A2ARoute, id: string): Promise<unknown> {
  for await (const task of rpc(client, route, "GetTask", { id })) if (textAt(task, "status", "state")) return task;
  throw new RemoteError("The reply to GetTask is not a task.", lastAttempt(client), "");
}

function lastAttempt(client: Client): Attempt {
  return client.attempts.at(-1) as Attempt;
}

/** Yields each result of a call. JSON-RPC errors come with HTTP 200. */
async function* rpc(client: Client, { url, tenant }: A2ARoute, method: string, params: object): AsyncIterable<unknown> {
  const request = { jsonrpc: "2.0", id: 1, method, params: { ...params, tenant } };
  const accept = method === "SendStreamingMessage" ? "text/event-stream, application/json" : "application/json";
  const { attempt, body, events } = await client.request("POST", url, request, { ...A2A_HEADERS, accept });
  for await (const { body: data } of events ?? [{ body }]) {
    const code = valueAt(data, ["error", "code"]);
    if (code) throw new RemoteError(`JSON-RPC error ${code}`, attempt, data);
    if (!isJsonObject(data) || !data.result) throw new RemoteError("The reply is not JSON-RPC.", attempt, "");
    yield data.result;
  }
}

/** Folds a task's events into an outcome. */
class TaskWatch {
  outcome: Outcome | undefined;
  taskId: string | undefined;
  #contextId: string | undefined;
  readonly #turn: Turn;
  readonly #answer: Answer;
  #progress = "";

  constructor(turn: Turn) {
    this.#turn = turn;
    this.#answer = new Answer(turn);
  }

  take(result: unknown): void {
    const [task, statusUpdate, artifactUpdate, message] = ["task", "statusUpdate", "artifactUpdate", "message"].map(
      (key) => valueAt(result, [key]),
    );
    const event = task ?? statusUpdate ?? artifactUpdate ?? message;
    this.taskId = textAt(event, task ? "id" : "taskId") ?? this.taskId;
    this.#contextId = textAt(event, "contextId") ?? this.#contextId;
    for (const artifact of listAt(task, "artifacts")) this.#artifact(artifact, false);
    if (artifactUpdate) this.#artifact(valueAt(event, ["artifact"]), valueAt(event, ["append"]) === true);
    if (message) this.#status("completed", textOf(message));
    else if (!artifactUpdate) {
      const state = textAt(event, "status", "state")?.replace("TASK_STATE_", "").toLowerCase();
      this.#status(state, textOf(valueAt(event, ["status", "message"])));
    }
  }

  #artifact(artifact: unknown, append: boolean): void {
    this.#answer[append ? "append" : "replace"](textAt(artifact, "artifactId") ?? "", textOf(artifact));
  }

  #status(name: string | undefined, said: string): void {
    const state = ENDS.find((end) => end === name);
    const isAnswer = state?.endsWith("_required") || (state === "completed" && !this.#answer.text);
    if (isAnswer) this.#answer.replace("status message", said);
    if (!state && said && said !== this.#progress) this.#turn.onProgress?.(said);
    this.#progress = said;
    const detail = isAnswer || state === "completed" ? undefined : said;
    this.outcome = state && { state, text: this.#answer.text, detail, contextId: this.#contextId, taskId: this.taskId };
  }
}

/** A message's or an artifact's parts as text. */
function textOf(holder: unknown): string {
  const show = (part: unknown) => {
    if (!isJsonObject(part)) return "";
    if (typeof part.text === "string") return part.text;
    if ("data" in part) return `${JSON.stringify(part.data)}\n`;
    return `[file: ${textAt(part, "url") ?? textAt(part, "filename") ?? textAt(part, "mediaType") ?? "unnamed"}]\n`;
  };
  return listAt(holder, "parts").map(show).join("");
}
