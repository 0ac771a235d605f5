import type { Task } from "@a2a-js/sdk";
import type { ServerCallContext } from "@a2a-js/sdk/server";
import { StorageError } from "../../../../foundry/storage-error.js";
import {
  type TaskRecord,
  TaskTooLarge,
  type VersionedTaskStore,
  WriteConflict,
  type WriteTerms,
} from "../versioned.js";
import type { Access } from "./access.js";
import { tasksOfContext } from "./context-tasks.js";
import { keyOf } from "./keys.js";
import { type Lease, leaseOf, leaseTags } from "./lease.js";

/** After each of these the writer reads the task, and its write id tells whose write it was. */
const CONFLICTS = ["conflict", "precondition_failed", "outcome_unknown"];

/** Tasks in a state store: a version is an item's ETag, and the lease and the write id are tags. */
export class VersionedFoundryStore implements VersionedTaskStore {
  readonly shared = true;
  readonly knowsCallId: boolean;
  readonly #access: Access;

  constructor(access: Access) {
    this.#access = access;
    this.knowsCallId = access.knowsCallId;
  }

  read(taskId: string, context: ServerCallContext): Promise<(TaskRecord & Lease) | undefined> {
    return this.#access.use(context, async ({ items, owner, format }) => {
      const item = await items.get(keyOf(owner, taskId));
      return item && { task: format.taskOf(item, owner), version: item.etag, ...leaseOf(item) };
    });
  }

  write(task: Task, context: ServerCallContext, terms: WriteTerms): Promise<string> {
    return this.#access.use(context, async ({ items, owner, format }) => {
      const key = keyOf(owner, task.id);
      const value = format.itemValue(task);
      const tags = { ...format.itemTags(task, owner), ...leaseTags(terms) };
      const ifMatch = terms.replaces;
      const writing = ifMatch ? items.put(key, value, { tags, ifMatch }) : items.create(key, value, { tags });
      return (await writing.catch(asWriteError)).etag;
    });
  }

  async admit(task: Task, context: ServerCallContext): Promise<void> {
    const { format } = await this.#access.grant(context);
    format.itemValue(task);
    // Asking before every task would cost each one a round trip, so only a store that has refused is asked first.
    if (this.#access.wasRefused) await this.read(task.id, context);
  }

  async *tasksOfContext(
    contextId: string,
    context: ServerCallContext,
    isWanted: (task: Task) => boolean,
  ): AsyncGenerator<Task> {
    yield* tasksOfContext(await this.#access.grant(context), this.#access.index, contextId, isWanted);
  }
}

function asWriteError(error: unknown): never {
  if (!(error instanceof StorageError)) throw error;
  if (CONFLICTS.includes(error.code)) throw new WriteConflict(error.message);
  // The service may count its limit in another way than we do.
  if (error.code === "too_large" || (error.code === "invalid" && error.param === "value")) {
    throw new TaskTooLarge("The task is over the state store's limit of 1 MB for one item.");
  }
  throw error;
}
