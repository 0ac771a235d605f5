import type { Clock } from "../services/clock.js";
import type { TaskRecord } from "../services/tasks/record.js";
import type { EmulatedTasks } from "../services/tasks/task-table.js";
import type { Session } from "./session.js";

const CHECK_MILLISECONDS = 100;
/** How long a restarted sandbox has to find its records, however short the idle time-out is. */
const RECLAIM_MILLISECONDS = 30_000;
const LONGEST_WAIT_SECONDS = 60;

/** The latest restart of a session. */
interface Restart {
  /** The lapsed record's. It stays the same while no process touches the record. */
  etag: string;
  startedAt: number;
  waitSeconds: number;
  /** On the services' clock. */
  notBefore: number;
}

/** What the platform does with an agent's task records: a lease keeps its sandbox awake, and a lapsed one restarts it. */
export class TaskWatch {
  readonly #tasks: EmulatedTasks;
  readonly #clock: Clock;
  readonly #restarts = new WeakMap<Session, Restart>();
  /** The sessions that have written a lease, and may still have a record in progress. */
  readonly #watched = new Set<Session>();
  readonly #timer = setInterval(() => this.#restartLapsed(), CHECK_MILLISECONDS).unref();

  constructor(tasks: EmulatedTasks, clock: Clock, sessionOf: (record: TaskRecord) => Session | undefined) {
    this.#tasks = tasks;
    this.#clock = clock;
    tasks.onLease((record) => {
      const session = sessionOf(record);
      if (session) this.#watched.add(session);
      session?.touch();
    });
  }

  /**
   * Whether the sandbox must not be stopped as idle. Foundry's idle time-outs are longer than a lease. The emulator's
   * can be shorter, so a lease write counts until its lease ends.
   */
  keepsAwake(session: Session): boolean {
    const restart = this.#restarts.get(session);
    const isReclaiming = restart && Date.now() - restart.startedAt < RECLAIM_MILLISECONDS;
    return this.#leased(session).some((record) => isReclaiming || !this.#hasLapsed(record));
  }

  close(): void {
    clearInterval(this.#timer);
  }

  #restartLapsed(): void {
    for (const session of this.#watched) {
      if (session.isLive || session.isHalted) continue;
      const records = this.#leased(session);
      if (records.length === 0) this.#watched.delete(session);
      const lapsed = records.find((record) => this.#hasLapsed(record));
      if (lapsed) this.#restart(session, lapsed);
    }
  }

  /** A program that never reclaims the record is restarted ever more rarely. */
  #restart(session: Session, { etag }: TaskRecord): void {
    const last = this.#restarts.get(session);
    const isRepeat = last?.etag === etag;
    if (isRepeat && this.#clock.seconds < last.notBefore) return;
    const waitSeconds = isRepeat ? Math.min(last.waitSeconds * 2, LONGEST_WAIT_SECONDS) : 2;
    this.#restarts.set(session, {
      etag,
      startedAt: Date.now(),
      waitSeconds,
      notBefore: this.#clock.seconds + waitSeconds,
    });
    void session.restart();
  }

  #leased(session: Session): TaskRecord[] {
    return this.#tasks.list(session.key).filter(({ lease }) => lease);
  }

  #hasLapsed({ lease }: TaskRecord): boolean {
    return lease !== null && lease.expires_at <= this.#clock.seconds;
  }
}
