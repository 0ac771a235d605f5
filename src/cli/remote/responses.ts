import { isRunning } from "../../client/reply.js";
import { ResponsesReader } from "../../client/responses.js";
import { type Client, RemoteError } from "./client.js";
import { type Outcome, outcomeOf, type Turn } from "./turn.js";

/** The turn's context is a conversation, and its task the response to go on from. */
export async function sendResponses(client: Client, url: string, turn: Turn): Promise<Outcome> {
  const { text: input, stream, contextId: conversation, taskId, sessionId } = turn;
  const request = { input, stream, conversation, previous_response_id: taskId, agent_session_id: sessionId };
  const { attempt, body, events } = await client.request("POST", url, request);
  const reader = new ResponsesReader(turn.onEvent);
  reader.read(body);
  for await (const event of events ?? []) {
    reader.readEvent(event);
    if (!isRunning(reader.reply.state)) break;
  }
  if (!isRunning(reader.reply.state)) return { ...outcomeOf(reader.reply), contextId: conversation };
  if (events) throw new RemoteError("the stream ended before the response did", attempt);
  throw new RemoteError("The reply is not a finished response.", attempt, body);
}
