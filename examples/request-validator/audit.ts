import { createHash, randomUUID } from "node:crypto";
import { type AuditRecord, getRequestContext } from "foundry-agent-host";
import { StateStore } from "foundry-agent-host/storage";

// The store shows each caller their own items only.
const store = new StateStore<AuditRecord>("request-validator/audit", { itemTtlSeconds: 365 * 86_400 });

/** Callers choose correlation ids and may repeat them, so an id is a tag and not a key. Its hash always fits a tag. */
function tagsFor(correlationId: string) {
  return { correlation: createHash("sha256").update(correlationId).digest("hex") };
}

export async function keepRecord(record: AuditRecord): Promise<void> {
  await store.create(randomUUID(), record, { tags: tagsFor(record.correlationId) });
  // The inspector finds it in the log.
  getRequestContext().log.info({ audit: record }, "The audit record was stored.");
}

/** A page of the caller's records, oldest first. Pass `next` as `after` for the following one. */
export function findRecords(correlationId: string, after?: string) {
  return store.read(async ({ list, get }) => {
    const { items, next } = await list({ tags: tagsFor(correlationId), order: "asc", after });
    const found = await Promise.all(items.map(({ key }) => get(key)));
    return { records: found.flatMap((item) => item?.value ?? []), next };
  });
}
