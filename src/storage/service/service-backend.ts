import { StorageError } from "../../foundry/storage-error.js";
import type { StorageRequest, StorageService } from "../../foundry/storage-service.js";
import { type Backend, checkCondition, type Descriptor, ignoring, type Write } from "../backend.js";
import { hasTags, type Item, type ItemInfo, type ListFilter, type ListOptions, type Page } from "../items.js";
import { DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE, MAX_TAGS } from "../limits.js";
import { readDescriptor, readInfo, readItem, readPage, unreadable } from "./replies.js";
import { hasReplaced, newStamp, STAMP_TAG, withoutStamp } from "./write-stamp.js";

const SCANS = 4;

/** A store in Foundry's state store service. */
export class ServiceBackend implements Backend {
  readonly #service: StorageService;
  readonly #name: string;
  readonly #path: string;

  constructor(service: StorageService, name: string) {
    this.#service = service;
    this.#name = name;
    this.#path = `state_stores/${segment(name)}`;
  }

  describe(): Promise<Descriptor | undefined> {
    return this.#service.request({ method: "GET", path: this.#path }).then(readDescriptor, ignoring("not_found"));
  }

  async createStore({ userIsolation, itemTtlSeconds }: Descriptor): Promise<Descriptor> {
    const body = JSON.stringify({ name: this.#name, user_isolation: userIsolation, item_ttl_seconds: itemTtlSeconds });
    const reply = await this.#service
      .request({ method: "POST", path: "state_stores", body })
      .catch(ignoring("conflict"));
    return readDescriptor(reply ?? (await this.#service.request({ method: "GET", path: this.#path })));
  }

  async get(key: string): Promise<Item | undefined> {
    const item = await this.#getStamped(key);
    return item && withoutStamp(item);
  }

  async write({ key, json, tags, createOnly, ifMatch }: Write): Promise<ItemInfo> {
    const isConditional = createOnly || (ifMatch !== undefined && ifMatch !== "*");
    const stamp = isConditional && Object.keys(tags).length < MAX_TAGS ? newStamp(ifMatch) : undefined;
    const sent = stamp ? { ...tags, [STAMP_TAG]: stamp } : tags;
    const members = `"value":${json}${Object.keys(sent).length > 0 ? `,"tags":${JSON.stringify(sent)}` : ""}`;
    const request: StorageRequest = createOnly
      ? { method: "POST", path: `${this.#path}/items`, body: `{"key":${JSON.stringify(key)},${members}}` }
      : { method: "PUT", path: this.#itemPath(key), body: `{${members}}`, headers: condition(ifMatch) };
    try {
      return { ...readInfo(await this.#service.request(request)), tags };
    } catch (error) {
      if (!mayBeOwnDoing(error)) throw error;
      const current = await this.#getStamped(key);
      if (!stamp || current?.tags[STAMP_TAG] !== stamp) throw lostOrUnknown(error, current, ifMatch);
      const { value: _value, ...info } = current;
      return { ...info, tags };
    }
  }

  async delete(key: string, ifMatch: string | undefined): Promise<void> {
    const request: StorageRequest = { method: "DELETE", path: this.#itemPath(key), headers: condition(ifMatch) };
    try {
      const reply = await this.#service.request(request).catch(ignoring("not_found"));
      if (!reply) checkCondition(undefined, { ifMatch });
    } catch (error) {
      if (!mayBeOwnDoing(error)) throw error;
      const current = await this.#getStamped(key);
      if (current) throw lostOrUnknown(error, current, ifMatch);
    }
  }

  async list(options: ListOptions): Promise<Page> {
    const { items, next } = await this.#page(options);
    return { items: matching(items, options), next };
  }

  async listAll(filter: ListFilter): Promise<ItemInfo[]> {
    for (let scan = 1; scan <= SCANS; scan++) {
      const items = await this.#scan(filter);
      if (items) return matching(items, filter);
    }
    throw new StorageError("unavailable", "Items kept vanishing while they were being listed.", { transient: true });
  }

  /** `undefined` when a cursor led nowhere, which is what happens when its item has just been deleted. */
  async #scan(filter: ListFilter): Promise<ItemInfo[] | undefined> {
    const found = new Map<string, ItemInfo>();
    const cursors = new Set<string>();
    for (let after: string | undefined; ; ) {
      const { items, next } = await this.#page({ ...filter, limit: MAX_PAGE_SIZE, after });
      if (after && !next && items.length === 0) return undefined;
      for (const item of items) found.set(item.key, item);
      if (!next) return [...found.values()];
      if (cursors.has(next)) throw unreadable("pages that go round in a circle");
      cursors.add(next);
      after = next;
    }
  }

  async #page({ tags = {}, limit = DEFAULT_PAGE_SIZE, after, order = "desc" }: ListOptions): Promise<Page> {
    const filters = Object.fromEntries(Object.entries(tags).map(([name, value]) => [`tags.${name}`, value]));
    const reply = await this.#service
      .request({ method: "GET", path: `${this.#path}/items:keys`, query: { ...filters, limit, after, order } })
      .catch(ignoring("not_found"));
    return reply ? readPage(reply) : { items: [], next: undefined };
  }

  #getStamped(key: string): Promise<Item | undefined> {
    return this.#service.request({ method: "GET", path: this.#itemPath(key) }).then(readItem, ignoring("not_found"));
  }

  #itemPath(key: string): string {
    return `${this.#path}/items/${segment(key)}`;
  }
}

function segment(text: string): string {
  return Buffer.from(text).toString("base64url");
}

function condition(ifMatch: string | undefined): Record<string, string> {
  return ifMatch === undefined ? {} : { "if-match": ifMatch };
}

/** The service is reported to match tags wrongly at times. */
function matching(items: ItemInfo[], { tags }: ListFilter): ItemInfo[] {
  return items.filter((item) => hasTags(item, tags)).map(withoutStamp);
}

function mayBeOwnDoing(error: unknown): error is StorageError {
  return error instanceof StorageError && error.retried && ["conflict", "precondition_failed"].includes(error.code);
}

/** A conflict is certain only when another write has visibly replaced the version that this one meant to. */
function lostOrUnknown(conflict: StorageError, current: Item | undefined, ifMatch: string | undefined): StorageError {
  if (hasReplaced(current?.tags[STAMP_TAG], ifMatch)) return conflict;
  const message = "A reply was lost and the item has changed since, so the write may have been applied. Read the item.";
  return new StorageError("outcome_unknown", message, { status: conflict.status, retried: true });
}
