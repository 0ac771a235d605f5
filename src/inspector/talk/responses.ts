import { ResponsesReader } from "../../client/responses.js";
import { eventsOf, isStream } from "../../client/stream.js";
import { textAt } from "../../host/fields.js";
import { callGateway, openTurn, readJson } from "./gateway.js";
import { type Exchange, showReply } from "./turn.js";

export async function sendResponses(exchange: Exchange): Promise<void> {
  const { thread, turn, answers } = exchange;
  thread.id ??= textAt(await readJson(await callGateway(exchange, "openai/conversations", { body: "{}" })), "id");
  const request = { input: turn.sent, conversation: thread.id, previous_response_id: answers?.taskId, stream: true };
  const response = await openTurn(exchange, "openai/responses", { body: JSON.stringify(request) });
  const reader = new ResponsesReader();
  if (!isStream(response)) {
    reader.read(await readJson(response));
    return showReply(exchange, reader.reply);
  }
  for await (const event of eventsOf(response)) {
    reader.readEvent(event);
    showReply(exchange, reader.reply);
  }
}
