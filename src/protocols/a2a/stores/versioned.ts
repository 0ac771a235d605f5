import type { Task } from "@a2a-js/sdk";
import type { ServerCallContext, TaskStore } from "@a2a-js/sdk/server";
import { partitionOf } from "../rpc/call.js";
import { isTerminal } from "../task/states.js";

/** A task store as the host's own handler needs it: with versions and leases, which `TaskStore` lacks. */
export interface VersionedTaskStore {
  /** Whether other processes coordinate through it. Only then do workers renew leases and look for remote cancels. */
  readonly shared: boolean;
  /** The store tells callers apart by their call id. */
  readonly knowsCallId: boolean;
  read(taskId: string, context: ServerCallContext): Promise<TaskRecord | undefined>;
  /** Returns the new version. Throws `WriteConflict`, `TaskTooLarge`, or the store's error. It does not keep `task`. */
  write(task: Task, context: ServerCallContext, terms: WriteTerms): Promise<string>;
  /**
   * Throws what a write of the task is known to throw, so that no work starts in vain. For `TaskTooLarge`, a task that
   * is not terminal must leave room for a final status.
   */
  admit?(task: Task, context: ServerCallContext): Promise<void>;
  /** The wanted tasks of one context, newest first by their start, read one at a time. */
  tasksOfContext?(
    contextId: string,
    context: ServerCallContext,
    isWanted: (task: Task) => boolean,
  ): AsyncIterable<Task>;
}

export interface TaskRecord {
  task: Task;
  version: string;
  /** The id of the write that stored it. */
  writeId: string | undefined;
  lease: "none" | "held" | "lapsed";
}

export interface WriteTerms {
  /** The version that must still be stored. Without one, the task must not exist. */
  replaces: string | undefined;
  writeId: string;
  /** Takes or renews the lease. Without it, the lease is removed. */
  leaseSeconds: number | undefined;
}

/** The stored version is not the one to be replaced. The cause can be an earlier attempt at the same write. */
export class WriteConflict extends Error {
  override name = "WriteConflict";
}

/** Its message names the limit, and is fit to show. */
export class TaskTooLarge extends Error {
  override name = "TaskTooLarge";
}

/** Whether trying again cannot help: the error says so, or is a database's refusal of the data (SQLSTATE 22xxx). */
export function isPermanent(error: unknown): boolean {
  const { transient, code, sqlState = code } = Object(error);
  return transient === false || /^22\w{3}$/.test(sqlState);
}

/** A `TaskStore` that can do conditional writes keeps its `VersionedTaskStore` under this key. */
export const VERSIONED: unique symbol = Symbol("versioned");

export function versionedStoreOf(
  store: TaskStore & { [VERSIONED]?: VersionedTaskStore | undefined },
): VersionedTaskStore {
  return store[VERSIONED] ?? withoutVersions(store);
}

/**
 * The most that `save` and `load` allow. The handler orders one process's writes; against other processes there is
 * only a look before each write, which keeps a terminal state unless the two cross.
 */
function withoutVersions(store: TaskStore): VersionedTaskStore {
  // The handler does not judge the leases of its live turns, so one that it finds here was given up.
  const leased = new Set<string>();
  return {
    shared: false,
    knowsCallId: false,
    async read(taskId, context) {
      const task = await store.load(taskId, context);
      const lease = leased.has(partitionOf(context) + taskId) ? "lapsed" : "none";
      return task && { task, version: "stored", writeId: undefined, lease };
    },
    async write(task, context, { replaces, leaseSeconds }) {
      const key = partitionOf(context) + task.id;
      if (replaces !== undefined && isTerminal((await store.load(task.id, context))?.status)) {
        leased.delete(key);
        throw new WriteConflict("The task has ended.");
      }
      if (leaseSeconds !== undefined) leased.add(key);
      try {
        await store.save(task, context);
      } catch (error) {
        // No such task will ever be found, so nothing else would remove its lease.
        if (replaces === undefined && isPermanent(error)) leased.delete(key);
        throw error;
      }
      if (leaseSeconds === undefined) leased.delete(key);
      return "stored";
    },
  };
}
