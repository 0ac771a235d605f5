import { currentScope, type Scope } from "../host/context.js";
import { cloneJson } from "../host/json.js";
import type { RunOutcome } from "../host/lifecycle/workload.js";
import { logPlain } from "../host/log/logger.js";
import { finishesWithin } from "../host/time.js";
import type { TotalUsage } from "./output.js";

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
  /** The same in every turn of a run. */
  runId: string;
  sessionId: string | undefined;
  userId: string | undefined;
  outcome: RunOutcome;
  /** The envelope's code, for a turn that was rejected or failed. */
  errorCode: string | undefined;
  /** The tokens that the agent reported in this turn. */
  usage: TotalUsage | undefined;
  durationMs: number;
}

/**
 * Is given the record of every turn, once its outcome is stored and before the caller learns it. If it fails, the record is logged.
 *
 * @example
 * const audit: Audit = (record) => appendFile("audit.jsonl", `${JSON.stringify(record)}\n`);
 */
export type Audit = (record: AuditRecord) => unknown;

// Short enough for the caller to get its answer after the shutdown deadline.
const WAIT_MILLISECONDS = 2000;

/** Write-ahead: the engine stores no outcome before this line has left the process, so a crash cannot lose the record. */
export function logAhead(record: AuditRecord): void {
  logPlain(currentScope(), "info", { pendingAudit: record, msg: "A turn's outcome is being stored." });
}

export function recordTurn(record: AuditRecord, audit: Audit | undefined): Promise<void> | undefined {
  const scope = currentScope();
  if (audit) return callAudit(record, audit, scope);
  logPlain(scope, "info", { audit: record, msg: "A turn ended." });
  return undefined;
}

async function callAudit(record: AuditRecord, audit: Audit, scope: Scope): Promise<void> {
  // A signal of its own, or a canceled turn would cancel the writing of its record.
  const own = scope.fork();
  const writing = own.run(async () => {
    try {
      await audit(cloneJson(record));
    } catch (error) {
      scope.log.error({ audit: record, err: error }, "The audit function failed.");
    }
  });
  if (await finishesWithin(writing, WAIT_MILLISECONDS)) return;
  scope.log.warn({ audit: record }, "The audit function is slow. The turn no longer waits for it.");
}
