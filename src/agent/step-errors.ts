// A step's error is stored, and its first execution throws the stored form too, so that a replay takes the same path.
import { StorageError, type StorageErrorCode } from "../foundry/storage-error.js";
import { AgentError } from "./errors.js";

const KEPT = ["name", "code", "status", "statusCode", "errorCode", "transient"];

/** Other properties are left out: model clients keep prompts and keys there. */
export function storedError(error: unknown): Record<string, unknown> {
  const fields: Record<string, unknown> = Object(error);
  const kept = KEPT.filter((name) => ["string", "number", "boolean"].includes(typeof fields[name]));
  const kind = error instanceof AgentError ? "agent" : error instanceof StorageError ? "storage" : undefined;
  const message = String(fields.message ?? (typeof error === "object" ? "The step failed." : error));
  return { ...Object.fromEntries(kept.map((name) => [name, fields[name]])), kind, message };
}

/** @param original What was thrown, if that was in this process. It is kept for the log. */
export function revivedError({ kind, message, ...fields }: Record<string, unknown>, original?: unknown): Error {
  const [text, status] = [String(message), fields.status as number];
  if (kind === "agent")
    return new AgentError(String(fields.errorCode), text, { status, cause: Object(original).cause });
  const transient = fields.transient === true;
  if (kind === "storage") return new StorageError(fields.code as StorageErrorCode, text, { status, transient });
  return Object.assign(new Error(text, original === undefined ? undefined : { cause: original }), fields);
}
