import { isEnvelope } from "../../client/failure.js";
import { InvocationsReader, QUESTION_ID_HEADER, shown } from "../../client/invocations.js";
import { isRunning } from "../../client/reply.js";
import { jsonIn } from "../../host/fields.js";
import { SESSION_ID_HEADER } from "../../host/http/headers.js";
import { type Client, RemoteError, type Reply } from "./client.js";
import { withQuery } from "./target.js";
import { type Outcome, outcomeOf, POLL_MILLISECONDS, type Turn } from "./turn.js";

/** Reads the reply as azd does. The turn's context is the session. */
export async function sendInvocations(client: Client, route: string, turn: Turn): Promise<Outcome> {
  const url = withQuery(route, { agent_session_id: turn.contextId ?? turn.sessionId });
  const isJson = typeof jsonIn(turn.text) === "object";
  const headers = {
    "content-type": isJson ? "application/json" : "text/plain; charset=utf-8",
    accept: turn.stream ? "text/event-stream, */*" : "*/*",
    ...(turn.questionId && { [QUESTION_ID_HEADER]: turn.questionId }),
  };
  const reply = await client.request("POST", url, turn.text, headers).catch(envelopeAsReply);
  const contextId = reply.attempt.headers?.get(SESSION_ID_HEADER) ?? undefined;
  const reader = new InvocationsReader(turn.onEvent);
  await read(reader, reply);
  const outcome = () => ({ ...outcomeOf(reader.reply), contextId, taskId: undefined });
  if (reader.reply.state !== "accepted") return outcome();
  if (await follow(client, withQuery(url, { agent_session_id: contextId }), reader)) return outcome();
  const text = shown(reply);
  turn.onEvent?.({ type: "text", id: "accepted", text });
  return { state: "accepted", text, contextId };
}

/** The agent's own envelope is an answer, whatever status it chose. */
function envelopeAsReply(error: unknown): Reply {
  if (!(error instanceof RemoteError && isEnvelope(error.body))) throw error;
  return { attempt: error.attempt, text: JSON.stringify(error.body), body: error.body };
}

async function read(reader: InvocationsReader, reply: Reply): Promise<void> {
  const { events, attempt } = reply;
  if (!events) return reader.readBody(reply, attempt.status ?? 200, attempt.headers);
  for await (const event of events) {
    reader.readEvent(event);
    if (!isRunning(reader.reply.state)) break;
  }
  reader.endStream();
}

/** Follows an accepted invocation, and gives whether it saw the end. A 404 is one that is not recorded yet, or never. */
async function follow(client: Client, url: string, reader: InvocationsReader): Promise<boolean> {
  if (!reader.reply.taskId) return false;
  const statusUrl = new URL(url);
  statusUrl.pathname += `/${encodeURIComponent(reader.reply.taskId)}`;
  for (let misses = 0; misses < 10; ) {
    await client.pause(POLL_MILLISECONDS);
    const status = await client.request("GET", statusUrl.href).catch((error: RemoteError) => {
      if (error.attempt.status !== 404) throw error;
      misses++;
    });
    if (!status) continue;
    reader.readStatus(status);
    if (!isRunning(reader.reply.state)) return true;
  }
  return false;
}
