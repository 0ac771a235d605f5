import { randomUUID } from "node:crypto";
import { A2AReader, rpcErrorIn } from "../../client/a2a.js";
import { isRunning } from "../../client/reply.js";
import { textAt, valueAt } from "../../host/fields.js";
import { SESSION_ID_HEADER } from "../../host/http/headers.js";
import { isJsonObject } from "../../host/json.js";
import { A2A_HEADERS, type A2ARoute } from "./card.js";
import { type Attempt, type Client, RemoteError } from "./client.js";
import { withQuery } from "./target.js";
import { type Outcome, outcomeOf, POLL_MILLISECONDS, type Turn } from "./turn.js";

/** Sends a message, and follows its task until it ends or pauses. */
export async function sendA2A(client: Client, route: A2ARoute, turn: Turn): Promise<Outcome> {
  const { text, contextId, taskId, sessionId, stream, questionId } = turn;
  const inSession = { ...route, url: withQuery(route.url, { agent_session_id: sessionId }) };
  // One task can ask several questions, so its id alone would let a repeated answer go to the next.
  const metadata = questionId ? { questionId } : undefined;
  const message = { messageId: randomUUID(), role: "ROLE_USER", parts: [{ text }], contextId, taskId, metadata };
  const method = stream && route.streams ? "SendStreamingMessage" : "SendMessage";
  const reader = new A2AReader(turn.onEvent);
  const { reply } = reader;
  for await (const result of rpc(client, inSession, method, { message })) {
    reader.read(result);
    // The stream of an answer may start with the task as it was, still paused.
    if (!isRunning(reply.state) && !(taskId && valueAt(result, ["task"]))) break;
  }
  // GetTask names no context, so without the session's id each poll would start a sandbox.
  const session = lastAttempt(client).headers?.get(SESSION_ID_HEADER) ?? undefined;
  const polled = { ...route, url: withQuery(inSession.url, { agent_session_id: session }) };
  while (isRunning(reply.state)) {
    if (!reply.taskId) throw new RemoteError("The reply has no task and no message.", lastAttempt(client), "");
    await client.pause(POLL_MILLISECONDS);
    reader.read({ task: await getTask(client, polled, reply.taskId) });
  }
  return outcomeOf(reply);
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
    const error = rpcErrorIn(data);
    if (error) throw new RemoteError(`JSON-RPC error ${error.code}`, attempt, data);
    if (!isJsonObject(data) || !data.result) throw new RemoteError("The reply is not JSON-RPC.", attempt, "");
    yield data.result;
  }
}
