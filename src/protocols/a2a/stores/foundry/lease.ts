import type { ItemInfo, Tags } from "../../../../storage/items.js";
import type { TaskRecord, WriteTerms } from "../versioned.js";

const WRITE_ID_TAG = "agent_host_writer";
const LEASE_TAG = "agent_host_lease";

export interface Lease extends Pick<TaskRecord, "lease" | "writeId"> {
  leaseSeconds: number | undefined;
}

export function leaseTags({ writeId, leaseSeconds }: WriteTerms): Tags {
  // The service's times are whole seconds, and only against a whole duration does that never make a lapse look early.
  return { [WRITE_ID_TAG]: writeId, ...(leaseSeconds && { [LEASE_TAG]: String(Math.ceil(leaseSeconds)) }) };
}

/** Judges by the store's own clock, as sandboxes' clocks may differ. Without its times, a lease counts as held. */
export function leaseOf({ tags, updatedAt, observedAt }: ItemInfo): Lease {
  const writeId = tags[WRITE_ID_TAG];
  const leaseSeconds = Number(tags[LEASE_TAG]);
  if (!(leaseSeconds > 0)) return { writeId, lease: "none", leaseSeconds: undefined };
  const hasLapsed = Number(observedAt) - Number(updatedAt) > leaseSeconds * 1000;
  return { writeId, lease: hasLapsed ? "lapsed" : "held", leaseSeconds };
}
