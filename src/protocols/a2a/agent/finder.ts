// Finds a caller's tasks. A stored task is a copy of its run, so it is checked against that, and repaired if need be.
import { ListTasksRequest, type ListTasksResponse, type Task, TaskState, type TaskStatus } from "@a2a-js/sdk";
import { TaskNotFoundError } from "@a2a-js/sdk/errors";
import type { ServerCallContext, TaskStore } from "@a2a-js/sdk/server";
import { envelopeOf, failureOf } from "../../../agent/errors.js";
import { memoryOf } from "../../../agent/shapes.js";
import { currentScope } from "../../../host/context.js";
import type { Engine } from "../../../runs/engine.js";
import { RunError } from "../../../runs/errors.js";
import { ifGone } from "../../../runs/finder.js";
import type { Run } from "../../../runs/run.js";
import { nanosecondsOf } from "../stores/timestamp.js";
import type { TaskRecord, VersionedTaskStore } from "../stores/versioned.js";
import { weigh } from "../task/changes.js";
import { hostStatus, isRunning, isTerminal, type TaskIds } from "../task/states.js";
import { hostFieldsOf, progressOf, type StoredTasks, withoutHostFields } from "./stored-tasks.js";
import { currentTask, type Shapes } from "./view.js";

export interface Found {
  /** The task as the caller may see it. */
  task: Task;
  record: TaskRecord;
  /** Its run, if that has a log or is in this process. A stored task that has ended needs none. */
  run?: Run<Shapes> | undefined;
}

export class TaskFinder {
  readonly #engine: Engine<Shapes>;
  readonly #store: TaskStore;
  readonly #versioned: VersionedTaskStore;
  readonly #stored: StoredTasks;

  constructor(engine: Engine<Shapes>, store: TaskStore, versioned: VersionedTaskStore, stored: StoredTasks) {
    this.#engine = engine;
    this.#store = store;
    this.#versioned = versioned;
    this.#stored = stored;
  }

  /**
   * Finds a task for its caller, and brings it in line with its run. The store is always asked first: callers known only
   * by call id look alike, and only the store can tell whose task it is.
   */
  async find(id: string, context: ServerCallContext): Promise<Found | undefined> {
    await this.#engine.starts?.storeAll();
    for (let isSecondLook = false; ; isSecondLook = true) {
      const record = await this.#versioned.read(id, context);
      if (!record) return undefined;
      const fields = hostFieldsOf(record.task);
      const task = withoutHostFields(record.task);
      const hasEnded = isTerminal(task.status);
      if (hasEnded && !fields?.isOutline) return { task, record };
      const run = fields && (await this.#engine.find(fields.log, fields.runId).catch(ifGone));
      if (run) {
        const current = currentTask({ run });
        if (hasEnded) return { task: current.status?.state === task.status?.state ? current : task, record };
        const end = run.end ?? run.lastTurn.end;
        const isBehind = !run.worker && progressOf(run.lastTurn, end) > fields.progress;
        const onFailure = (error: unknown) => this.#engine.contests.throwIfContested(run.lastTurn, error);
        if (isBehind && (await this.#stored.publish(run.lastTurn, end).catch(onFailure))) continue;
        return { task: current, record, run };
      }
      const hasExpired = fields?.hasLog && this.#versioned.shared;
      if (hasEnded || !(hasExpired || (isRunning(task.status) && record.lease === "lapsed"))) return { task, record };
      // A turn of this process may have ended since the read.
      if (!isSecondLook) continue;
      const error = new RunError(hasExpired ? "RUN_EXPIRED" : "WORKER_LOST");
      const envelope = JSON.stringify(envelopeOf(failureOf(error), task.metadata?.correlationId));
      if (await this.endWithoutLog(record, hostStatus(task, TaskState.TASK_STATE_FAILED, envelope), context)) {
        currentScope().log.warn({ taskId: id }, error.message);
      }
    }
  }

  async require(id: string, context: ServerCallContext): Promise<Found> {
    const found = await this.find(id, context);
    if (found) return found;
    throw new TaskNotFoundError(`Task not found: ${id.slice(0, 256)}`);
  }

  /** As `require`, but the task then names its log. Until it does, a late write by one who found no log can end it. */
  async requireToFollow(id: string, context: ServerCallContext): Promise<Found> {
    for (;;) {
      const found = await this.require(id, context);
      const { run, record } = found;
      const runsElsewhere = run?.phase === "running" && !run.worker;
      // A store without versions fences no write, and this one could land after the end.
      if (!runsElsewhere || !this.#versioned.shared || hostFieldsOf(record.task)?.hasLog) return found;
      if (!(await this.#stored.publish(run.lastTurn, undefined))) return found;
    }
  }

  /** Ends a task that was found without a run. It tells whether that worked: a log or another write can come first. */
  async endWithoutLog(record: TaskRecord, status: TaskStatus, context: ServerCallContext): Promise<boolean> {
    const fields = hostFieldsOf(record.task);
    if (fields && !fields.hasLog && this.#versioned.shared) {
      await this.#engine.contests.add(fields.log, record.task.id);
      if (await this.#engine.find(fields.log, fields.runId).catch(ifGone)) return false;
    }
    return this.#stored.end(record, status, context);
  }

  /** A stored task, with the content that only its log holds. */
  async whole(task: Task, context: ServerCallContext): Promise<Task> {
    return (hostFieldsOf(task)?.isOutline && (await this.find(task.id, context))?.task) || task;
  }

  /** What a stored task's run last gave to `remember()`. */
  async rememberedBy(task: Task): Promise<unknown> {
    const fields = hostFieldsOf(task);
    const run = fields?.isOutline ? await this.#engine.find(fields.log).catch(ifGone) : undefined;
    return run ? memoryOf(run.lastTurn) : fields?.memory;
  }

  async list(request: ListTasksRequest, context: ServerCallContext): Promise<ListTasksResponse> {
    await this.#engine.starts?.storeAll();
    const page = await this.#store.list(request, context);
    const tasks: Task[] = [];
    let bytes = 0;
    for (const task of page.tasks) {
      // Tasks can be far larger than their items, so a page of them ends early.
      if (bytes > this.#engine.host.limits.bufferedBytes / 2) {
        return this.list({ ...request, pageSize: tasks.length }, context);
      }
      const whole = await this.whole(task, context);
      tasks.push(withoutHostFields(request.includeArtifacts ? whole : { ...whole, artifacts: [] }));
      bytes += weigh(tasks.at(-1));
    }
    return { ...page, tasks };
  }

  /** The other tasks of a task's context that pass a test, as they are stored, newest first by their start. */
  async *others(
    { id, contextId }: TaskIds,
    context: ServerCallContext,
    passes: (task: Task) => boolean,
  ): AsyncGenerator<Task> {
    const isWanted = (task: Task) => task.id !== id && passes(task);
    const tasks =
      this.#versioned.tasksOfContext?.(contextId, context, isWanted) ?? listedTasks(this.#store, contextId, context);
    for await (const task of tasks) if (isWanted(task)) yield task;
  }
}

/** A store of the user's lists by the time of the latest status, so all of the context is read and sorted. */
async function* listedTasks(store: TaskStore, contextId: string, context: ServerCallContext): AsyncGenerator<Task> {
  const query = ListTasksRequest.fromJSON({ contextId, pageSize: 100, includeArtifacts: true });
  const tasks: Task[] = [];
  let pageToken = "";
  do {
    const page = await store.list({ ...query, pageToken }, context);
    tasks.push(...page.tasks);
    pageToken = page.nextPageToken;
  } while (pageToken);
  const started = tasks.map((task) => ({
    task,
    at: hostFieldsOf(task)?.startedAt ?? Number(nanosecondsOf(task.status?.timestamp) ?? 0) / 1e6,
  }));
  for (const { task } of started.sort((one, other) => other.at - one.at)) yield task;
}
