import { currentScope } from "../host/context.js";
import type { JsonReply } from "../host/http/client.js";
import { isJsonObject } from "../host/json.js";
import { StorageError, type StorageErrorCode } from "./storage-error.js";

const CODES: Record<number, StorageErrorCode> = {
  400: "invalid",
  401: "denied",
  403: "denied",
  404: "not_found",
  409: "conflict",
  412: "precondition_failed",
  413: "too_large",
};

/** The error for a reply that is not 2xx. The service's own message is left out, because it can quote a key. */
export function refusal({ status, headers, body }: JsonReply, retried: boolean): StorageError {
  const error = isJsonObject(body) && isJsonObject(body.error) ? body.error : {};
  const param = identifier(error.param);
  const requestId = identifier(headers.get("x-request-id") ?? headers.get("apim-request-id"));
  const facts = [identifier(error.code), param && `field ${param}`, requestId && `request ${requestId}`];
  const known = facts.filter(Boolean).join(", ");
  const message = `Foundry storage answered ${status}${known && ` (${known})`}.${likelyCause(status)}`;
  const transient = status === 408 || status === 429 || (status >= 500 && status !== 501 && status !== 505);
  return new StorageError(CODES[status] ?? "unavailable", message, { status, param, transient, retried, body });
}

function identifier(value: unknown): string | undefined {
  return typeof value === "string" && /^[\w.-]{1,64}$/.test(value) ? value : undefined;
}

/** What others have reported of the service. None of it is in its documentation. */
function likelyCause(status: number): string {
  const callId = currentScope().ids.callId
    ? "the request's call id is unknown or has expired"
    : "the gateway sent no x-agent-foundry-call-id";
  if (status === 401) {
    return " The likely cause is that the agent's identity has no role on the project. Else the token is for another tenant or scope.";
  }
  if (status === 403) return ` The likely cause is that ${callId}.`;
  if (status !== 500) return "";
  return ` If it lasts, the likely cause is that the credential is not the agent's own identity, or that ${callId}.`;
}
