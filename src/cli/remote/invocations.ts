import { asText } from "../../agent/input/input.js";
import { jsonIn, textAt, valueAt } from "../../host/fields.js";
import { mediaType, SESSION_ID_HEADER } from "../../host/http/headers.js";
import { type Client, type Content, RemoteError, type Reply } from "./client.js";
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
    const end = await readReply(client, withQuery(url, { agent_session_id: contextId }), reply, answer, turn);
    return { ...end, text: answer.text, contextId };
  } catch (error) {
    // The agent's own envelope is an answer, whatever status it chose.
    if (!(error instanceof RemoteError && textAt(error.body, "errorCode"))) throw error;
    return { state: error.attempt.status === 400 ? "rejected" : "failed", text: "", detail: asText(error.body) };
  }
}

type End = Pick<Outcome, "state" | "detail">;

async function readReply(client: Client, url: string, reply: Reply, answer: Answer, turn: Turn): Promise<End> {
  if (reply.events) return readEvents(reply.events, answer, turn);
  if (reply.attempt.status !== 202) return readValue(asDeclared(reply), answer);
  const id = textAt(reply.body, "invocation_id") ?? reply.attempt.headers?.get("x-agent-invocation-id");
  const end = id ? await follow(client, url, id, answer) : undefined;
  if (end) return end;
  answer.append("value", shown(reply));
  return { state: "accepted" };
}

/** Plain text that looks like JSON is still text. */
function asDeclared({ attempt, text, body }: Reply): Content {
  return { text, body: mediaType(attempt.headers?.get("content-type")) === "text/plain" ? text : body };
}

/** A JSON string without its quotes, and anything else as it was sent. */
function shown({ text, body }: Content): string {
  return typeof body === "string" ? body : text;
}

function readValue(content: Content, answer: Answer): End {
  const { text, body } = content;
  if (typeof valueAt(body, ["error"]) === "object") return { state: "failed", detail: text };
  const question = textAt(body, "status") === "input_required" ? textAt(body, "question") : undefined;
  answer.append("value", question ?? shown(content));
  return { state: question ? "input_required" : "completed" };
}

async function readEvents(events: NonNullable<Reply["events"]>, answer: Answer, turn: Turn): Promise<End> {
  let separator = "";
  for await (const event of events) {
    const { type, text, body } = event;
    if (text === "[DONE]") break;
    if (type === "error" || valueAt(body, ["error"])) return { state: "failed", detail: shown(event) };
    if (type === "result" || type === "input_required") return readValue(event, answer);
    if (type === "progress") turn.onProgress?.(shown(event));
    else answer.append("stream", (type === "delta" ? "" : separator) + shown(event));
    if (type !== "progress") separator = "\n";
  }
  return { state: "completed" };
}

/** Follows an accepted invocation to its end. A 404 is one that is not recorded yet, or never will be. */
async function follow(client: Client, url: string, id: string, answer: Answer): Promise<End | undefined> {
  const statusUrl = new URL(url);
  statusUrl.pathname += `/${encodeURIComponent(id)}`;
  for (let misses = 0; misses < 10; ) {
    await client.pause(POLL_MILLISECONDS);
    const reply = await client.request("GET", statusUrl.href).catch((error: RemoteError) => {
      if (error.attempt.status !== 404) throw error;
      misses++;
    });
    const status = reply ? textAt(reply.body, "status") : undefined;
    if (reply && status === "completed") return readValue(reply, answer);
    if (reply && status === "failed") return { state: "failed", detail: reply.text };
    if (reply && status === "cancelled") return { state: "canceled", detail: reply.text };
  }
  return undefined;
}
