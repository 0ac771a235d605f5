import { randomUUID } from "node:crypto";
import type { Clock } from "../clock.js";
import { Faults } from "../faults.js";
import { RequestLog } from "../request-log.js";
import { checkRecord } from "./limits.js";
import { newLease, patched } from "./patch.js";
import { demand, type LeaseRequest, type TaskRecord, TaskRefusal } from "./record.js";

/** Names one session of one agent. */
export type SessionKey = Pick<TaskRecord, "agent_name" | "session_id">;

/** The emulated task service, as tests see it. */
export interface EmulatedTasks {
  /** Copies of the records that exist now, oldest first: all of them, or one session's. */
  list(session?: SessionKey): TaskRecord[];
  /** While this is `true`, every call gets 403. */
  refused: boolean;
  /** The task service's own. Those of storage neither hit nor count its requests. */
  readonly faults: Faults;
  readonly requests: RequestLog;
  /** Says that the session has a new sandbox. Its processes so far get `binding_mismatch` for their lease writes. */
  replaceSandbox(session: SessionKey): void;
  /** Deletes the session's records, as the deletion of a session does. */
  deleteSession(session: SessionKey): void;
  /** Calls the listener after each write of a lease. */
  onLease(listener: (record: TaskRecord) => void): void;
}

/** The task service's records, in memory. */
export class TaskTable implements EmulatedTasks {
  refused = false;
  readonly faults: Faults = new Faults();
  readonly requests: RequestLog = new RequestLog();
  readonly #clock: Clock;
  readonly #records = new Map<string, TaskRecord>();
  /** The order of creation of every id so far. One that has no record is a tombstone. */
  readonly #positions = new Map<string, number>();
  /** For each session, the instance ids that have written a lease, and whether their sandbox has been replaced. */
  readonly #instances = new Map<string, Map<string, boolean>>();
  readonly #listeners: ((record: TaskRecord) => void)[] = [];

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  list(session?: SessionKey): TaskRecord[] {
    return structuredClone(this.records().filter((record) => !session || keyOf(record) === keyOf(session)));
  }

  /** The records themselves, oldest first. */
  records(): TaskRecord[] {
    return [...this.#records.values()];
  }

  /** Where an id stands in the order of creation, also after its deletion. */
  positionOf(id: string): number {
    return this.#positions.get(id) as number;
  }

  replaceSandbox(session: SessionKey): void {
    const instances = this.#instances.get(keyOf(session));
    for (const instance of instances?.keys() ?? []) instances?.set(instance, true);
  }

  deleteSession(session: SessionKey): void {
    for (const { id } of this.list(session)) this.#records.delete(id);
    this.#instances.delete(keyOf(session));
  }

  onLease(listener: (record: TaskRecord) => void): void {
    this.#listeners.push(listener);
  }

  create(body: Record<string, unknown>, lease: LeaseRequest | undefined): TaskRecord {
    const { agent_name, session_id, title, description, source, attachments } = body;
    const now = this.#clock.seconds;
    const status = body.status ?? "pending";
    demand(status === "pending" || status === "in_progress", "A new task is pending or in_progress.");
    demand(
      status === "pending" ? !lease : lease?.seconds,
      "A new task has a lease if, and only if, it is in_progress.",
    );
    const record = {
      ...{ object: "task", id: body.id ?? `task-${randomUUID()}`, agent_name, session_id, status, title, description },
      ...{ lease: lease ? newLease(lease, now) : null, payload: body.payload ?? {}, tags: body.tags ?? {}, source },
      ...{
        attachments,
        etag: "",
        created_at: now,
        updated_at: now,
        started_at: lease ? now : null,
        completed_at: null,
      },
    } as TaskRecord;
    checkRecord(record);
    this.#checkBinding(record, lease);
    if (this.#positions.has(record.id)) throw new TaskRefusal("task_already_exists", "The id is taken, or was.");
    this.#positions.set(record.id, this.#positions.size);
    return this.#store(record, lease);
  }

  /** With an ETag, only if the record still has it. */
  get(id: string, etag?: string): TaskRecord {
    const record = this.#records.get(id);
    if (!record) throw new TaskRefusal("task_not_found", "There is no such task.");
    if (etag !== undefined && etag !== record.etag) throw new TaskRefusal("etag_mismatch", "The task has changed.");
    return record;
  }

  patch(id: string, body: Record<string, unknown>, lease: LeaseRequest | undefined, etag?: string): TaskRecord {
    this.#checkBinding(this.get(id), lease);
    const before = this.get(id, etag);
    const after = patched(before, body, lease, this.#clock.seconds);
    if (after === before) return before;
    checkRecord(after);
    return this.#store(after, lease);
  }

  delete(id: string, force: boolean, etag?: string): void {
    demand(this.get(id, etag).status === "completed" || force, "Deleting an unfinished task needs force=true.");
    this.#records.delete(id);
  }

  #checkBinding(session: SessionKey, lease: LeaseRequest | undefined): void {
    if (lease && this.#instances.get(keyOf(session))?.get(lease.instance)) {
      throw new TaskRefusal("binding_mismatch", "This sandbox has been replaced.");
    }
  }

  #store(changed: TaskRecord, lease: LeaseRequest | undefined): TaskRecord {
    const record = { ...changed, etag: `"${randomUUID()}"`, updated_at: this.#clock.seconds };
    this.#records.set(record.id, record);
    if (lease) {
      const instances = this.#instances.get(keyOf(record)) ?? new Map();
      this.#instances.set(keyOf(record), instances.set(lease.instance, false));
      for (const listener of this.#listeners) listener(record);
    }
    return record;
  }
}

function keyOf({ agent_name, session_id }: SessionKey): string {
  return JSON.stringify([agent_name, session_id]);
}
