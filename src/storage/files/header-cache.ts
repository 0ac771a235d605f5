// A listing needs the header of every item in a folder. For a large folder they are kept in memory, and the folder gets
// a change log: a file to which every process appends the name of each item that it has changed. A later listing reads
// only those items again. The log holds no data, so it is never flushed, and removing it only empties the caches.
import { appendFileSync, closeSync, existsSync, fstatSync, openSync, readSync, rmSync } from "node:fs";
import { basename, dirname, join, sep } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { KeyedQueue } from "../../foundry/keyed-queue.js";
import { StorageError } from "../../foundry/storage-error.js";
import { currentScope } from "../../host/context.js";
import { namesIn, PRIVATE_FILE, statOf } from "./disk.js";
import { type Header, ITEM_SUFFIX, readHeader } from "./format.js";

export const CHANGE_LOG = "changes";
/** A folder with fewer items is read afresh each time. */
const LARGE_FOLDER = 64;
const CACHED_FOLDERS = 32;
/** Bounds the memory, and the time for which a change that is not in the log, such as one by hand, stays unseen. */
const CACHE_MILLISECONDS = 120_000;
const READS_IN_A_TURN = 128;

/** By file name. */
type Headers = Map<string, Header>;

interface Cache {
  headers: Headers;
  /** The change log. While it is open, no other file can get its inode. */
  log: number;
  /** How much of the log the headers reflect. */
  offset: number;
  expiry: NodeJS.Timeout;
}

const caches = new Map<string, Cache>();
const queue = new KeyedQueue();

/** Logs a change to an item's file when it is made, and also beforehand, in case the process dies right after it. */
export async function logged<T>(path: string, change: () => Promise<T>): Promise<T> {
  const logPath = dirname(path) + sep + CHANGE_LOG;
  appendToLog(logPath, path);
  const result = await change();
  appendToLog(logPath, path);
  return result;
}

function appendToLog(logPath: string, path: string): void {
  if (!existsSync(logPath)) return;
  try {
    appendFileSync(logPath, `${basename(path)}\n`, PRIVATE_FILE);
  } catch {
    // A log that lacks a change must not be trusted.
    rmSync(logPath, { force: true });
  }
}

/** The headers of a folder's items, expired or not. They are shared, so the caller must not change them. */
export function headersIn(folder: string): Promise<ReadonlyMap<string, Header>> {
  return queue.run(folder, async () => {
    // Taken out while it is in use, so that nothing closes its log. It goes back in as the newest.
    const kept = caches.get(folder);
    caches.delete(folder);
    if (kept && isCurrent(kept, folder)) return update(folder, kept, async () => changedNames(kept));
    if (kept) close(kept);
    const names = await namesIn(folder);
    const cache = names.length < LARGE_FOLDER ? undefined : open(folder);
    // The names are read again, since a change from before the log was opened is not in it.
    return cache ? update(folder, cache, () => namesIn(folder)) : readInto(new Map(), folder, names);
  });
}

/** One damaged file does not hide the other items. */
export function readListed(path: string): Header | undefined {
  try {
    return readHeader(path);
  } catch (error) {
    if (!(error instanceof StorageError)) throw error;
    currentScope().log.warn(`${error.message} It is left out of the list.`);
    return undefined;
  }
}

async function update(folder: string, cache: Cache, names: () => Promise<Iterable<string>>): Promise<Headers> {
  try {
    await readInto(cache.headers, folder, await names());
  } catch (error) {
    close(cache);
    throw error;
  }
  caches.set(folder, cache);
  for (const oldest of caches.keys()) if (caches.size > CACHED_FOLDERS) evict(oldest);
  return cache.headers;
}

async function readInto(headers: Headers, folder: string, names: Iterable<string>): Promise<Headers> {
  let reads = 0;
  for (const name of names) {
    if (!name.endsWith(ITEM_SUFFIX)) continue;
    const header = readListed(join(folder, name));
    if (header) headers.set(name, header);
    else headers.delete(name);
    if (++reads % READS_IN_A_TURN === 0) await nextTurn();
  }
  return headers;
}

function changedNames(cache: Cache): Set<string> {
  const bytes = Buffer.allocUnsafe(fstatSync(cache.log).size - cache.offset);
  const text = bytes.toString("latin1", 0, readSync(cache.log, bytes, { position: cache.offset }));
  // The last line may still be being appended.
  cache.offset += text.lastIndexOf("\n") + 1;
  return new Set(text.split("\n"));
}

/** `undefined` when the folder cannot be written to. */
function open(folder: string): Cache | undefined {
  try {
    const log = openSync(join(folder, CHANGE_LOG), "a+", PRIVATE_FILE.mode);
    const expiry = setTimeout(() => queue.run(folder, async () => evict(folder)), CACHE_MILLISECONDS).unref();
    return { headers: new Map(), log, offset: fstatSync(log).size, expiry };
  } catch {
    return undefined;
  }
}

function isCurrent({ log }: Cache, folder: string): boolean {
  return fstatSync(log).ino === statOf(join(folder, CHANGE_LOG))?.ino;
}

function evict(folder: string): void {
  const cache = caches.get(folder);
  if (cache && caches.delete(folder)) close(cache);
}

function close({ log, expiry }: Cache): void {
  clearTimeout(expiry);
  closeSync(log);
}
