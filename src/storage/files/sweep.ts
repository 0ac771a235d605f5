import { readdir, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { currentScope } from "../../host/context.js";
import { sweepMilliseconds } from "../limits.js";
import { ifMissing, namesIn, PRIVATE_FILE, removeIfEmpty } from "./disk.js";
import { hasExpired, ITEM_SUFFIX, readHeaderIfWhole } from "./format.js";
import { CHANGE_LOG } from "./header-cache.js";
import { LOCK_SUFFIX, LOCKS_FOLDER, type Locks } from "./lock.js";

/** Removes a store's expired items and abandoned locks, in the background and at most once an interval. */
export class Sweeper {
  readonly #folder: string;
  readonly #locks: Locks;
  /** Holds the time of the last sweep, so that a new process does not begin with one. */
  readonly #record: string;
  #dueAt = 0;
  #isSweeping = false;

  constructor(folder: string, locks: Locks) {
    this.#locks = locks;
    this.#folder = folder;
    this.#record = join(folder, "swept");
  }

  /** Notes that the store holds nothing to remove. */
  markClean(): Promise<void> {
    return writeFile(this.#record, String(Date.now()), PRIVATE_FILE);
  }

  sweepIfDue(ttlSeconds: number | undefined): void {
    if (this.#isSweeping || Date.now() < this.#dueAt) return;
    this.#isSweeping = true;
    void this.#sweep(sweepMilliseconds(ttlSeconds))
      .catch((err) => currentScope().log.warn({ err }, "Expired local state could not be removed."))
      .finally(() => {
        this.#isSweeping = false;
      });
  }

  async #sweep(interval: number): Promise<void> {
    this.#dueAt = Date.now() + interval;
    const last = Number(await readFile(this.#record, "utf8").catch(ifMissing));
    if (Math.abs(Date.now() - last) < interval) {
      this.#dueAt = last + interval;
      return;
    }
    await this.markClean();
    for (const entry of await readdir(this.#folder, { withFileTypes: true })) {
      const path = join(this.#folder, entry.name);
      if (entry.name === LOCKS_FOLDER) await this.#locks.breakStale();
      else if (entry.isDirectory()) await sweepPartition(path, this.#locks);
    }
  }
}

async function sweepPartition(folder: string, locks: Locks): Promise<void> {
  for (const name of await namesIn(folder)) {
    const path = join(folder, name);
    // The change log would grow without end. Release 0.1 kept its locks here.
    if (name === CHANGE_LOG || name.endsWith(LOCK_SUFFIX)) await rm(path, { recursive: true, force: true });
    // It is looked at twice, because it can be written again before the lock is ours.
    else if (name.endsWith(ITEM_SUFFIX) && isExpired(path)) await locks.remove(path, () => isExpired(path));
    else await nextTurn();
  }
  await removeIfEmpty(folder);
}

function isExpired(path: string): boolean {
  const header = readHeaderIfWhole(path);
  return header !== undefined && hasExpired(header);
}
