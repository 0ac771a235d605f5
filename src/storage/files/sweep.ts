import { readdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { currentScope } from "../../host/context.js";
import { ignoring } from "../backend.js";
import { ifMissing, namesIn, PRIVATE_FILE, removeIfEmpty } from "./disk.js";
import { hasExpired, readHeader } from "./format.js";
import { breakStaleClaims, LOCK_SUFFIX, withLock } from "./lock.js";

const LONGEST_INTERVAL_SECONDS = 3600;

/** Removes a store's expired items and abandoned locks, in the background and at most once an interval. */
export class Sweeper {
  readonly #folder: string;
  /** Holds the time of the last sweep, so that a new process does not begin with one. */
  readonly #record: string;
  #dueAt = 0;
  #isSweeping = false;

  constructor(folder: string) {
    this.#folder = folder;
    this.#record = join(folder, "swept");
  }

  /** Notes that the store holds nothing to remove. */
  markClean(): Promise<void> {
    return writeFile(this.#record, String(Date.now()), PRIVATE_FILE);
  }

  sweepIfDue(ttlSeconds = 0): void {
    if (this.#isSweeping || Date.now() < this.#dueAt) return;
    const seconds = ttlSeconds > 0 ? Math.min(ttlSeconds, LONGEST_INTERVAL_SECONDS) : LONGEST_INTERVAL_SECONDS;
    this.#isSweeping = true;
    void this.#sweep(seconds * 1000)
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
      if (entry.isDirectory() && !path.endsWith(LOCK_SUFFIX)) await sweepPartition(path);
    }
  }
}

async function sweepPartition(folder: string): Promise<void> {
  for (const name of await namesIn(folder)) {
    const path = join(folder, name);
    if (name.endsWith(LOCK_SUFFIX)) await breakStaleClaims(path);
    // It is looked at twice, because it can be written again before the lock is ours.
    else if (await isExpired(path)) await withLock(path, async (file) => (await isExpired(path)) && file.remove());
  }
  await removeIfEmpty(folder);
}

async function isExpired(path: string): Promise<boolean> {
  const header = await readHeader(path).catch(ignoring("unreadable"));
  return header !== undefined && hasExpired(header);
}
