import type { StorageRequest, StorageService } from "../../foundry/storage-service.js";
import { type Backend, checkCondition, type Descriptor, ignoring, type Write } from "../backend.js";
import type { Item, ItemInfo, ListFilter, ListOptions, Page } from "../items.js";
import { MAX_TAGS } from "../limits.js";
import { conflictOrUnknown, mayBeOwnDoing, newStamp, STAMP_TAG, withoutStamp } from "../write-stamp.js";
import { KeyListing } from "./key-listing.js";
import { readDescriptor, readInfo, readItem } from "./replies.js";

/** A store in Foundry's state store service. */
export class ServiceBackend implements Backend {
  readonly #service: StorageService;
  readonly #name: string;
  readonly #path: string;
  readonly #keys: KeyListing;

  constructor(service: StorageService, name: string) {
    this.#service = service;
    this.#name = name;
    this.#path = `state_stores/${segment(name)}`;
    this.#keys = new KeyListing(service, this.#path);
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
    const item = await this.#read(key);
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
    const startedAt = performance.now();
    try {
      return { ...readInfo(await this.#service.request(request)), tags };
    } catch (error) {
      if (!mayBeOwnDoing(error)) throw error;
      const current = await this.#getStamped(key);
      if (!stamp || current?.stamp !== stamp) throw conflictOrUnknown(error, current, ifMatch, startedAt);
      const { value: _value, stamp: _stamp, ...info } = current;
      return { ...info, tags };
    }
  }

  async delete(key: string, ifMatch: string | undefined): Promise<void> {
    const request: StorageRequest = { method: "DELETE", path: this.#itemPath(key), headers: condition(ifMatch) };
    const startedAt = performance.now();
    try {
      const reply = await this.#service.request(request).catch(ignoring("not_found"));
      if (!reply) checkCondition(undefined, { ifMatch });
    } catch (error) {
      if (!mayBeOwnDoing(error)) throw error;
      const current = await this.#getStamped(key);
      if (current) throw conflictOrUnknown(error, current, ifMatch, startedAt);
    }
  }

  list(options: ListOptions): Promise<Page> {
    return this.#keys.page(options);
  }

  listAll(filter: ListFilter): Promise<ItemInfo[]> {
    return this.#keys.all(filter);
  }

  async #getStamped(key: string) {
    const item = await this.#read(key);
    return item && { ...item, stamp: item.tags[STAMP_TAG] };
  }

  #read(key: string): Promise<Item | undefined> {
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
