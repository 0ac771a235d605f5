// The lock on a file is held by whoever has the only claim on it in the store's `locks` folder. A writer's claim is the
// new file itself, which it renames into place. A remover's claim is a folder, into which it renames the file. So a
// holder whose claim was taken away can change nothing, which makes it safe to break any lock, even that of a process
// that was only frozen.
import { randomUUID } from "node:crypto";
import { closeSync, fsync, mkdirSync, openSync, readdirSync, renameSync, writeFileSync } from "node:fs";
import { rename, rm } from "node:fs/promises";
import { basename, dirname, join, sep } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { StorageError } from "../../foundry/storage-error.js";
import { turnEnded } from "../../host/time.js";
import { hashedName } from "../partition.js";
import { codeOf, ifMissing, makeFolder, namesIn, PRIVATE_FILE, PRIVATE_FOLDER, statOf } from "./disk.js";

export const LOCKS_FOLDER = "locks";
export const LOCK_SUFFIX = ".lock";
const STALE_MILLISECONDS = 5000;
const GIVE_UP_MILLISECONDS = 30_000;
/** Thousands of claims at once would use up the process's descriptors, and make each look at the others slow. */
const CLAIMS_AT_ONCE = 64;

const flush = promisify(fsync);

/** Changes the files of one store, each at one stroke and while no other process or call can. */
export class Locks {
  readonly #store: string;
  readonly #folder: string;

  constructor(storeFolder: string) {
    this.#store = storeFolder;
    this.#folder = join(storeFolder, LOCKS_FOLDER);
  }

  /** Writes and flushes what `prepare` returns, if anything. It runs under the lock, and again if that was broken. */
  write(path: string, prepare: () => string | undefined): Promise<void> {
    return this.#contend(path, async (claim) => {
      const file = withFolder(claim, () => openSync(claim, "wx", PRIVATE_FILE.mode));
      try {
        if (!isOnly(claim)) return "lost";
        const text = prepare();
        if (text === undefined) return "done";
        writeFileSync(file, text);
        // Files that are flushed together share some of the disk's work, and their calls go on together.
        await turnEnded();
        await flush(file);
        await turnEnded();
      } finally {
        closeSync(file);
      }
      if (statOf(path)) await rename(claim, path);
      else withFolder(path, () => renameSync(claim, path));
      return "released";
    });
  }

  /** Removes the file if it exists and `isDue` says so. That runs as `prepare` does for a write. */
  remove(path: string, isDue: () => boolean): Promise<void> {
    return this.#contend(path, async (claim) => {
      withFolder(claim, () => mkdirSync(claim, PRIVATE_FOLDER));
      if (!isOnly(claim)) return "lost";
      if (isDue() && statOf(path)) renameSync(path, join(claim, "item"));
      return "done";
    });
  }

  /** Removes the claims of processes that have died or stalled, with what they had half written. */
  async breakStale(): Promise<void> {
    for (const group of "0123456789abcdef") await breakStaleIn(join(this.#folder, group));
  }

  async #contend(path: string, attempt: (claim: string) => Promise<Outcome>): Promise<void> {
    const lock = hashedName(path.slice(this.#store.length)).slice(0, 32);
    // Sixteen groups keep the list of claims short.
    const group = this.#folder + sep + lock[0];
    let deadline: number | undefined;
    for (let count = 1; (await withClaim(group + sep + lock, attempt)) === "lost"; count++) {
      deadline ??= performance.now() + GIVE_UP_MILLISECONDS;
      if (performance.now() > deadline) {
        throw new StorageError("unavailable", `The lock on ${path} stayed taken.`, { transient: true });
      }
      await breakStaleIn(group);
      await sleep(Math.random() * Math.min(2 ** count, 50));
    }
  }
}

/** How an attempt ended. `released` is `done` with the claim gone. */
type Outcome = "released" | "done" | "lost";

let claims = 0;
const waiting = new Set<() => void>();

/** Names a claim for `attempt` to make, `LOCK-PID-TIME-RANDOM.lock`, and removes it afterwards. */
async function withClaim(lock: string, attempt: (claim: string) => Promise<Outcome>): Promise<Outcome> {
  if (claims < CLAIMS_AT_ONCE) claims++;
  else await new Promise<void>((resolve) => waiting.add(resolve));
  const claim = `${lock}-${process.pid}-${Date.now()}-${randomUUID().slice(-12)}${LOCK_SUFFIX}`;
  let outcome: Outcome = "lost";
  try {
    outcome = await attempt(claim);
  } catch (error) {
    // The claim was taken away, or a sweep removed an empty folder.
    ifMissing(error);
  } finally {
    if (outcome !== "released") await drop(claim);
    const [next] = waiting;
    if (next && waiting.delete(next)) next();
    else claims--;
  }
  return outcome;
}

function isOnly(claim: string): boolean {
  const name = basename(claim);
  const lock = name.slice(0, name.indexOf("-"));
  return (
    readdirSync(dirname(claim))
      .filter((other) => other.startsWith(lock))
      .join() === name
  );
}

/** Runs `make`, which makes `path`, and makes its folder first if that is missing. */
function withFolder<T>(path: string, make: () => T): T {
  try {
    return make();
  } catch (error) {
    ifMissing(error);
    makeFolder(dirname(path));
    return make();
  }
}

async function breakStaleIn(group: string): Promise<void> {
  for (const name of await namesIn(group)) {
    const [, pid, madeAt] = name.split("-").map(Number);
    const isRecent = Math.abs(Date.now() - Number(madeAt)) < STALE_MILLISECONDS;
    if (!isRecent || !isAlive(Number(pid))) await drop(join(group, name));
  }
}

/** A claim that cannot be removed now goes stale, and is removed then. */
function drop(claim: string): Promise<void> {
  return rm(claim, { recursive: true, force: true }).catch(() => {});
}

function isAlive(pid: number): boolean {
  try {
    // Signal 0 only asks.
    return process.kill(pid, 0);
  } catch (error) {
    return codeOf(error) === "EPERM";
  }
}
