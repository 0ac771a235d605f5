import type { Exchange } from "../../../host/http/exchange.js";
import { errorReply } from "./errors.js";
import type { ResponseObject } from "./objects.js";
import { completeResponse } from "./response.js";

/** An event's type and its fields. */
export type ResponseEvent = [type: string, fields: object];

/**
 * The events that end a stream.
 *
 * @param userAgent Of the request that the stream answers.
 */
export function endEvents(ended: ResponseObject, userAgent?: string): ResponseEvent[] {
  const response = completeResponse(ended);
  const end: ResponseEvent = [`response.${response.status === "cancelled" ? "failed" : response.status}`, { response }];
  return response.error && hidesFailures(userAgent) ? [errorEvent(response.error), end] : [end];
}

/** The reply to a request that has waited for its response's end. Views and storage give it with all its fields. */
export function endReply(exchange: Exchange, response: ResponseObject): Response {
  if (!response.error || !hidesFailures(exchange.headers["user-agent"])) return exchange.reply(response);
  // After a 5xx the client would run the agent again.
  return errorReply(exchange, 422, { code: response.error.code, message: response.error.message });
}

/** An `error` event. Foundry and OpenAI's types have its fields at the top, and Open Responses has them in `error`. */
export function errorEvent({
  type = "server_error",
  code,
  message,
}: NonNullable<ResponseObject["error"]>): ResponseEvent {
  const fields = { code, message, param: null };
  return ["error", { ...fields, error: { type, ...fields } }];
}

/**
 * `@openai/agents` replaces a failed response's error with a sentence of its own, and passes on only an HTTP error or
 * an `error` event. Other clients get neither, since `openai` would throw and never give them the failed response.
 */
function hidesFailures(userAgent = ""): boolean {
  return userAgent.startsWith("Agents/JavaScript");
}
