import { listAt, textAt, valueAt } from "../../host/fields.js";
import { type Client, RemoteError } from "./client.js";
import { Answer, type Outcome, type Turn } from "./turn.js";

const ENDS = new Map<string | undefined, Outcome["state"]>([
  ["completed", "completed"],
  ["failed", "failed"],
  ["incomplete", "failed"],
  ["cancelled", "canceled"],
]);

/** The turn's context is a conversation, and its task the response to go on from. */
export async function sendResponses(client: Client, url: string, turn: Turn): Promise<Outcome> {
  const { text: input, stream, contextId: conversation, taskId, sessionId } = turn;
  const request = { input, stream, conversation, previous_response_id: taskId, agent_session_id: sessionId };
  const { attempt, body, events } = await client.request("POST", url, request);
  const answer = new Answer(turn);
  let response = body;
  for await (const { type, body: data } of events ?? []) {
    const kind = textAt(data, "type") ?? type;
    if (kind === "error") return { state: "failed", text: answer.text, detail: JSON.stringify(data) };
    if (kind === "response.output_text.delta")
      answer.append(textAt(data, "item_id") ?? "", textAt(data, "delta") ?? "");
    response = valueAt(data, ["response"]) ?? response;
  }

  const end = ENDS.get(textAt(response, "status"));
  if (!end && events) throw new RemoteError("the stream ended before the response did", attempt);
  if (!end) throw new RemoteError("The reply is not a finished response.", attempt, body);
  const texts = listAt(response, "output").map(textOf);
  if (end === "completed" && !answer.text)
    for (const [index, text] of texts.entries()) answer.append(String(index), text);
  const isPaused = end === "completed" && textAt(response, "metadata", "status") === "input_required";
  const reasons = [textAt(response, "error", "code"), textAt(response, "error", "message")];
  return {
    state: isPaused ? "input_required" : end,
    text: answer.text,
    detail: reasons.filter(Boolean).join(": ") || textAt(response, "incomplete_details", "reason"),
    contextId: conversation,
    taskId: textAt(response, "id"),
  };
}

function textOf(item: unknown): string {
  const parts = listAt(item, "content").filter((part) => textAt(part, "type") === "output_text");
  return parts.map((part) => textAt(part, "text") ?? "").join("");
}
