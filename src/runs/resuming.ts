// Who comes back for a durable run when no caller does. Hosted, Foundry's task service restarts the sandbox that holds
// the run's record. On files and PostgreSQL, every host looks through a shared list.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { StorageError } from "../foundry/storage-error.js";
import { type Hold, type TaskRecords, taskRecordsOf } from "../foundry/task-records.js";
import { currentScope, Scope } from "../host/context.js";
import type { HostServices } from "../host/protocol.js";
import { StateStore } from "../storage/state-store.js";
import type { Driver } from "./driver.js";
import type { Shapes } from "./entries.js";
import { digestOf, type LogName } from "./log.js";

/** All that it takes to read a run as its owner. It holds no content. */
type Ticket = { address?: string | undefined; userId?: string | undefined; callId?: string | undefined };

/**
 * Takes the run over if its lease has lapsed. It is `settled` once it has ended or runs here, `elsewhere` while another
 * process holds it, and `waiting` if it is missing or paused. A record is written before the page that starts its turn,
 * and that page can arrive after its writer's death, so a waiting run's record is kept for a lease.
 */
type Resume = (address: string) => Promise<"settled" | "elsewhere" | "waiting">;

const WAIT_MILLISECONDS = 1000;

export class Resumer {
  readonly #host: HostServices;
  readonly #name: string;
  readonly #leaseMilliseconds: number;
  readonly #resume: Resume;
  readonly #records: TaskRecords | undefined;
  readonly #hasList: boolean;
  /** The keys of this host's own entries in the list. */
  readonly #held = new Set<string>();
  #store: StateStore<Ticket> | undefined;

  constructor(host: HostServices, { agent, protocol, leaseSeconds }: Driver<Shapes>, resume: Resume) {
    this.#host = host;
    this.#name = digestOf([agent, protocol]);
    this.#leaseMilliseconds = leaseSeconds * 1000;
    this.#resume = resume;
    this.#records = taskRecordsOf(host);
    this.#hasList = !host.config.hosted || host.config.storageUrl !== undefined;
  }

  /** Begins to look for the durable runs that other processes have left. */
  start(): void {
    this.#records?.recover(this.#name, (ticket, hold) => void this.#watch(ticket, hold));
    if (this.#hasList) void this.#asNobody(() => this.#scanForEver());
  }

  /** For work that outlives its request, but cannot be resumed. */
  keepAwake(): Hold | undefined {
    return this.#records?.hold();
  }

  /** For a durable run of the current caller. */
  hold({ address }: LogName): Hold | undefined {
    const { userId, callId } = currentScope().ids;
    const record = this.#records?.hold({ name: this.#name, ids: { address, userId, callId } });
    if (!this.#hasList) return record;
    const key = randomUUID();
    this.#held.add(key);
    // A call id is a secret, and these stores need it only for a caller who has no user id.
    const listed = this.#shared.create(key, { address, ...(userId ? { userId } : { callId }) }, { tags: this.#tags });
    const unlist = async () => {
      // A scan removes an entry that is left over.
      await listed.then(() => this.#shared.delete(key)).catch(() => {});
      this.#held.delete(key);
    };
    return {
      stored: Promise.all([listed, record?.stored]).then(() => {}),
      release: async () => void (await Promise.all([this.#host.runs.waitFor(unlist()), record?.release()])),
      handBack: async () => {
        this.#held.delete(key);
        await record?.handBack();
      },
    };
  }

  /** A worker whose call id has expired cannot write to the log that it did not crash, so it says so here. */
  async noteExpiredCall({ runId }: LogName, pages: number): Promise<void> {
    this.#host.log.warn("Storage no longer takes a durable run's call id. It goes on at its owner's next request.");
    await this.#asNobody(() => this.#shared.put(digestOf([runId, pages]), {})).catch(() => {});
  }

  async hasExpiredCall({ runId }: LogName, pages: number): Promise<boolean> {
    if (this.#hasList) return false;
    return (await this.#asNobody(() => this.#shared.get(digestOf([runId, pages]))).catch(() => {})) !== undefined;
  }

  get #shared(): StateStore<Ticket> {
    this.#store ??= new StateStore("agent-host/durable-runs", { userIsolation: false });
    return this.#store;
  }

  get #tags(): Record<string, string> {
    return { agent: this.#name };
  }

  #asNobody<Result>(work: () => Promise<Result>): Promise<Result> {
    return new Scope(this.#host).run(work);
  }

  #resumeAsOwner({ address = "", userId, callId }: Ticket): ReturnType<Resume> {
    return new Scope(this.#host, { userId, callId }).run(() => this.#resume(address));
  }

  /** A sandbox can restart before the lease of its last process has lapsed, so the record is kept until then. */
  async #watch(ticket: Ticket, hold: Hold): Promise<void> {
    const keptUntil = performance.now() + this.#leaseMilliseconds;
    while (!this.#host.stopping.aborted) {
      try {
        const isOld = performance.now() > keptUntil;
        const state = await this.#resumeAsOwner(ticket);
        if (state === "settled" || (state === "waiting" && isOld)) return hold.release();
      } catch (error) {
        this.#host.log.warn({ err: error }, "A durable run could not be resumed.");
        if (!(error instanceof StorageError && error.transient)) return hold.release();
      }
      await sleep(WAIT_MILLISECONDS, undefined, { ref: false });
    }
    await hold.handBack();
  }

  async #scanForEver(): Promise<void> {
    while (!this.#host.stopping.aborted) {
      const next = sleep(this.#leaseMilliseconds / 2, undefined, { ref: false });
      await this.#host.runs.waitFor(this.#scan()).catch((error) => {
        this.#host.log.warn({ err: error }, "The durable runs could not be looked through.");
      });
      await next;
    }
  }

  async #scan(): Promise<void> {
    const others = (await this.#shared.listAll({ tags: this.#tags })).filter(({ key }) => !this.#held.has(key));
    const visits = others.map(async ({ key, createdAt, observedAt }) => {
      const ticket = await this.#shared.get(key);
      const isOld = Number(observedAt) - Number(createdAt) > this.#leaseMilliseconds;
      if (ticket && (await this.#resumeAsOwner(ticket.value)) !== "elsewhere" && isOld) await this.#shared.delete(key);
    });
    for (const visit of await Promise.allSettled(visits)) if (visit.status === "rejected") throw visit.reason;
  }
}
