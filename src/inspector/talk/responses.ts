import { jsonIn, listAt, textAt, valueAt } from "../../host/fields.js";
import { callGateway, openTurn, Refused, readEvents, readJson } from "./gateway.js";
import type { Exchange, Turn } from "./turn.js";

export async function sendResponses(exchange: Exchange): Promise<void> {
  const { thread, turn } = exchange;
  thread.id ??= textAt(await readJson(await callGateway(exchange, "openai/conversations", { body: "{}" })), "id");
  const body = JSON.stringify({ input: turn.sent, conversation: thread.id, stream: true });
  for await (const { event, data } of readEvents(await openTurn(exchange, "openai/responses", { body }))) {
    const value = jsonIn(data);
    const type = textAt(value, "type");
    if (type === "error") throw new Refused(textAt(value, "message") ?? textAt(value, "error", "message") ?? data);
    if (type === "response.output_text.delta") turn.answer += textAt(value, "delta") ?? "";
    else settle(turn, event === "reply" ? value : valueAt(value, ["response"]));
    exchange.changed();
  }
}

function settle(turn: Turn, response: unknown): void {
  const status = textAt(response, "status");
  if (!status || status === "in_progress" || status === "queued") return;
  const messages = listAt(response, "output").map((item) =>
    listAt(item, "content")
      .map((part) => textAt(part, "text") ?? textAt(part, "refusal") ?? "")
      .join(""),
  );
  const texts = messages.filter(Boolean);
  const isQuestion = textAt(response, "metadata", "status") === "input_required";
  const isEnvelope = status === "failed" && textAt(jsonIn(texts.at(-1) ?? ""), "errorCode");
  turn.remark = (isQuestion || isEnvelope ? texts.pop() : textAt(response, "error", "message")) ?? "";
  turn.answer = texts.join("\n\n");
  turn.state = isQuestion ? "input-required" : status.replace("cancelled", "canceled");
}
