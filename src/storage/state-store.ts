import { StorageService } from "../foundry/storage-service.js";
import { requireCaller, requireCallId } from "../host/caller.js";
import { type Config, readConfig, usesFoundryStorage } from "../host/config.js";
import { currentScope } from "../host/context.js";
import type { TokenCredential } from "../host/credential.js";
import { refuseStrays } from "../host/option-rules.js";
import { type Backend, checkCondition, ignoring, type Write } from "./backend.js";
import { FileBackend } from "./files/file-backend.js";
import type { Item, ItemInfo, ListFilter, ListOptions, Page, Tags } from "./items.js";
import { checkEtag, checkListOptions, checkName, checkTags, checkTtl, invalid, serializeValue } from "./limits.js";
import { PostgresBackend } from "./postgres/postgres-backend.js";
import { ServiceBackend } from "./service/service-backend.js";
import { StoreCheck } from "./store-check.js";
import { STAMP_TAG } from "./write-stamp.js";

export interface StateStoreOptions {
  /** Whether each user has items of their own. It is fixed when the store is created. Default: `true`. */
  userIsolation?: boolean | undefined;
  /** How long an item lives after its last write; -1 is for ever. Fixed when the store is created. Default: 30 days. */
  itemTtlSeconds?: number | undefined;
  /** Default: the host's credential. */
  credential?: TokenCredential | undefined;
}

/** The reads of a `StateStore`. */
export type StoreReader<Value> = Pick<StateStore<Value & object>, "get" | "list" | "listAll">;

/**
 * JSON objects by key, kept apart for each user: in Foundry's state store when hosted, and in files otherwise. With
 * `AGENTSERVER_STORAGE_URL` they are in PostgreSQL, hosted or not.
 *
 * @example
 * const notes = new StateStore<{ text: string }>("notes");
 * await notes.put("first", { text: "Buy milk" });
 * const note = await notes.get("first");
 */
export class StateStore<Value extends object = Record<string, unknown>> {
  readonly name: string;
  /**
   * @internal For a subclass whose keys are written only after this same check. An ETag that still matches then shows
   * that the store is the one which has passed, so a write on that condition needs no check of its own.
   */
  protected readonly trustsEtags: boolean = false;
  readonly #backend: Backend;
  readonly #check: StoreCheck;
  readonly #needsCaller: boolean;
  readonly #knowsCallId: boolean;

  constructor(name: string, options: StateStoreOptions = {}) {
    refuseStrays("StateStore", options, ["userIsolation", "itemTtlSeconds", "credential"]);
    const { userIsolation = true, itemTtlSeconds, credential } = options;
    checkName("name", name);
    if (typeof userIsolation !== "boolean") throw invalid("userIsolation", "must be true or false");
    if (itemTtlSeconds !== undefined) checkTtl("itemTtlSeconds", itemTtlSeconds);
    const config = readConfig();
    this.name = name;
    this.#backend = openBackend(config, name, userIsolation, credential);
    this.#check = new StoreCheck(this.#backend, { name, userIsolation, itemTtlSeconds });
    this.#needsCaller = config.hosted && userIsolation;
    this.#knowsCallId = usesFoundryStorage(config);
  }

  /** `undefined` when the caller has no such item. */
  async get(key: string): Promise<Item<Value> | undefined> {
    checkName("key", key);
    return this.read((reader) => reader.get(key));
  }

  /** Adds an item. It fails with `conflict` when the key is taken. */
  create(key: string, value: Value, options: { tags?: Tags | undefined } = {}): Promise<ItemInfo> {
    return this.#write(key, value, options.tags, { createOnly: true });
  }

  /** Adds an item, or replaces its value and tags. With `ifMatch`, a changed item gives `precondition_failed`. */
  put(
    key: string,
    value: Value,
    options: { tags?: Tags | undefined; ifMatch?: string | undefined } = {},
  ): Promise<ItemInfo> {
    return this.#write(key, value, options.tags, { ifMatch: options.ifMatch });
  }

  /** Removes an item. Without `ifMatch`, one that is not there is no error. */
  async delete(key: string, { ifMatch }: { ifMatch?: string | undefined } = {}): Promise<void> {
    checkName("key", key);
    checkEtag(ifMatch);
    this.#admit();
    if (await this.#check.existing()) await this.#backend.delete(key, ifMatch);
    else checkCondition(undefined, { ifMatch });
  }

  /** One page of the caller's items, without their values. */
  list(options: ListOptions = {}): Promise<Page> {
    return this.read((reader) => reader.list(options));
  }

  /** All of the caller's items that match, without their values. */
  listAll(filter: ListFilter = {}): Promise<ItemInfo[]> {
    return this.read((reader) => reader.listAll(filter));
  }

  /**
   * Makes several reads one operation, so that the store's isolation is checked once for all of them.
   *
   * @example
   * const all = await notes.read(async ({ listAll, get }) => Promise.all((await listAll()).map(({ key }) => get(key))));
   */
  async read<T>(work: (reader: StoreReader<Value>) => Promise<T>): Promise<T> {
    this.#admit();
    const backend = (await this.#check.existing()) && this.#backend;
    return work({
      get: async (key) => {
        checkName("key", key);
        this.#admit();
        return (await backend?.get(key)) as Item<Value> | undefined;
      },
      list: async (options = {}) => {
        checkListOptions(options);
        this.#admit();
        return backend?.list(options) ?? { items: [], next: undefined };
      },
      listAll: async ({ tags, order } = {}) => {
        checkListOptions({ tags, order });
        this.#admit();
        return backend?.listAll({ tags, order }) ?? [];
      },
    });
  }

  /**
   * Refuses a hosted call whose items would go to a partition that others share. The service sees only the call id,
   * and PostgreSQL needs the user id. A subclass that puts the caller's identity into every key can accept more.
   */
  protected requireCaller(): void {
    if (this.#knowsCallId) requireCallId(currentScope());
    else requireCaller(currentScope(), { hosted: true, storeKnowsCallId: false });
  }

  #admit(): void {
    if (this.#needsCaller) this.requireCaller();
  }

  async #write(key: string, value: Value, tags: Tags = {}, condition: Partial<Write>): Promise<ItemInfo> {
    checkName("key", key);
    checkTags(tags);
    if (Object.hasOwn(tags, STAMP_TAG)) throw invalid("tags", `cannot include ${STAMP_TAG}, which is reserved`);
    checkEtag(condition.ifMatch);
    const write = { key, json: serializeValue(value), tags: { ...tags }, ...condition };
    this.#admit();
    const checked = this.trustsEtags && write.ifMatch && write.ifMatch !== "*" && this.#check.passed;
    const writing = checked ? this.#backend.write(write, checked) : this.#checkAndWrite(write);
    // The store can be deleted between the check and the write.
    return (await writing.catch(ignoring("not_found"))) ?? this.#checkAndWrite(write);
  }

  async #checkAndWrite(write: Write): Promise<ItemInfo> {
    const store = write.ifMatch === undefined ? undefined : await this.#check.existing();
    if (!store) checkCondition(undefined, write);
    return this.#backend.write(write, store ?? (await this.#check.existingOrNew()));
  }
}

function openBackend(config: Config, name: string, userIsolation: boolean, credential?: TokenCredential): Backend {
  if (config.storageUrl) return new PostgresBackend(config.storageUrl, name, userIsolation);
  if (config.hosted) return new ServiceBackend(new StorageService(config, credential), name);
  return new FileBackend(config.stateRoot, name, userIsolation);
}
