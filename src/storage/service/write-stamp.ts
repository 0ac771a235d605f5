import { createHash, randomUUID } from "node:crypto";
import type { Tags } from "../items.js";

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

/** Whether the stamp's write replaced this version. Only one write can have. */
export function hasReplaced(stamp: string | undefined, ifMatch: string | undefined): boolean {
  return stamp?.startsWith(`${baseOf(ifMatch)}:`) ?? false;
}

export function withoutStamp<T extends { tags: Tags }>(item: T): T {
  const { [STAMP_TAG]: _stamp, ...tags } = item.tags;
  return { ...item, tags };
}
