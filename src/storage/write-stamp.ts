import { createHash, randomUUID } from "node:crypto";
import { StorageError } from "../foundry/storage-error.js";
import type { ItemInfo, Tags } from "./items.js";

/**
 * The tag by which a conditional write recognizes itself after a lost reply. Comparing values would not do: two
 * writers that both count from 5 to 6 write the same value, and only one of them has succeeded.
 */
export const STAMP_TAG = "agent_host_write";

/** Names the version that a write replaces; `undefined` is the absence of the item. */
function baseOf(ifMatch: string | undefined): string {
  return ifMatch === undefined ? "new" : createHash("sha256").update(ifMatch).digest("hex").slice(0, 16);
}

export function newStamp(ifMatch: string | undefined): string {
  return `${baseOf(ifMatch)}:${randomUUID()}`;
}

export function withoutStamp<T extends { tags: Tags }>(item: T): T {
  const { [STAMP_TAG]: _stamp, ...tags } = item.tags;
  return { ...item, tags };
}

export function mayBeOwnDoing(error: unknown): error is StorageError {
  return error instanceof StorageError && error.retried && ["conflict", "precondition_failed"].includes(error.code);
}

// The service's times are whole seconds.
const CLOCK_MARGIN_MILLISECONDS = 2000;

/**
 * The error for a retried write that met a conflict and does not find its own stamp. The conflict is certain if
 * another write replaced the same version, which only one can do, or if the item is older than this write.
 *
 * @param startedAt `performance.now()` before the first attempt.
 */
export function conflictOrUnknown(
  conflict: StorageError,
  current: (ItemInfo & { stamp: string | undefined }) | undefined,
  ifMatch: string | undefined,
  startedAt: number,
): StorageError {
  if (current?.stamp?.startsWith(`${baseOf(ifMatch)}:`)) return conflict;
  const age = Number(current?.observedAt) - Number(ifMatch === undefined ? current?.createdAt : current?.updatedAt);
  if (age > performance.now() - startedAt + CLOCK_MARGIN_MILLISECONDS) return conflict;
  const message = "A reply was lost and the item has changed since, so the write may have been applied. Read the item.";
  return new StorageError("outcome_unknown", message, { status: conflict.status, retried: true });
}
