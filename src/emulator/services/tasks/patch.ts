import { isDeepStrictEqual } from "node:util";
import { isJsonObject } from "../../../host/json.js";
import { demand, type LeaseRequest, type TaskLease, type TaskRecord, TaskRefusal, type TaskStatus } from "./record.js";

const PATCHABLE = ["status", "payload", "tags", "error", "suspension_reason", "attachments"];

/** The record as a PATCH leaves it, by the service's rules for statuses and leases. Limits are checked afterwards. */
export function patched(
  before: TaskRecord,
  body: Record<string, unknown>,
  wanted: LeaseRequest | undefined,
  now: number,
): TaskRecord {
  for (const name of Object.keys(body)) demand(PATCHABLE.includes(name), `${name} cannot be patched.`);
  const status = (body.status === "done" ? "completed" : (body.status ?? before.status)) as TaskStatus;
  const after = { ...before, ...mergedFields(before, body), status };
  if (status !== "suspended" && !body.suspension_reason) delete after.suspension_reason;
  if (before.status === "completed") {
    if (!wanted && isDeepStrictEqual(after, before)) return before;
    throw new TaskRefusal("task_immutable", "The task is completed.");
  }
  if (before.status === "pending" && status === "suspended") {
    throw new TaskRefusal("invalid_state_transition", "A pending task cannot be suspended.");
  }
  after.lease = leaseAfter(before, status, wanted, now);
  if (status === "in_progress") after.started_at ??= now;
  if (status === "completed") after.completed_at = now;
  return after;
}

function mergedFields(before: TaskRecord, body: Record<string, unknown>): Partial<TaskRecord> {
  const { payload, tags, error, suspension_reason, attachments } = body;
  const fields: Record<string, unknown> = {};
  if (payload !== undefined && payload !== null) {
    fields.payload =
      isJsonObject(payload) && isJsonObject(before.payload) ? { ...before.payload, ...payload } : payload;
  }
  if (tags) fields.tags = withEntries(before.tags, tags);
  if (attachments !== undefined) fields.attachments = attachments ? withEntries(before.attachments, attachments) : {};
  if (error) fields.error = { code: "error", ...Object(error) };
  if (suspension_reason) fields.suspension_reason = suspension_reason;
  return fields;
}

/** A null value deletes its key. */
function withEntries(map: object | undefined, changes: unknown): object {
  demand(isJsonObject(changes), "tags and attachments must be objects.");
  return Object.fromEntries(Object.entries({ ...map, ...changes }).filter(([, value]) => value !== null));
}

function leaseAfter(before: TaskRecord, status: TaskStatus, wanted: LeaseRequest | undefined, now: number) {
  const held = before.lease;
  const isHolder = held?.owner === wanted?.owner && held?.instance_id === wanted?.instance;
  if (before.status === "in_progress" && status === "pending") {
    if (!isHolder) throw heldByAnother();
    return null;
  }
  if (status !== "in_progress") {
    demand(!wanted, "A lease goes with the status in_progress.");
    return null;
  }
  if (!wanted) return held;
  const isLive = held !== null && held.expires_at > now;
  if (wanted.seconds === 0) {
    demand(held && before.status === status, "A duration of 0 needs a lease, and no change of status.");
    if (isLive && !isHolder) throw heldByAnother();
    return { ...held, expires_at: now, heartbeat_at: now };
  }
  if (isLive && held.owner !== wanted.owner) throw heldByAnother();
  if (!held) return newLease(wanted, now);
  const generation = held.generation + Number(!isHolder);
  return { ...newLease(wanted, now), generation, expiry_count: held.expiry_count + Number(!isHolder && !isLive) };
}

/** The lease of a record that had none. */
export function newLease({ owner, instance, seconds }: LeaseRequest, now: number): TaskLease {
  return { owner, instance_id: instance, generation: 0, expires_at: now + seconds, heartbeat_at: now, expiry_count: 0 };
}

function heldByAnother(): TaskRefusal {
  return new TaskRefusal("lease_held_by_another", "Another worker holds the lease.");
}
