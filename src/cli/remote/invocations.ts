import { asText } from "../../agent/input.js";
import { jsonIn, textAt, valueAt } from "../../host/fields.js";
import { SESSION_ID_HEADER } from "../../host/headers.js";
import { type Client, RemoteError, type Reply } from "./client.js";
import { withQuery } from "./target.js";
import { Answer, type Outcome, POLL_MILLISECONDS, type Turn } from "./turn.js";

/** Reads the reply as azd does. The turn's context is the session. */
export async function sendInvocations(client: Client, route: string, turn: Turn): Promise<Outcome> {
  const url = withQuery(route, { agent_session_id: turn.contextId ?? turn.sessionId });
  const isJson = typeof jsonIn(turn.text) === "object";
  const headers = {
    "content-type": isJson ? "application/json" : "text/plain; charset=utf-8",
    accept: turn.stream ? "text/event-stream, */*" : "*/*",
  };
  const answer = new Answer(turn);
  try {
    const reply = await client.request("POST", url, turn.text, headers);
    const contextId = reply.attempt.headers?.get(SESSION_ID_HEADER) ?? undefined;
    const body =
      reply.attempt.status === 202
        ? await poll(client, withQuery(url, { agent_session_id: contextId }), reply)
        : reply.body;
    const end = reply.events ? await readEvents(reply.events, answer, turn) : readValue(body, answer);
    return { ...end, text: answer.text, contextId };
  } catch (error) {
    // The agent's own envelope is an answer, whatever status it chose.
    if (!(error instanceof RemoteError && textAt(error.body, "errorCode"))) throw error;
    return { state: error.attempt.status === 400 ? "rejected" : "failed", text: "", detail: asText(error.body) };
  }
}

type End = Pick<Outcome, "state" | "detail">;

function readValue(value: unknown, answer: Answer): End {
  const status = textAt(value, "status");
  if (typeof valueAt(value, ["error"]) === "object") return { state: "failed", detail: asText(value) };
  const question = status === "input_required" ? textAt(value, "question") : undefined;
  answer.append("value", question ?? asText(value));
  return { state: question ? "input_required" : "completed" };
}

async function readEvents(events: NonNullable<Reply["events"]>, answer: Answer, turn: Turn): Promise<End> {
  let separator = "";
  for await (const { type, data } of events) {
    if (data === "[DONE]") break;
    if (type === "error" || valueAt(data, ["error"])) return { state: "failed", detail: asText(data) };
    if (type === "result" || type === "input_required") return readValue(data, answer);
    if (type === "progress") turn.onProgress?.(asText(data));
    else answer.append("stream", type === "delta" ? asText(data) : separator + asText(data));
    if (type !== "progress") separator = "\n";
  }
  return { state: "completed" };
}

/** Follows an accepted invocation to its end. A 404 is one that is not recorded yet, or never will be. */
async function poll(client: Client, url: string, { attempt, body }: Reply): Promise<unknown> {
  const id = textAt(body, "invocation_id") ?? attempt.headers?.get("x-agent-invocation-id");
  if (!id) return body;
  const statusUrl = new URL(url);
  statusUrl.pathname += `/${encodeURIComponent(id)}`;
  for (let misses = 0; misses < 10; ) {
    await client.pause(POLL_MILLISECONDS);
    const reply = await client.request("GET", statusUrl.href).catch((error: RemoteError) => {
      if (error.attempt.status !== 404) throw error;
      misses++;
    });
    const status = reply ? textAt(reply.body, "status") : undefined;
    if (reply && status === "completed") return reply.body;
    if (reply && (status === "failed" || status === "cancelled")) return { error: reply.body };
  }
  return body;
}
