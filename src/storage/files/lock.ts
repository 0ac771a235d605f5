import { randomUUID } from "node:crypto";
import { rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { KeyedQueue } from "../../foundry/keyed-queue.js";
import { StorageError } from "../../foundry/storage-error.js";
import { ifMissing, makeFolder, namesIn, PRIVATE_FILE, removeIfEmpty, withOpenFile } from "./disk.js";

// The lock on FILE is held by whoever has the only folder in FILE.lock: its claim. Every change is a rename out of or
// into the claim, so a holder whose claim was taken away can change nothing. That makes it safe to break any lock,
// even that of a process that was only frozen.

export const LOCK_SUFFIX = ".lock";
const STALE_MILLISECONDS = 5000;
const GIVE_UP_MILLISECONDS = 30_000;

/** The changes that the holder of a lock can make, each at one stroke. */
export interface LockedFile {
  replace(text: string): Promise<void>;
  /** The file must exist. */
  remove(): Promise<void>;
}

const queue = new KeyedQueue();

/** Runs `work` while no other process or call can change the file. It runs again if its lock was broken. */
export function withLock<T>(path: string, work: (file: LockedFile) => Promise<T>): Promise<T> {
  return queue.run(path, () => contend(path, work));
}

async function contend<T>(path: string, work: (file: LockedFile) => Promise<T>): Promise<T> {
  const lock = path + LOCK_SUFFIX;
  const deadline = performance.now() + GIVE_UP_MILLISECONDS;
  for (let attempt = 1; performance.now() < deadline; attempt++) {
    const name = `${process.pid}-${Date.now()}-${randomUUID()}`;
    const claim = join(lock, name);
    try {
      await makeFolder(claim);
      if ((await namesIn(lock)).join() === name) return await work(lockedFile(path, claim));
    } catch (error) {
      // The claim was taken away, or its folder was removed as it was being made.
      ifMissing(error);
    } finally {
      await dropClaim(lock, name);
    }
    await breakStaleClaims(lock);
    await sleep(Math.random() * Math.min(2 ** attempt, 50));
  }
  throw new StorageError("unavailable", `The lock ${lock} stayed taken.`, { transient: true });
}

function lockedFile(path: string, claim: string): LockedFile {
  const staged = join(claim, "item");
  return {
    async replace(text) {
      await withOpenFile(() => writeFile(staged, text, { ...PRIVATE_FILE, flush: true }));
      await rename(staged, path);
    },
    remove: () => rename(path, staged),
  };
}

/** Removes the claims of processes that have died or stalled, with what they had half written. */
export async function breakStaleClaims(lock: string): Promise<void> {
  for (const name of await namesIn(lock)) {
    const [pid, madeAt] = name.split("-").map(Number);
    const isRecent = Math.abs(Date.now() - Number(madeAt)) < STALE_MILLISECONDS;
    if (!isRecent || !isAlive(Number(pid))) await dropClaim(lock, name);
  }
  await removeIfEmpty(lock);
}

/** A claim that cannot be removed now goes stale, and is removed then. */
async function dropClaim(lock: string, name: string): Promise<void> {
  await rm(join(lock, name), { recursive: true, force: true }).catch(() => {});
  await removeIfEmpty(lock);
}

function isAlive(pid: number): boolean {
  try {
    // Signal 0 only asks.
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "EPERM";
  }
}
