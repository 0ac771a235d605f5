import { randomUUID } from "node:crypto";
import type { ListTasksRequest, ListTasksResponse, Task } from "@a2a-js/sdk";
import { UnsupportedOperationError } from "@a2a-js/sdk/errors";
import type { ServerCallContext, TaskStore } from "@a2a-js/sdk/server";
import { refuseStrays } from "../../../../host/option-rules.js";
import type { StateStoreOptions } from "../../../../storage/state-store.js";
import { copyTask } from "../../task/copy.js";
import { isRunning, isTerminal } from "../../task/states.js";
import { VERSIONED, WriteConflict } from "../versioned.js";
import { Access } from "./access.js";
import { keyOf } from "./keys.js";
import { readPage } from "./page.js";
import { VersionedFoundryStore } from "./versioned.js";

export type FoundryTaskStoreOptions = Pick<StateStoreOptions, "itemTtlSeconds" | "credential">;

/** An attempt is lost only to another write that succeeded. */
const SAVE_ATTEMPTS = 50;

/**
 * Keeps each caller's tasks in Foundry's state store, in the format of Microsoft's Python host. It is the default when
 * hosted. When not hosted it uses files under `AGENTSERVER_STATE_ROOT`. It holds nothing that needs closing.
 *
 * @example
 * a2a({ card, executor, taskStore: new FoundryTaskStore("my-agent/tasks", { itemTtlSeconds: 86_400 }) });
 */
export class FoundryTaskStore implements TaskStore {
  readonly name: string;
  readonly #versioned: VersionedFoundryStore;
  readonly #access: Access;

  constructor(name: string, options: FoundryTaskStoreOptions = {}) {
    refuseStrays("FoundryTaskStore", options, ["itemTtlSeconds", "credential"]);
    this.name = name;
    this.#access = new Access(name, options);
    this.#versioned = new VersionedFoundryStore(this.#access);
  }

  /** The host's handler uses this in place of `save` and `load`, unless a subclass has given those more to do. */
  get [VERSIONED](): VersionedFoundryStore | undefined {
    const { save, load } = FoundryTaskStore.prototype;
    return this.save === save && this.load === load ? this.#versioned : undefined;
  }

  /** Adds or replaces a task. It throws `UnsupportedOperationError` rather than change a terminal state. */
  async save(task: Task, context: ServerCallContext): Promise<void> {
    if (!task.id) throw new TypeError("A task needs an id to be saved.");
    const snapshot = copyTask(task);
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.#replace(snapshot, context);
      } catch (error) {
        if (!(error instanceof WriteConflict) || attempt === SAVE_ATTEMPTS) throw error;
      }
    }
  }

  /** `undefined` when the caller has no such task. */
  async load(taskId: string, context: ServerCallContext): Promise<Task | undefined> {
    return (await this.#versioned.read(taskId, context))?.task;
  }

  /** One page of the caller's tasks, the latest status first. */
  list(request: ListTasksRequest, context: ServerCallContext): Promise<ListTasksResponse> {
    return this.#access.use(context, (grant) => readPage(grant, request));
  }

  /** A task that is not there is no error. */
  delete(taskId: string, context: ServerCallContext): Promise<void> {
    return this.#access.use(context, ({ items, owner }) => items.delete(keyOf(owner, taskId)));
  }

  async #replace(task: Task, context: ServerCallContext): Promise<void> {
    const stored = await this.#versioned.read(task.id, context);
    // Only the state is fixed: the SDK's handler saves a terminal task again, with events that it read late.
    if (isTerminal(stored?.task.status) && stored?.task.status?.state !== task.status?.state) {
      throw new UnsupportedOperationError(`Task ${task.id} has ended, and its state cannot change.`);
    }
    // A task that goes on running stays its worker's, and is still failed if that worker dies.
    const worker = stored?.leaseSeconds && isRunning(task.status) ? stored : undefined;
    await this.#versioned.write(task, context, {
      replaces: stored?.version,
      writeId: worker?.writeId ?? randomUUID(),
      leaseSeconds: worker?.leaseSeconds,
    });
  }
}
