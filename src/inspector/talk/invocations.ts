import { jsonIn, textAt } from "../../host/fields.js";
import { show } from "../format.js";
import { openTurn, Refused, readEvents } from "./gateway.js";
import type { Exchange } from "./turn.js";

/** The events that are named here are those of a `defineAgent` agent. Any others are shown as they are. */
export async function sendInvocations(exchange: Exchange): Promise<void> {
  const { thread, turn } = exchange;
  thread.id ??= crypto.randomUUID();
  const type = jsonIn(turn.sent) === undefined ? "text/plain" : "application/json";
  const request = { body: turn.sent, headers: { "content-type": type, accept: "text/event-stream, */*" } };
  const response = await openTurn(exchange, `invocations?agent_session_id=${thread.id}`, request);
  for await (const { event, data } of readEvents(response)) {
    const value = jsonIn(data) ?? data;
    if (event === "error") throw new Refused(data);
    if (event === "delta") turn.answer += typeof value === "string" ? value : data;
    else if (event === "progress") turn.remark = show(value);
    else if (textAt(value, "status") === "input_required") {
      Object.assign(turn, { state: "input-required", remark: textAt(value, "question") ?? "" });
    } else if (data !== "[DONE]") turn.answer += `${turn.answer && "\n"}${typeof value === "string" ? value : data}`;
    exchange.changed();
  }
  const state = response.status === 202 ? "accepted" : "completed";
  if (turn.state === "working") Object.assign(turn, { state, remark: "" });
}
