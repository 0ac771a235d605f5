import { Scope } from "../host/context.js";
import type { HostServices } from "../host/protocol.js";
import { finishesWithin } from "../host/time.js";
import { isPrivateChannel } from "./endpoint.js";
import type { StorageError } from "./storage-error.js";
import { HeldRecord, type Hold, type Holder, hasCode } from "./task-hold.js";
import { type Resume, type TaskRecord, TaskService, TRIAL_SESSION_PREFIX } from "./task-service.js";

export type { Hold } from "./task-hold.js";

/** The longest that work waits for the service. */
const WAIT_MILLISECONDS = 2000;
/** Before the first scan of a host that resumes nothing, and before the first retry of a failed scan. */
const SOON_MILLISECONDS = 2000;
const SCAN_MILLISECONDS = 300_000;
/** After an outage, runs wait no longer than this to be resumed. A service that refuses is asked more rarely. */
const LONGEST_RETRY_MILLISECONDS = 16_000;
/** The last process's write can arrive after this one's first scan, so the second comes early. */
const SECOND_SCAN_MILLISECONDS = 10_000;
const TRIAL_MILLISECONDS = 300_000;

/** This session's records in Foundry's task service. A record keeps the sandbox awake, and has it restarted after a crash. */
export interface TaskRecords {
  /** Creates a record and renews its lease until released. Only a durable run gives `resume`: ids, never content. */
  hold(resume?: { name: string; ids: Record<string, string | undefined> }): Hold;
  /**
   * From now on reclaims this session's records that an earlier process left: at once, soon after a failure, then every
   * few minutes. One with that `name` goes to `resume`, which owns the hold from then on. The rest are deleted.
   */
  recover(name: string, resume: (ids: Record<string, string | undefined>, hold: Hold) => void): void;
}

const recordsByHost = new WeakMap<HostServices, TaskRecords>();

/**
 * The host's records, or `undefined` outside a Foundry session and with `keepAwake: false`. Call it when a protocol is
 * mounted: the first call also plans the removal of records that an earlier process left.
 */
export function taskRecordsOf(host: HostServices): TaskRecords | undefined {
  const { hosted, projectEndpoint, agentName, sessionId } = host.config;
  if (!host.keepAwake || !hosted || !projectEndpoint || !agentName || !sessionId) return undefined;
  if (!recordsByHost.has(host) && isPrivateChannel(new URL(projectEndpoint))) {
    recordsByHost.set(host, new SessionRecords(host, new TaskService(projectEndpoint, agentName, sessionId)));
  }
  return recordsByHost.get(host);
}

class SessionRecords implements TaskRecords, Holder {
  readonly service: TaskService;
  readonly held = new Set<string>();
  readonly #host: HostServices;
  readonly #scope: Scope;
  readonly #resumers = new Map<string, (ids: Resume["ids"], hold: Hold) => void>();
  readonly #createdAt = performance.now();
  #timer: NodeJS.Timeout | undefined;
  #scanAt = Number.POSITIVE_INFINITY;
  #scans = Promise.resolve();
  #retryMilliseconds = SOON_MILLISECONDS;
  #isSlow = false;
  #hasWarned = false;

  constructor(host: HostServices, service: TaskService) {
    this.#host = host;
    this.#scope = new Scope(host);
    this.service = service;
    this.#scanIn(SOON_MILLISECONDS);
    if (host.config.sessionId?.startsWith(TRIAL_SESSION_PREFIX)) this.#holdForTrial();
  }

  hold(resume?: Resume): Hold {
    return new HeldRecord(this, resume);
  }

  recover(name: string, resume: (ids: Resume["ids"], hold: Hold) => void): void {
    this.#resumers.set(name, resume);
    this.#scanIn(0);
  }

  scanAgain(): void {
    this.#scanIn(this.#retryMilliseconds);
  }

  attempt(calls: () => Promise<void>): Promise<void> {
    return this.#scope.run(calls).catch((error: StorageError) => {
      const code = Object(error.body).error?.code ?? error.code;
      this.#warnOnce(error.status ? `answered ${error.status}` : "did not answer", { status: error.status, code });
    });
  }

  /** Once the service has been slow, nobody waits for it until it has been quick again. */
  async waitBriefly(work: Promise<void>): Promise<void> {
    const waiting = finishesWithin(this.#host.runs.waitFor(work), WAIT_MILLISECONDS).then((inTime) => {
      this.#isSlow = !inTime;
      if (!inTime) this.#warnOnce("is slow", {});
    });
    if (!this.#isSlow) await waiting;
  }

  #holdForTrial(): void {
    const hold = this.hold();
    setTimeout(() => hold.release(), TRIAL_MILLISECONDS).unref();
    this.#host.stopping.addEventListener("abort", () => hold.release());
  }

  #warnOnce(problem: string, fields: object): void {
    if (this.#hasWarned) return;
    this.#hasWarned = true;
    this.#host.log.warn(
      fields,
      `Foundry's task service ${problem}. Work goes on without it, but the sandbox may be stopped while work runs in the background, and may not be restarted after a crash. The host option keepAwake: false turns these calls off.`,
    );
  }

  /** It never puts off a scan that is planned, or a steady flow of requests would keep it from happening. */
  #scanIn(milliseconds: number): void {
    const at = performance.now() + milliseconds;
    if (at >= this.#scanAt) return;
    this.#scanAt = at;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => {
      this.#scanAt = Number.POSITIVE_INFINITY;
      this.#scans = this.#scans.then(() => this.attempt(() => this.#scan()));
    }, milliseconds).unref();
  }

  async #scan(): Promise<void> {
    if (this.#host.stopping.aborted) return;
    // Mere tidying waits for an idle moment: the first token takes CPU time that a caller would notice.
    if (this.#resumers.size === 0 && this.#host.runs.size > 0) return this.#scanIn(SOON_MILLISECONDS);
    const isNew = performance.now() - this.#createdAt < SECOND_SCAN_MILLISECONDS;
    if (this.#resumers.size > 0) this.#scanIn(isNew ? SECOND_SCAN_MILLISECONDS : SCAN_MILLISECONDS);
    try {
      // One that is released while the list is on its way is not a leftover.
      const heldBefore = new Set(this.held);
      const records = await this.service.list();
      const left = records.filter(({ id }) => !heldBefore.has(id) && !this.held.has(id));
      const outcomes = await Promise.allSettled(left.map((record) => this.#reclaim(record)));
      const failure = outcomes.find((outcome) => outcome.status === "rejected" && !isLostRace(outcome.reason));
      if (failure?.status === "rejected") throw failure.reason;
      this.#retryMilliseconds = SOON_MILLISECONDS;
    } catch (error) {
      this.scanAgain();
      const longest = (error as StorageError).transient ? LONGEST_RETRY_MILLISECONDS : SCAN_MILLISECONDS;
      this.#retryMilliseconds = Math.min(this.#retryMilliseconds * 2, longest);
      throw error;
    }
  }

  /** A session has one process at a time, so a record that this one does not hold is taken without waiting for its lease. */
  async #reclaim(record: TaskRecord): Promise<void> {
    const { resume } = record;
    const resumer = resume && this.#resumers.get(resume.name);
    if (!resume || !resumer) {
      // While the host starts, the agent of that name may be yet to call `recover`.
      const isStarting = performance.now() - this.#createdAt < SOON_MILLISECONDS;
      return resume && isStarting ? this.scanAgain() : this.service.delete(record);
    }
    const hold = new HeldRecord(this, resume, await this.service.lease(record));
    if (this.#host.stopping.aborted) return hold.handBack();
    try {
      resumer(resume.ids, hold);
    } catch (error) {
      this.#host.log.error({ err: error }, "A run that an earlier process left could not be resumed.");
      await hold.release();
    }
  }
}

/** A record that has changed or gone since it was listed is another process's, unless our own first attempt changed it. */
function isLostRace(error: StorageError): boolean {
  return hasCode(error, "not_found") || (hasCode(error, "precondition_failed") && !error.retried);
}
