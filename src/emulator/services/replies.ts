import { STATUS_CODES } from "node:http";
import type { Context } from "hono";
import { StorageError } from "../../foundry/storage-error.js";
import { isJsonObject } from "../../host/json.js";
import { invalid } from "./rules.js";

const STATUSES: Partial<Record<StorageError["code"], number>> = {
  invalid: 400,
  too_large: 400,
  denied: 403,
  not_found: 404,
  conflict: 409,
  precondition_failed: 412,
};

export function errorReply(status: number, message: string, param?: string): Response {
  const code = STATUS_CODES[status]?.toLowerCase().replaceAll(" ", "_") ?? "error";
  return Response.json({ error: { code, message, param } }, { status });
}

/** A route refuses a request by throwing a `StorageError`. */
export function replyToError(error: Error): Response {
  if (!(error instanceof StorageError)) return errorReply(500, error.message);
  return errorReply(STATUSES[error.code] ?? 500, error.message, error.param);
}

export async function objectBody({ req }: Context): Promise<Record<string, unknown>> {
  const body: unknown = await req.json().catch(() => undefined);
  if (!isJsonObject(body)) throw invalid("body", "must be a JSON object");
  return body;
}
