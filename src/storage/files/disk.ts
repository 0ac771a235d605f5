// A trip through Node's thread pool costs several times as much as a call that the kernel answers from memory. So this
// back end makes such calls synchronously, and leaves to the pool those that wait for the disk: a flush, and a rename
// or removal that frees blocks.
import { mkdirSync, readFileSync, statSync } from "node:fs";
import { readdir, rmdir } from "node:fs/promises";
import { dirname } from "node:path";
import { StorageError } from "../../foundry/storage-error.js";
import { turnEnded } from "../../host/time.js";
import { recordStorageCall } from "../../telemetry/ambient.js";

export const PRIVATE_FILE = { mode: 0o600 } as const;
export const PRIVATE_FOLDER = { mode: 0o700 } as const;

export function codeOf(error: unknown): string {
  return (error as NodeJS.ErrnoException).code ?? "unknown error";
}

/** For `catch`: turns "no such file" into `undefined`. */
export function ifMissing(error: unknown): undefined {
  if (codeOf(error) !== "ENOENT") throw error;
  return undefined;
}

/** `undefined` when there is no such file. */
export function unlessMissing<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch (error) {
    return ifMissing(error);
  }
}

/** `undefined` when there is no such file. It makes no error object, which costs more than the call. */
export function statOf(path: string) {
  return statSync(path, { throwIfNoEntry: false });
}

export function readText(path: string): string | undefined {
  return statOf(path) && unlessMissing(() => readFileSync(path, "utf8"));
}

export async function namesIn(folder: string): Promise<string[]> {
  return (await readdir(folder).catch(ifMissing)) ?? [];
}

/** Node's recursive `mkdir` reports ENOTDIR when another process removes an empty parent at the wrong moment. */
export function makeFolder(path: string, withParents = true): void {
  try {
    mkdirSync(path, PRIVATE_FOLDER);
  } catch (error) {
    if (codeOf(error) === "EEXIST") return;
    if (codeOf(error) !== "ENOENT" || !withParents || dirname(path) === path) throw error;
    makeFolder(dirname(path));
    makeFolder(path, false);
  }
}

export function removeIfEmpty(folder: string): Promise<void> {
  return rmdir(folder).catch(() => {});
}

/** Makes a failure of the file system a `StorageError`. */
export function diskError(cause: unknown): StorageError {
  if (cause instanceof StorageError) return cause;
  const code = codeOf(cause);
  const message = `The local state cannot be used (${code}). Check the folder that AGENTSERVER_STATE_ROOT names.`;
  return new StorageError("unavailable", message, { cause, transient: ["EMFILE", "ENFILE", "EBUSY"].includes(code) });
}

/** Runs a read at the end of the event loop's turn: a caller that polls must not keep the event loop from other work. */
export function readDisk<T>(work: () => T | Promise<T>): Promise<T> {
  return onDisk(() => turnEnded().then(work));
}

/** Runs one operation. */
export async function onDisk<T>(work: () => T | Promise<T>): Promise<T> {
  const startedAt = performance.now();
  try {
    const result = await work();
    recordStorageCall("file", startedAt);
    return result;
  } catch (cause) {
    recordStorageCall("file", startedAt, codeOf(cause));
    throw diskError(cause);
  }
}
