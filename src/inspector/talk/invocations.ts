import { QUESTION_ID_HEADER } from "../../client/invocations.js";
import { jsonIn } from "../../host/fields.js";
import type { Turn } from "./conversation.js";
import { askAbout, type Exchange, remoteId, sendTurn, type Wire } from "./gateway.js";

const EVENTS = { accept: "text/event-stream, */*" };

export const invocations: Wire = {
  async send(exchange, answers) {
    const { turn } = exchange;
    const hasFiles = turn.files.length > 0;
    const headers = {
      ...EVENTS,
      ...(!hasFiles && { "content-type": jsonIn(turn.sent) === undefined ? "text/plain" : "application/json" }),
      ...(answers?.question?.id && { [QUESTION_ID_HEADER]: answers.question.id }),
      ...(turn.isBackground && { "x-client-background": "true" }),
    };
    const body = hasFiles ? formOf(turn) : turn.sent;
    await sendTurn(exchange, "invocations", { body, headers, sessionId: await remoteId(exchange) });
  },
  follow: (exchange) => askAbout(exchange, pathOf(exchange), { headers: EVENTS }),
  cancel: (exchange) => askAbout(exchange, `${pathOf(exchange)}/cancel`, { body: "{}" }),
};

function pathOf({ turn }: Exchange): string {
  return `invocations/${encodeURIComponent(turn.reply?.taskId ?? "")}`;
}

function formOf({ sent, files }: Turn): FormData {
  const form = new FormData();
  if (sent) form.append("message", sent);
  for (const file of files) form.append("file", file);
  return form;
}
