import { createHash } from "node:crypto";
import { mkdir, readdir, rmdir } from "node:fs/promises";
import { dirname } from "node:path";
import { StorageError } from "../../foundry/storage-error.js";
import { recordStorageCall } from "../../telemetry/ambient.js";

export const PRIVATE_FILE = { mode: 0o600 } as const;

/** A file name for any text: short, and unique also where case and Unicode form make no difference. */
export function fileName(text: string): string {
  return createHash("sha256").update(text).digest("hex");
}

/** For `catch`: turns "no such file" into `undefined`. */
export function ifMissing(error: unknown): undefined {
  if ((error as NodeJS.ErrnoException).code !== "ENOENT") throw error;
  return undefined;
}

export async function namesIn(folder: string): Promise<string[]> {
  return (await readdir(folder).catch(ifMissing)) ?? [];
}

/** Node's recursive `mkdir` reports ENOTDIR when another process removes an empty parent at the wrong moment. */
export async function makeFolder(path: string): Promise<void> {
  const make = () =>
    mkdir(path, { mode: 0o700 }).catch((error) => {
      if (error.code !== "EEXIST") throw error;
    });
  await make().catch(async (error) => {
    if (error.code !== "ENOENT" || dirname(path) === path) throw error;
    await makeFolder(dirname(path));
    await make();
  });
}

export function removeIfEmpty(folder: string): Promise<void> {
  return rmdir(folder).catch(() => {});
}

/** Makes a failure of the file system a `StorageError`. */
export async function onDisk<T>(work: () => Promise<T>): Promise<T> {
  const startedAt = performance.now();
  try {
    const result = await work();
    recordStorageCall("file", startedAt);
    return result;
  } catch (cause) {
    const { code = "unknown error" } = cause as NodeJS.ErrnoException;
    recordStorageCall("file", startedAt, code);
    if (cause instanceof StorageError) throw cause;
    const message = `The local state cannot be used (${code}). Check the folder that AGENTSERVER_STATE_ROOT names.`;
    throw new StorageError("unavailable", message, { cause, transient: ["EMFILE", "ENFILE", "EBUSY"].includes(code) });
  }
}

const OPEN_FILES = 64;
let openFiles = 0;
const waiting = new Set<() => void>();

/** Runs work that holds a file open. Thousands of calls at once would use up the process's descriptors. */
export async function withOpenFile<T>(work: () => Promise<T>): Promise<T> {
  if (openFiles < OPEN_FILES) openFiles++;
  else await new Promise<void>((resolve) => waiting.add(resolve));
  try {
    return await work();
  } finally {
    const [next] = waiting;
    if (next && waiting.delete(next)) next();
    else openFiles--;
  }
}
