import { InvocationsReader, QUESTION_ID_HEADER, shown } from "../../client/invocations.js";
import { eventsOf, isStream } from "../../client/stream.js";
import { jsonIn } from "../../host/fields.js";
import { openTurn, readContent } from "./gateway.js";
import { type Exchange, showReply } from "./turn.js";

export async function sendInvocations(exchange: Exchange): Promise<void> {
  const { thread, turn, answers } = exchange;
  thread.id ??= crypto.randomUUID();
  const headers = {
    "content-type": jsonIn(turn.sent) === undefined ? "text/plain" : "application/json",
    accept: "text/event-stream, */*",
    ...(answers?.question?.id && { [QUESTION_ID_HEADER]: answers.question.id }),
  };
  const response = await openTurn(exchange, `invocations?agent_session_id=${thread.id}`, { body: turn.sent, headers });
  const reader = new InvocationsReader();
  if (!isStream(response)) {
    const content = await readContent(response);
    reader.readBody(content, response.status, response.headers);
    showReply(exchange, reader.reply);
    if (reader.reply.state === "accepted") turn.answer = shown(content);
    return;
  }
  for await (const event of eventsOf(response)) {
    reader.readEvent(event);
    showReply(exchange, reader.reply);
  }
  reader.endStream();
  showReply(exchange, reader.reply);
}
