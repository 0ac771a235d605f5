import { randomUUID } from "node:crypto";
import { linkSync, unlinkSync } from "node:fs";
import { rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { codeOf, makeFolder, namesIn, unlessMissing, writeDurably } from "./disk.js";

/** The folder, inside a store's, where a new item is written before it gets its name. */
export const STAGING_FOLDER = "staging";
const STALE_MILLISECONDS = 5000;
/** How file systems without hard links, such as FAT and SMB, refuse one. */
const NO_LINKS = ["EPERM", "ENOTSUP", "ENOSYS", "EISDIR", "EXDEV"];

/** A name for work in progress, which tells whose it is and how old. */
export function workName(): string {
  return `${process.pid}-${Date.now()}-${randomUUID()}`;
}

/** Whether the process that made a `workName` has died or stalled. */
function isAbandoned(name: string): boolean {
  const [pid, madeAt] = name.split("-").map(Number);
  return !(Math.abs(Date.now() - Number(madeAt)) < STALE_MILLISECONDS && isAlive(Number(pid)));
}

/** Gives a file a second name. Unlike a rename, that cannot replace another file. */
export function link(staged: string, path: string): "linked" | "taken" | "unsupported" {
  try {
    linkSync(staged, path);
    return "linked";
  } catch (error) {
    if (codeOf(error) === "EEXIST") return "taken";
    if (NO_LINKS.includes(codeOf(error))) return "unsupported";
    throw error;
  }
}

/** Adds a file at one stroke, with no lock. `false` means that nothing has changed, and that it takes the lock. */
export async function addFile(path: string, text: string, staging: string): Promise<boolean> {
  const staged = join(staging, workName());
  try {
    await writeDurably(staged, text).catch((error) => {
      if (codeOf(error) !== "ENOENT") throw error;
      makeFolder(staging);
      return writeDurably(staged, text);
    });
    const outcome = unlessMissing(() => link(staged, path));
    if (outcome) return outcome === "linked";
    makeFolder(dirname(path));
    // A sweep can remove the empty folder again, or the staged file of a process that stalled.
    return unlessMissing(() => link(staged, path)) === "linked";
  } finally {
    unlessMissing(() => unlinkSync(staged));
  }
}

/** Removes what processes that have died or stalled left in a folder. */
export async function removeAbandoned(folder: string): Promise<void> {
  for (const name of await namesIn(folder)) {
    // What cannot be removed now is removed the next time.
    if (isAbandoned(name)) await rm(join(folder, name), { recursive: true, force: true }).catch(() => {});
  }
}

function isAlive(pid: number): boolean {
  try {
    // Signal 0 only asks.
    return process.kill(pid, 0);
  } catch (error) {
    return codeOf(error) === "EPERM";
  }
}
