import type { Exchange } from "../../../host/http/exchange.js";
import type { Failure } from "../../../host/protocol.js";
import { failureOf, RunError } from "../../../runs/errors.js";

export interface ErrorBody {
  code: string;
  message: string;
  param?: string | undefined;
  details?: object[];
}

/** A request that is the caller's fault. Its text is written for the caller. */
export class Refusal extends Error {
  readonly status: number;
  readonly body: ErrorBody;

  constructor(body: ErrorBody, status = 400) {
    super(body.message);
    this.status = status;
    this.body = body;
  }
}

export function badRequest(param: string | undefined, message: string, code = "invalid_request_error"): Refusal {
  return new Refusal({ code, message, param });
}

export function malformedId(param: string): Refusal {
  return badRequest(param, "Malformed identifier.", "invalid_parameters");
}

/** Also the answer for what belongs to another caller. */
export function notFound(id: string, param = "response_id"): Refusal {
  const kind = param === "conversation" ? "Conversation" : "Response";
  return new Refusal({ code: "invalid_request_error", message: `${kind} with id '${id}' not found.`, param }, 404);
}

/** A key that cannot be honoured, or a deleted run, is an HTTP error, since no response may stand for the request. */
export function asRefusal(error: unknown): Refusal | undefined {
  if (!(error instanceof RunError) || !["IDEMPOTENCY_CONFLICT", "RUN_DELETED"].includes(error.code)) return undefined;
  return new Refusal({ code: error.code, message: error.message }, failureOf(error).status);
}

export const SERVER_ERROR = { code: "server_error", message: "An internal server error occurred." };
export const STORAGE_ERROR = { code: "storage_error", message: "The response could not be stored." };

export function errorReply(exchange: Exchange, status: number, body: ErrorBody): Response {
  const type = status >= 500 ? "server_error" : "invalid_request_error";
  const additionalInfo = { request_id: exchange.scope.ids.requestId };
  return exchange.reply({ error: { type, ...body, param: body.param ?? null, additionalInfo } }, status);
}

const HOST_FAILURES: Record<string, Partial<ErrorBody>> = {
  invalid_body: { code: "invalid_request_error" },
  invalid_json: { code: "invalid_request_error" },
  json_inexact: { code: "invalid_request_error" },
  shutting_down: { code: "service_unavailable" },
  internal_error: { code: "server_error", message: "internal server error" },
};

/** One of the host's own refusals, in this protocol's words. */
export function failureReply({ status, code, message }: Failure, exchange: Exchange): Response {
  return errorReply(exchange, status, { code, message, ...HOST_FAILURES[code] });
}
