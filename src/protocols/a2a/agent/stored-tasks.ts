// The stored task of a run. It is in the format that Python shares, and points to the run's log from its metadata.
import { randomUUID } from "node:crypto";
import { type Task, TaskState, type TaskStatus } from "@a2a-js/sdk";
import { ServerCallContext } from "@a2a-js/sdk/server";
import type { HistoryEntry } from "../../../agent/context.js";
import { memoryOf } from "../../../agent/shapes.js";
import type { Projection } from "../../../runs/driver.js";
import { type End, endOf, type TurnEnd } from "../../../runs/entries.js";
import { RunError } from "../../../runs/errors.js";
import { attachCaller } from "../rpc/call.js";
import { type TaskRecord, TaskTooLarge, type VersionedTaskStore, WriteConflict } from "../stores/versioned.js";
import { weigh } from "../task/changes.js";
import { hostStatus, isTerminal, outcomeOf } from "../task/states.js";
import { transcriptOf } from "./transcript.js";
import { type Shapes, type TaskTurn, taskOf } from "./view.js";

/** The metadata key that Microsoft's hosts reserve for what callers do not see. */
const HOST_FIELDS_KEY = "_internal_metadata";
const ENDED = Number.MAX_SAFE_INTEGER;
/** As JSON. The item escapes it once more, and may take six bytes for a character. */
const TRANSCRIPT_LENGTH = 100_000;
const TOO_LARGE = "This task is too large for its stored record. The agent's own host gives the whole of it.";

/** What the host stores with a task for itself. A task that Python or release 0.1 stored has none of it. */
export interface HostFields {
  /** The address of the run's log. */
  log: string;
  runId: string;
  /** Whether the log existed when the task was written. Until it does, the task's own lease counts. */
  hasLog: boolean;
  startedAt: number;
  /** Orders the writes of one run's task. */
  progress: number;
  /** The id of the status message, while the task waits for an answer. */
  question?: string | undefined;
  /** The task alone is enough to go on from its question, because nothing but `needsInput()` led there. */
  canAdopt?: boolean;
  /** The content is in the log only. */
  isOutline?: boolean;
  /** What was said, for an outline that has room for it, so that `history()` does not read the task's files. */
  transcript?: HistoryEntry[] | undefined;
  memory?: unknown;
}

/** A host that knows no logs keeps these fields when it takes an answer. The task is then its own, and they are void. */
export function hostFieldsOf({ metadata, status }: Task): HostFields | undefined {
  const text = metadata?.[HOST_FIELDS_KEY];
  const fields: HostFields | undefined = typeof text === "string" ? JSON.parse(text) : undefined;
  const isAnsweredElsewhere = fields?.question && !isTerminal(status) && status?.message?.messageId !== fields.question;
  return isAnsweredElsewhere ? undefined : fields;
}

export function withoutHostFields(task: Task): Task {
  if (!task.metadata) return task;
  const { [HOST_FIELDS_KEY]: _fields, ...metadata } = task.metadata;
  return { ...task, metadata };
}

export function progressOf({ index }: TaskTurn, end: TurnEnd | undefined): number {
  return end?.type === "end" ? ENDED : index * 2 + (end ? 1 : 0);
}

/** A repeated first message has found that its task is over. */
export class TaskHasEnded extends Error {}

export class StoredTasks implements Projection<Shapes> {
  readonly #store: VersionedTaskStore;
  readonly #leaseSeconds: number;

  constructor(store: VersionedTaskStore, leaseSeconds: number) {
    this.#store = store;
    this.#leaseSeconds = leaseSeconds;
  }

  /** An answer's task already names its log, and a note cannot fence a store without versions. */
  contestNameOf({ index, start }: TaskTurn): string | undefined {
    return index === 0 && this.#store.shared ? start.request.data.id : undefined;
  }

  /** For an answer this write is also the claim that keeps a sandbox of release 0.1 from taking another. */
  async begin(turn: TaskTurn, end?: End<Shapes>): Promise<void> {
    if (await this.#write(turn, end, turn.local?.version)) return;
    const record = await this.#read(turn);
    const fields = record && hostFieldsOf(record.task);
    const hasEnded = isTerminal(record?.task.status);
    if (turn.index === 0 && hasEnded) throw new TaskHasEnded();
    // Between requests for the same run, the log decides.
    if (fields?.log !== turn.run.address || (hasEnded && fields.progress !== ENDED))
      throw new RunError("ALREADY_ANSWERED");
    if (turn.local) turn.local.version = undefined;
    // The lease is that of the request which stored the task.
    turn.mayHaveLapsed = true;
    // An earlier try has stored the start after all.
    if (end) await this.publish(turn, end);
  }

  async publish(turn: TaskTurn, end: TurnEnd<Shapes> | undefined): Promise<End<Shapes> | undefined> {
    const known = turn.local?.version;
    if (known !== undefined && (await this.#write(turn, end, known))) return undefined;
    for (;;) {
      const record = await this.#read(turn);
      const fields = record && hostFieldsOf(record.task);
      const isOwnRun = fields?.log === turn.run.address;
      if (isOwnRun && fields.progress >= progressOf(turn, end) + (end ? 0 : 1)) return undefined;
      if (!record || isTerminal(record.task.status)) return overruling(turn, record);
      if (!isOwnRun || (await this.#write(turn, end, record.version))) return undefined;
    }
  }

  async check(turn: TaskTurn): Promise<End<Shapes> | undefined> {
    const record = await this.#read(turn);
    if (turn.end) return undefined;
    if (!record || isTerminal(record.task.status)) return overruling(turn, record);
    // The log holds the lease from now on, and a reader that knows no logs must not fail the task.
    const dropsLease = turn.run.pages > 0 && this.#store.shared && record.lease !== "none";
    if (dropsLease) await this.#write(turn, undefined, record.version);
    return undefined;
  }

  /** Gives a terminal status to a task that has no log. It tells whether nobody else wrote first. */
  async end({ task, version }: TaskRecord, status: TaskStatus, context: ServerCallContext): Promise<boolean> {
    const history = status.message ? [...task.history, status.message] : task.history;
    return (await this.#replace({ ...task, status, history }, context, version, undefined)) !== undefined;
  }

  #read(turn: TaskTurn): Promise<TaskRecord | undefined> {
    return this.#store.read(turn.start.request.data.id, contextOf(turn));
  }

  /** Compare-and-swap. A task that is too large for its item is stored as an outline. */
  async #write(turn: TaskTurn, end: TurnEnd<Shapes> | undefined, replaces: string | undefined): Promise<boolean> {
    const { run } = turn;
    const hasLog = run.pages > 0;
    const task = taskOf(turn, end);
    const startedAt = (run.turns[0] as TaskTurn).start.at;
    const fields: HostFields = {
      log: run.address,
      runId: run.runId,
      hasLog,
      startedAt,
      progress: progressOf(turn, end),
    };
    if (end?.type === "question") fields.canAdopt = run.entries.every(isInTask) && isInTask(end);
    const write = (written: Task, more: Partial<HostFields>) => {
      const question = end?.type === "question" ? written.status?.message?.messageId : undefined;
      const metadata = { ...written.metadata, [HOST_FIELDS_KEY]: JSON.stringify({ ...fields, question, ...more }) };
      return this.#replace(
        { ...written, metadata },
        contextOf(turn),
        replaces,
        end || hasLog ? undefined : this.#leaseSeconds,
      );
    };
    const version = await write(task, { memory: end && memoryOf(turn) }).catch((error) => {
      // An end that is not in a log has to go there first.
      if (!(error instanceof TaskTooLarge) || (end && !hasLog)) throw error;
      const status = {
        ...hostStatus(task, (task.status as TaskStatus).state, TOO_LARGE),
        timestamp: task.status?.timestamp,
      };
      const said = end && transcriptOf(task);
      const transcript = isShort(said) ? said : undefined;
      return write({ ...task, status, history: [], artifacts: [] }, { isOutline: true, canAdopt: false, transcript });
    });
    if (turn.local && version !== undefined) turn.local.version = version;
    return version !== undefined;
  }

  async #replace(
    task: Task,
    context: ServerCallContext,
    replaces: string | undefined,
    leaseSeconds: number | undefined,
  ): Promise<string | undefined> {
    try {
      return await this.#store.write(task, context, { replaces, writeId: randomUUID(), leaseSeconds });
    } catch (error) {
      if (error instanceof WriteConflict) return undefined;
      throw error;
    }
  }
}

/** The estimate comes first, because it makes no copy of a long text. */
function isShort(transcript: HistoryEntry[] = []): boolean {
  return weigh(transcript) <= TRANSCRIPT_LENGTH && JSON.stringify(transcript).length <= TRANSCRIPT_LENGTH;
}

function isInTask(entry: TaskTurn["entries"][number]): boolean {
  return entry.type !== "step" && (entry.type !== "question" || entry.body.kind === "returned");
}

/** The end of a turn whose task somebody else has ended or deleted. */
function overruling(turn: TaskTurn, record: TaskRecord | undefined): End<Shapes> {
  if (record && turn.local) turn.local.overruledBy = withoutHostFields(record.task);
  const message = record ? "Another process has ended the task." : "The task was deleted while it ran.";
  const isCanceled = record?.task.status?.state === TaskState.TASK_STATE_CANCELED;
  const failure = { code: "WORKER_LOST", message, status: 500, source: "platform" as const };
  const outcome = outcomeOf(record?.task.status) ?? "failed";
  const end = endOf(outcome, isCanceled || outcome === "completed" ? undefined : failure);
  return { ...end, isCutOff: true, lacksRecord: !record };
}

/** The context of the turn's request, or one that names the same owner. */
export function contextOf({ local, start }: TaskTurn): ServerCallContext {
  if (local) return local.context;
  const { caller, userName, tenant } = start.request.data.owner;
  const context = new ServerCallContext({ user: { userName, isAuthenticated: userName !== "" }, tenant });
  attachCaller(context, caller);
  return context;
}
