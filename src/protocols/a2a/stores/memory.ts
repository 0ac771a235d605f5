import type { ListTasksRequest, ListTasksResponse, Task } from "@a2a-js/sdk";
import type { ServerCallContext, TaskStore } from "@a2a-js/sdk/server";
import { ConfigError } from "../../../host/errors.js";
import { refuseStrays } from "../../../host/option-rules.js";
import { DEFAULT_TTL_SECONDS, NEVER_EXPIRES } from "../../../storage/limits.js";
import { partitionOf } from "../rpc/call.js";
import { copyTask } from "../task/copy.js";
import { selectPage, summarize, type TaskSummary } from "./listing.js";

interface Entry {
  task: Task;
  expiresAt: number;
  /** Made by the first listing, which most tasks never see. */
  summary?: TaskSummary;
}

const SWEEP_MILLISECONDS = 60_000;

/**
 * Keeps each caller's tasks in this process, and lists them as Foundry's store does. It is the default when not hosted.
 *
 * @example
 * a2a({ card, executor, taskStore: new MemoryTaskStore({ itemTtlSeconds: 3600 }) });
 */
export class MemoryTaskStore implements TaskStore {
  readonly #partitions = new Map<string, Map<string, Entry>>();
  readonly #lifetime: number;
  #sweptAt = Date.now();

  /** @param options.itemTtlSeconds How long a task is kept after its last write. Default: 30 days; -1 is for ever. */
  constructor(options: { itemTtlSeconds?: number } = {}) {
    refuseStrays("MemoryTaskStore", options, ["itemTtlSeconds"]);
    const { itemTtlSeconds = DEFAULT_TTL_SECONDS } = options;
    if (!(itemTtlSeconds > 0 || itemTtlSeconds === NEVER_EXPIRES))
      throw new ConfigError("itemTtlSeconds must be positive or -1.");
    this.#lifetime = itemTtlSeconds === NEVER_EXPIRES ? Number.POSITIVE_INFINITY : itemTtlSeconds * 1000;
  }

  async save(task: Task, context: ServerCallContext): Promise<void> {
    const now = Date.now();
    if (now - this.#sweptAt > SWEEP_MILLISECONDS) this.#sweep(now);
    const name = partitionOf(context);
    const partition = this.#partitions.get(name) ?? new Map<string, Entry>();
    partition.set(task.id, { task: copyTask(task), expiresAt: now + this.#lifetime });
    this.#partitions.set(name, partition);
  }

  async load(taskId: string, context: ServerCallContext): Promise<Task | undefined> {
    const entry = this.#partitions.get(partitionOf(context))?.get(taskId);
    return entry && entry.expiresAt > Date.now() ? copyTask(entry.task) : undefined;
  }

  async list(request: ListTasksRequest, context: ServerCallContext): Promise<ListTasksResponse> {
    const partition = this.#partitions.get(partitionOf(context)) ?? new Map<string, Entry>();
    const now = Date.now();
    const summaries: TaskSummary[] = [];
    for (const entry of partition.values()) {
      entry.summary ??= summarize(entry.task);
      if (entry.expiresAt > now) summaries.push(entry.summary);
    }
    const { page, ...totals } = selectPage(summaries, request);
    const tasks = page.map(({ id }) => {
      const { task } = partition.get(id) as Entry;
      return copyTask(request.includeArtifacts ? task : { ...task, artifacts: [] });
    });
    return { tasks, ...totals };
  }

  async delete(taskId: string, context: ServerCallContext): Promise<void> {
    this.#partitions.get(partitionOf(context))?.delete(taskId);
  }

  #sweep(now: number): void {
    this.#sweptAt = now;
    for (const [name, partition] of this.#partitions) {
      for (const [id, { expiresAt }] of partition) if (expiresAt <= now) partition.delete(id);
      if (partition.size === 0) this.#partitions.delete(name);
    }
  }
}
