import { randomUUID } from "node:crypto";
import { join, sep } from "node:path";
import { KeyedQueue } from "../../foundry/keyed-queue.js";
import { turnEnded } from "../../host/time.js";
import { type Backend, checkCondition, type Descriptor, type Write } from "../backend.js";
import type { Item, ItemInfo, ListFilter, ListOptions, Page } from "../items.js";
import { NEVER_EXPIRES } from "../limits.js";
import { currentPartition, hashedName } from "../partition.js";
import { diskError, makeFolder, onDisk, readDisk, statOf } from "./disk.js";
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
import { Locks } from "./lock.js";
import { Sweeper } from "./sweep.js";

/** Changes to one file take turns, so that they keep their order and do not contend for its lock. */
const queue = new KeyedQueue();

/** A store on the local disk: `ROOT/stores/STORE/CALLER/ITEM.jsonl`, each name a hash. */
export class FileBackend implements Backend {
  readonly #name: string;
  readonly #folder: string;
  readonly #storeFile: string;
  readonly #locks: Locks;
  readonly #userIsolation: boolean;
  readonly #sweeper: Sweeper;
  readonly #listing = new Listing();
  /** The settings as they were last read, and the version of the file that they came from. */
  #known: { version: string; store: Descriptor | undefined } | undefined;

  constructor(root: string, name: string, userIsolation: boolean) {
    this.#name = name;
    this.#folder = join(root, "stores", hashedName(name));
    this.#storeFile = join(this.#folder, "store.json");
    this.#locks = new Locks(this.#folder);
    this.#userIsolation = userIsolation;
    this.#sweeper = new Sweeper(this.#folder, this.#locks);
  }

  async describe(): Promise<Descriptor | undefined> {
    // The operations that begin meanwhile share this look.
    await turnEnded();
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
    return onDisk(async () => {
      let existing: Descriptor | undefined;
      makeFolder(this.#folder);
      await this.#sweeper.markClean();
      await this.#locks.write(this.#storeFile, () => {
        existing = readStoreFile(this.#storeFile);
        return existing ? undefined : storeText(this.#name, settings);
      });
      return existing ?? settings;
    });
  }

  get(key: string): Promise<Item | undefined> {
    return readDisk(() => readItemFile(this.#itemFile(key)));
  }

  async write(write: Write, store: Descriptor): Promise<ItemInfo> {
    const path = this.#itemFile(write.key);
    let header!: Header;
    await change(path, () =>
      this.#locks.write(path, () => {
        header = newHeader(write, store, readCurrent(path, write));
        return itemText(header, write.json);
      }),
    );
    return infoOf(header);
  }

  delete(key: string, ifMatch: string | undefined): Promise<void> {
    const path = this.#itemFile(key);
    return change(path, async () => {
      if (!statOf(path)) return checkCondition(undefined, { ifMatch });
      await this.#locks.remove(path, () => {
        readCurrent(path, { ifMatch });
        return true;
      });
    });
  }

  list(options: ListOptions): Promise<Page> {
    return readDisk(() => this.#listing.page(this.#partition(), options));
  }

  listAll(filter: ListFilter): Promise<ItemInfo[]> {
    return readDisk(() => this.#listing.all(this.#partition(), filter));
  }

  #partition(): string {
    return this.#folder + sep + currentPartition(this.#userIsolation);
  }

  #itemFile(key: string): string {
    return this.#partition() + sep + hashedName(key) + ITEM_SUFFIX;
  }
}

function change<T>(path: string, work: () => Promise<T>): Promise<T> {
  return onDisk(() => queue.run(path, () => logged(path, work)));
}

/** The item that a change replaces, once its condition holds. A change with no condition can replace a damaged file. */
function readCurrent(path: string, condition: Pick<Write, "createOnly" | "ifMatch">): Header | undefined {
  const isConditional = condition.createOnly || condition.ifMatch !== undefined;
  const header = statOf(path) && (isConditional ? readHeader(path) : readHeaderIfWhole(path));
  const current = header && !hasExpired(header) ? header : undefined;
  checkCondition(current, condition);
  return current;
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
