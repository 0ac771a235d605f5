import { randomUUID } from "node:crypto";
import type { Task, TaskStatus } from "@a2a-js/sdk";
import { TaskNotFoundError } from "@a2a-js/sdk/errors";
import type { ServerCallContext } from "@a2a-js/sdk/server";
import { callOf, partitionOf } from "../rpc/call.js";
import { type TaskRecord, WriteConflict } from "../stores/versioned.js";
import { isAhead } from "../task/changes.js";
import { TaskDraft } from "../task/draft.js";
import { isRunning, isTerminal, statusUpdate } from "../task/states.js";
import type { LiveTasks } from "./live.js";
import type { Turn } from "./turn.js";

/** How often to start over when other writers keep changing a task. */
export const ATTEMPTS = 10;

export interface Found {
  /** The task as the caller may see it. */
  task: Task;
  record: TaskRecord;
  /** The turn that runs it in this process. */
  turn?: Turn;
}

export function taskKey(taskId: string, context: ServerCallContext): string {
  return partitionOf(context) + taskId;
}

/**
 * Finds a task for its caller, and fails it if its worker is gone. The store is always asked first: callers known
 * only by call id share a key, and only the store can tell whose a live turn is.
 */
export async function findTask(
  live: LiveTasks,
  taskId: string,
  context: ServerCallContext,
): Promise<Found | undefined> {
  const key = taskKey(taskId, context);
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const turnBefore = live.turn(key);
    const record = await live.versioned.read(taskId, context);
    if (!record || isTerminal(record.task.status)) return record && { task: record.task, record };
    const turn = live.turn(key);
    if (turn) {
      const view = turn.publisher.view();
      return { task: isAhead(record.task, view) ? record.task : view, record, turn };
    }
    // The turn has ended during the read, so the record may be older than what callers were told.
    if (turnBefore) continue;
    if (record.lease !== "lapsed" || !isRunning(record.task.status)) return { task: record.task, record };
    const { scope } = callOf(context).exchange;
    const cause = "The process that ran this task stopped before it was finished, and its lease lapsed.";
    const task = await endStoredTask(live, record, live.failedStatus(record.task, cause, scope), context);
    if (!task) continue;
    scope.log.warn({ taskId }, cause);
    return { task, record };
  }
  throw new Error(`Task ${taskId} kept changing while it was read.`);
}

export async function requireTask(live: LiveTasks, taskId: string, context: ServerCallContext): Promise<Found> {
  const found = await findTask(live, taskId, context);
  if (found) return found;
  throw new TaskNotFoundError(`Task not found: ${taskId.slice(0, 256)}`);
}

/** Gives a terminal status to a task that no turn here runs. Returns nothing if someone else wrote first. */
export async function endStoredTask(
  live: LiveTasks,
  record: TaskRecord,
  status: TaskStatus,
  context: ServerCallContext,
): Promise<Task | undefined> {
  const draft = new TaskDraft(record.task);
  draft.applyStatus(statusUpdate(record.task, status));
  const task = draft.snapshot();
  try {
    await live.versioned.write(task, context, {
      replaces: record.version,
      writeId: randomUUID(),
      leaseSeconds: undefined,
    });
    return task;
  } catch (error) {
    if (error instanceof WriteConflict) return undefined;
    throw error;
  }
}
