import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { KeyedQueue } from "../../foundry/keyed-queue.js";
import { type Backend, checkCondition, type Descriptor, type Write } from "../backend.js";
import type { Item, ItemInfo, ListFilter, ListOptions, Page } from "../items.js";
import { NEVER_EXPIRES } from "../limits.js";
import { currentPartition, hashedName } from "../partition.js";
import { diskError, onDisk, statOf } from "./disk.js";
import {
  type Header,
  hasExpired,
  ITEM_SUFFIX,
  infoOf,
  itemText,
  readHeader,
  readHeaderIfWhole,
  readItemFile,
  readStoreFile,
  storeText,
} from "./format.js";
import { logged } from "./header-cache.js";
import { Listing } from "./listing.js";
import { type LockedFile, withLock } from "./lock.js";
import { addFile, STAGING_FOLDER } from "./staging.js";
import { Sweeper } from "./sweep.js";

/** Changes to one file take turns, so that they keep their order and do not contend for its lock. */
const queue = new KeyedQueue();

/** A store on the local disk: `ROOT/stores/STORE/CALLER/ITEM.jsonl`, each name a hash. */
export class FileBackend implements Backend {
  readonly #name: string;
  readonly #folder: string;
  readonly #storeFile: string;
  readonly #staging: string;
  readonly #userIsolation: boolean;
  readonly #sweeper: Sweeper;
  readonly #listing = new Listing();
  /** The settings as they were last read, and the version of the file that they came from. */
  #known: { version: string; store: Descriptor | undefined } | undefined;

  constructor(root: string, name: string, userIsolation: boolean) {
    this.#name = name;
    this.#folder = join(root, "stores", hashedName(name));
    this.#storeFile = join(this.#folder, "store.json");
    this.#staging = join(this.#folder, STAGING_FOLDER);
    this.#userIsolation = userIsolation;
    this.#sweeper = new Sweeper(this.#folder);
  }

  async describe(): Promise<Descriptor | undefined> {
    try {
      const file = statOf(this.#storeFile);
      if (!file) return undefined;
      const version = `${file.ino} ${file.ctimeMs} ${file.size}`;
      if (this.#known?.version !== version) this.#known = { version, store: readStoreFile(this.#storeFile) };
    } catch (cause) {
      throw diskError(cause);
    }
    const { store } = this.#known;
    if (store) this.#sweeper.sweepIfDue(store.itemTtlSeconds);
    return store;
  }

  createStore(settings: Descriptor): Promise<Descriptor> {
    return onDisk(() =>
      withLock(this.#storeFile, async (file) => {
        const existing = readStoreFile(this.#storeFile);
        if (existing) return existing;
        await this.#sweeper.markClean();
        await file.replace(storeText(this.#name, settings));
        return settings;
      }),
    );
  }

  get(key: string): Promise<Item | undefined> {
    return onDisk(() => readItemFile(this.#itemFile(key)));
  }

  write(write: Write, store: Descriptor): Promise<ItemInfo> {
    const path = this.#itemFile(write.key);
    return change(path, async () => {
      let header = await this.#add(path, write, store);
      while (!header) header = await withLock(path, (file) => writeLocked(path, write, store, file));
      return infoOf(header);
    });
  }

  delete(key: string, ifMatch: string | undefined): Promise<void> {
    const path = this.#itemFile(key);
    return change(path, async () => {
      if (!statOf(path)) return checkCondition(undefined, { ifMatch });
      await withLock(path, async (file) => {
        const exists = statOf(path);
        checkCondition(exists && readCurrent(path, { ifMatch }), { ifMatch });
        if (exists) await file.remove();
      });
    });
  }

  list(options: ListOptions): Promise<Page> {
    return onDisk(() => this.#listing.page(this.#partition(), options));
  }

  listAll(filter: ListFilter): Promise<ItemInfo[]> {
    return onDisk(() => this.#listing.all(this.#partition(), filter));
  }

  /** Writes a new item, or finds its key taken. Neither needs the lock. `undefined` when there is a file to replace. */
  async #add(path: string, write: Write, store: Descriptor): Promise<Header | undefined> {
    if (write.ifMatch !== undefined) return undefined;
    if (statOf(path)) {
      if (write.createOnly) checkCondition(readCurrent(path, write), write);
      return undefined;
    }
    const header = newHeader(write, store);
    return (await addFile(path, itemText(header, write.json), this.#staging)) ? header : undefined;
  }

  #partition(): string {
    return join(this.#folder, currentPartition(this.#userIsolation));
  }

  #itemFile(key: string): string {
    return join(this.#partition(), hashedName(key) + ITEM_SUFFIX);
  }
}

function change<T>(path: string, work: () => Promise<T>): Promise<T> {
  return onDisk(() => queue.run(path, () => logged(path, work)));
}

/** `undefined` when somebody added the item meanwhile, so that the write has to look again. */
async function writeLocked(
  path: string,
  write: Write,
  store: Descriptor,
  file: LockedFile,
): Promise<Header | undefined> {
  const exists = statOf(path);
  const current = exists && readCurrent(path, write);
  checkCondition(current, write);
  const header = newHeader(write, store, current);
  const text = itemText(header, write.json);
  if (!exists) return (await file.add(text)) ? header : undefined;
  await file.replace(text);
  return header;
}

/** The item that a change replaces, unless it has expired. A change with no condition can replace a damaged file. */
function readCurrent(path: string, { createOnly, ifMatch }: Pick<Write, "createOnly" | "ifMatch">): Header | undefined {
  const header = createOnly || ifMatch !== undefined ? readHeader(path) : readHeaderIfWhole(path);
  return header && !hasExpired(header) ? header : undefined;
}

function newHeader({ key, tags }: Write, { itemTtlSeconds = NEVER_EXPIRES }: Descriptor, current?: Header): Header {
  const now = Date.now();
  return {
    key,
    etag: `"local-${randomUUID()}"`,
    tags,
    position: current?.position ?? newPosition(now),
    createdAt: current?.createdAt ?? now,
    updatedAt: now,
    expiresAt: itemTtlSeconds === NEVER_EXPIRES ? null : now + itemTtlSeconds * 1000,
  };
}

let created = 0;

/** The count orders the items of one millisecond, and the random part those of different processes. */
function newPosition(now: number): string {
  return `${String(now).padStart(15, "0")}-${String(created++).padStart(12, "0")}-${randomUUID().slice(0, 8)}`;
}
