import { readdirSync } from "node:fs";
import { rename, rm, rmdir } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { StorageError } from "../../foundry/storage-error.js";
import { ifMissing, makeFolder, removeIfEmpty, writeDurably } from "./disk.js";
import { link, removeAbandoned, workName } from "./staging.js";

// The lock on FILE is held by whoever has the only folder in FILE.lock: its claim. Every change is a rename or link out
// of or into the claim, so a holder whose claim was taken away can change nothing. That makes it safe to break any
// lock, even that of a process that was only frozen. The lock guards a file that exists: anybody can add a missing one.

export const LOCK_SUFFIX = ".lock";
const GIVE_UP_MILLISECONDS = 30_000;

/** The changes that the holder of a lock can make, each at one stroke. */
export interface LockedFile {
  /** `false` when somebody else has added the file first. */
  add(text: string): Promise<boolean>;
  replace(text: string): Promise<void>;
  /** The file must exist. */
  remove(): Promise<void>;
}

/** Runs `work` while no other process or call can replace or remove the file. It runs again if its lock was broken. */
export async function withLock<T>(path: string, work: (file: LockedFile) => Promise<T>): Promise<T> {
  const lock = path + LOCK_SUFFIX;
  const deadline = performance.now() + GIVE_UP_MILLISECONDS;
  for (let attempt = 1; performance.now() < deadline; attempt++) {
    const name = workName();
    const claim = join(lock, name);
    try {
      makeFolder(lock);
      makeFolder(claim);
      if (readdirSync(lock).join() === name) return await work(lockedFile(path, claim));
    } catch (error) {
      // The claim was taken away, or its folder was removed as it was being made.
      ifMissing(error);
    } finally {
      await dropClaim(claim);
      await removeIfEmpty(lock);
    }
    await breakStaleClaims(lock);
    await sleep(Math.random() * Math.min(2 ** attempt, 50));
  }
  throw new StorageError("unavailable", `The lock ${lock} stayed taken.`, { transient: true });
}

function lockedFile(path: string, claim: string): LockedFile {
  const staged = join(claim, "item");
  return {
    async add(text) {
      await writeDurably(staged, text);
      const outcome = link(staged, path);
      // Where there are no links, nobody can add a file without the lock.
      if (outcome === "unsupported") await rename(staged, path);
      return outcome !== "taken";
    },
    async replace(text) {
      await writeDurably(staged, text);
      await rename(staged, path);
    },
    remove: () => rename(path, staged),
  };
}

/** Removes the claims of processes that have died or stalled, with what they had half written. */
export async function breakStaleClaims(lock: string): Promise<void> {
  await removeAbandoned(lock);
  await removeIfEmpty(lock);
}

/** Most claims are empty by now. One that cannot be removed goes stale, and is removed then. */
function dropClaim(claim: string): Promise<void> {
  return rmdir(claim).catch(() => rm(claim, { recursive: true, force: true }).catch(() => {}));
}
