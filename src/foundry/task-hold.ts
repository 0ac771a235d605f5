import { randomUUID } from "node:crypto";
import { StorageError } from "./storage-error.js";
import type { Resume, TaskRecord, TaskService } from "./task-service.js";

/** A third of the lease, so that one renewal can be lost. */
const RENEW_MILLISECONDS = 20_000;
const RETRY_MILLISECONDS = 3000;

/** One record in Foundry's task service, which keeps the sandbox awake. */
export interface Hold {
  /** Resolves once the record is stored, refused, or a short bound has passed. Never rejects. */
  readonly stored: Promise<void>;
  /** Deletes the record. Never rejects; shutdown waits for it. */
  release(): Promise<void>;
  /** Expires the lease and leaves the record in_progress, so that the platform restarts the sandbox. */
  handBack(): Promise<void>;
}

/** What a held record needs from the host's other records. */
export interface Holder {
  readonly service: TaskService;
  /** The ids of the records that this process holds. */
  readonly held: Set<string>;
  /** Runs calls to the service outside any request, and reports their failure. Never rejects. */
  attempt(calls: () => Promise<void>): Promise<void>;
  /** Waits a short while at most. Shutdown waits to the end. */
  waitBriefly(work: Promise<void>): Promise<void>;
  /** Asks for another look at the session's records, since one may have been left. */
  scanAgain(): void;
}

/** Creates a record, or takes one that was reclaimed, and renews its lease. It sends one write at a time. */
export class HeldRecord implements Hold {
  readonly stored: Promise<void>;
  readonly #holder: Holder;
  readonly #id: string;
  readonly #resume: Resume | undefined;
  /** `lost` is for good: the service refused the record, or it is no longer this process's. */
  #phase: "held" | "ending" | "lost" = "held";
  /** `undefined` until the service has confirmed it. */
  #record: TaskRecord | undefined;
  #writes = Promise.resolve();
  #ended: Promise<void> | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(holder: Holder, resume: Resume | undefined, reclaimed?: TaskRecord) {
    this.#holder = holder;
    this.#resume = resume;
    this.#record = reclaimed;
    // The service keeps a tombstone for each deleted id, so none is used twice.
    this.#id = reclaimed?.id ?? `agent-host-${randomUUID()}`;
    holder.held.add(this.#id);
    if (reclaimed) this.#renewIn(RENEW_MILLISECONDS);
    this.stored = reclaimed ? Promise.resolve() : holder.waitBriefly(this.#renew());
  }

  release(): Promise<void> {
    const { service } = this.#holder;
    return this.#end(async () => {
      if (this.#record) await this.#whileOurs((record) => service.delete(record));
      // A create that got no answer may have been applied all the same.
      else await service.delete({ id: this.#id });
    });
  }

  handBack(): Promise<void> {
    const { service } = this.#holder;
    return this.#end(async () => {
      this.#record ??= await service.create(this.#id, this.#resume);
      await this.#whileOurs((record) => service.lease(record, 0));
      // The platform restarts only a sandbox that has stopped. One that lives on must find the record itself.
      this.#holder.scanAgain();
    });
  }

  #renew(): Promise<void> {
    const { service } = this.#holder;
    return this.#write(async () => {
      let wait = RETRY_MILLISECONDS;
      try {
        if (!this.#record) this.#record = await service.create(this.#id, this.#resume);
        else this.#record = await this.#whileOurs((record) => service.lease(record));
        wait = RENEW_MILLISECONDS;
      } finally {
        this.#renewIn(wait);
      }
    });
  }

  #renewIn(milliseconds: number): void {
    if (this.#phase === "held") this.#timer = setTimeout(() => this.#renew(), milliseconds).unref();
  }

  #end(lastWrite: () => Promise<unknown>): Promise<void> {
    if (this.#ended) return this.#ended;
    if (this.#phase === "held") this.#phase = "ending";
    clearTimeout(this.#timer);
    const ending = this.#write(async () => {
      await lastWrite().catch((error) => {
        this.#holder.scanAgain();
        throw error;
      });
    });
    this.#ended = this.#holder.waitBriefly(ending.finally(() => this.#holder.held.delete(this.#id)));
    return this.#ended;
  }

  #write(calls: () => Promise<void>): Promise<void> {
    const unlessLost = async () => {
      if (this.#phase === "lost") return;
      await calls().catch((error) => {
        // A token that was refused once is replaced, so a stored record is worth another try.
        const mayPass = error.transient || (error.status === 401 && this.#record);
        if (!mayPass) this.#phase = "lost";
        throw error;
      });
    };
    this.#writes = this.#writes.then(() => this.#holder.attempt(unlessLost));
    return this.#writes;
  }

  /**
   * Compare-and-swap, since the lease does not fence an older process of the same session. A stale ETag comes from a
   * write of ours whose reply was lost, or from a takeover. Gives `undefined` if the record is gone or was taken.
   */
  async #whileOurs<T>(write: (record: TaskRecord) => Promise<T>): Promise<T | undefined> {
    try {
      return await write(this.#record as TaskRecord).catch(async (error) => {
        if (!hasCode(error, "precondition_failed", "conflict")) throw error;
        const current = await this.#holder.service.read(this.#id);
        if (current.isOurs) return write(current);
        this.#phase = "lost";
        return undefined;
      });
    } catch (error) {
      if (!hasCode(error, "not_found")) throw error;
      this.#phase = "lost";
      return undefined;
    }
  }
}

/** Whether a call to the service failed in one of these ways. */
export function hasCode(error: unknown, ...codes: StorageError["code"][]): boolean {
  return error instanceof StorageError && codes.includes(error.code);
}
