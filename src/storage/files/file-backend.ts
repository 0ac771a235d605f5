import { randomUUID } from "node:crypto";
import { stat } from "node:fs/promises";
import { join } from "node:path";
import { currentScope } from "../../host/context.js";
import { type Backend, checkCondition, type Descriptor, ignoring, type Write } from "../backend.js";
import type { Item, ItemInfo, ListFilter, ListOptions, Page } from "../items.js";
import { NEVER_EXPIRES } from "../limits.js";
import { fileName, ifMissing, onDisk } from "./disk.js";
import {
  type Header,
  hasExpired,
  ITEM_SUFFIX,
  infoOf,
  itemText,
  readHeader,
  readItemFile,
  readStoreFile,
  storeText,
} from "./format.js";
import { Listing } from "./listing.js";
import { withLock } from "./lock.js";
import { Sweeper } from "./sweep.js";

/** A store on the local disk: `ROOT/stores/STORE/CALLER/ITEM.jsonl`, each name a hash. */
export class FileBackend implements Backend {
  readonly #name: string;
  readonly #folder: string;
  readonly #storeFile: string;
  readonly #userIsolation: boolean;
  readonly #sweeper: Sweeper;
  readonly #listing = new Listing();

  constructor(root: string, name: string, userIsolation: boolean) {
    this.#name = name;
    this.#folder = join(root, "stores", fileName(name));
    this.#storeFile = join(this.#folder, "store.json");
    this.#userIsolation = userIsolation;
    this.#sweeper = new Sweeper(this.#folder);
  }

  async describe(): Promise<Descriptor | undefined> {
    const store = await onDisk(() => readStoreFile(this.#storeFile));
    if (store) this.#sweeper.sweepIfDue(store.itemTtlSeconds);
    return store;
  }

  createStore(settings: Descriptor): Promise<Descriptor> {
    return onDisk(() =>
      withLock(this.#storeFile, async (file) => {
        const existing = await readStoreFile(this.#storeFile);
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

  write(write: Write, { itemTtlSeconds = NEVER_EXPIRES }: Descriptor): Promise<ItemInfo> {
    const path = this.#itemFile(write.key);
    return onDisk(() =>
      withLock(path, async (file) => {
        const current = await readCurrent(path, write);
        const now = Date.now();
        const header: Header = {
          key: write.key,
          etag: `"local-${randomUUID()}"`,
          tags: write.tags,
          position: current?.position ?? newPosition(now),
          createdAt: current?.createdAt ?? now,
          updatedAt: now,
          expiresAt: itemTtlSeconds === NEVER_EXPIRES ? null : now + itemTtlSeconds * 1000,
        };
        await file.replace(itemText(header, write.json));
        return infoOf(header);
      }),
    );
  }

  delete(key: string, ifMatch: string | undefined): Promise<void> {
    const path = this.#itemFile(key);
    return onDisk(() =>
      withLock(path, async (file) => {
        await readCurrent(path, { ifMatch });
        if (await stat(path).catch(ifMissing)) await file.remove();
      }),
    );
  }

  list(options: ListOptions): Promise<Page> {
    return onDisk(() => this.#listing.page(this.#partition(), options));
  }

  listAll(filter: ListFilter): Promise<ItemInfo[]> {
    return onDisk(() => this.#listing.all(this.#partition(), filter));
  }

  /** Only Foundry can tell whose a call id is, so here each one is a caller of its own. */
  #partition(): string {
    if (!this.#userIsolation) return join(this.#folder, "shared");
    const { userId, callId } = currentScope().ids;
    if (userId) return join(this.#folder, `user-${fileName(userId)}`);
    return join(this.#folder, callId ? `call-${fileName(callId)}` : "anonymous");
  }

  #itemFile(key: string): string {
    return join(this.#partition(), fileName(key) + ITEM_SUFFIX);
  }
}

/** The item that a change replaces, once its condition holds. A change with no condition can replace a damaged file. */
async function readCurrent(
  path: string,
  condition: Pick<Write, "createOnly" | "ifMatch">,
): Promise<Header | undefined> {
  const isConditional = condition.createOnly || condition.ifMatch !== undefined;
  const header = await readHeader(path).catch(isConditional ? undefined : ignoring("unreadable"));
  const current = header && !hasExpired(header) ? header : undefined;
  checkCondition(current, condition);
  return current;
}

let created = 0;

/** The count orders the items of one millisecond, and the random part those of different processes. */
function newPosition(now: number): string {
  return `${String(now).padStart(15, "0")}-${String(created++).padStart(12, "0")}-${randomUUID().slice(0, 8)}`;
}
