import type { Scope } from "../host/context.js";
import type { RunOutcome } from "../host/lifecycle/workload.js";
import { finishesWithin } from "../host/time.js";

/** What happened in one turn. It holds no content. */
export interface AuditRecord {
  /** When the turn began, in ISO 8601. */
  startedAt: string;
  agent: string;
  protocol: string;
  correlationId: string;
  conversationId: string;
  /** The invocation's, response's or task's id. */
  turnId: string;
  sessionId: string | undefined;
  userId: string | undefined;
  outcome: RunOutcome;
  /** The envelope's code, for a turn that was rejected or failed. */
  errorCode: string | undefined;
  durationMs: number;
}

/**
 * Is given the record of every turn, before the caller learns the outcome. If it fails, the record is logged.
 *
 * @example
 * const audit: Audit = (record) => appendFile("audit.jsonl", `${JSON.stringify(record)}\n`);
 */
export type Audit = (record: AuditRecord) => unknown;

// Short enough for the turn to store its outcome after the shutdown deadline.
const WAIT_MILLISECONDS = 2000;

export async function recordTurn(record: AuditRecord, audit: Audit | undefined, scope: Scope): Promise<void> {
  if (!audit) return scope.log.info({ audit: record }, "A turn ended.");
  // A signal of its own, or a canceled turn would cancel the writing of its record.
  const own = scope.fork();
  const writing = own.run(async () => {
    try {
      await audit({ ...record });
    } catch (error) {
      scope.log.error({ audit: record, err: error }, "The audit function failed.");
    }
  });
  if (await finishesWithin(writing, WAIT_MILLISECONDS)) return;
  scope.log.warn({ audit: record }, "The audit function is slow. The turn no longer waits for it.");
}
