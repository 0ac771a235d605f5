import { isJsonObject } from "../../../host/json.js";
import { demand, type LeaseRequest, type TaskRecord } from "./record.js";

const ID = /^[\w-]{1,128}$/;
const KEY = /^[\w.-]{1,64}$/;
const MEBIBYTE = 1024 * 1024;

/** Refuses a record that breaks one of the service's limits. Its fields are still as the client sent them. */
export function checkRecord(record: TaskRecord): void {
  const { id, status, source, error, description, suspension_reason, tags, attachments = {} } = record;
  demand(typeof id === "string" && ID.test(id), "id must be 1 to 128 letters, digits, _ or -.");
  demand(["pending", "in_progress", "suspended", "completed"].includes(status), "There is no such status.");
  checkText("agent_name", record.agent_name, 128);
  checkText("session_id", record.session_id, 128);
  checkText("title", record.title, 256);
  if (description !== undefined) checkText("description", description, 1024);
  if (suspension_reason !== undefined) {
    checkText("suspension_reason", suspension_reason, 256);
    demand(status === "suspended", "suspension_reason goes with the status suspended.");
  }
  checkSize("payload", record.payload, MEBIBYTE);
  if (source !== undefined) {
    checkText("source.type", Object(source).type, 4096);
    checkSize("source", source, 4096);
  }
  if (error !== undefined) {
    demand(Object(error).type && Object(error).message, "error needs a type and a message.");
    checkSize("error", error, 65_536);
  }
  for (const value of valuesOf("tags", tags, 16)) {
    demand(typeof value === "string" && value.length <= 256, "A tag is text of up to 256 characters.");
  }
  for (const value of valuesOf("attachments", attachments, 20)) checkSize("An attachment", value, 10 * MEBIBYTE);
}

/** The three lease parameters of a query, or `undefined` if it has none. */
export function leaseIn(query: Record<string, string>): LeaseRequest | undefined {
  const { lease_owner: owner, lease_instance_id: instance, lease_duration_seconds: duration } = query;
  if ((owner ?? instance ?? duration) === undefined) return undefined;
  demand(owner && instance && duration, "The three lease parameters go together.");
  const seconds = Number(duration);
  const isInRange = Number.isInteger(seconds) && seconds >= 10 && seconds <= 3600;
  demand(isInRange || seconds === 0, "lease_duration_seconds must be 0, or from 10 to 3600.");
  return { owner, instance, seconds };
}

function checkText(name: string, value: unknown, longest: number): void {
  const length = typeof value === "string" ? value.trim().length : 0;
  demand(length >= 1 && length <= longest, `${name} must have 1 to ${longest} characters.`);
}

function checkSize(name: string, value: unknown, bytes: number): void {
  demand(Buffer.byteLength(JSON.stringify(value)) <= bytes, `${name} is over ${bytes} bytes.`);
}

function valuesOf(name: string, map: unknown, most: number): unknown[] {
  demand(isJsonObject(map) && Object.keys(map).length <= most, `${name} must be an object of up to ${most} entries.`);
  for (const key of Object.keys(map)) demand(KEY.test(key), `A key of ${name} is 1 to 64 letters, digits, _, . or -.`);
  return Object.values(map);
}
