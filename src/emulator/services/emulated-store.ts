import { randomUUID } from "node:crypto";
import type { Tags } from "../../storage/items.js";
import {
  checkName,
  checkTags,
  checkTtl,
  DEFAULT_TTL_SECONDS,
  invalid,
  NEVER_EXPIRES,
  serializeValue,
} from "../../storage/limits.js";
import type { Clock } from "./clock.js";

export interface StoreDescriptor {
  id: string;
  object: "state_store";
  name: string;
  user_isolation: boolean;
  item_ttl_seconds: number;
  description: string | null;
  tags: Tags;
  created_at: number;
  updated_at: number;
}

export interface StoredItem {
  ref: { id: string; object: "state_store.item"; key: string; etag: string; created_at: number; updated_at: number };
  tags: Tags;
  /** The value as JSON text. */
  json: string;
}

/** One store of the emulated service, in memory. */
export class EmulatedStore {
  readonly descriptor: StoreDescriptor;
  readonly #clock: Clock;
  /** Each caller's items by key, oldest first. */
  readonly #partitions = new Map<string, Map<string, StoredItem>>();

  /** @param body That of the request that creates it. */
  constructor(body: Record<string, unknown>, clock: Clock) {
    const { name, user_isolation = false, item_ttl_seconds = DEFAULT_TTL_SECONDS, description, tags } = body;
    checkName("name", name);
    checkTtl("item_ttl_seconds", item_ttl_seconds);
    if (typeof user_isolation !== "boolean") throw invalid("user_isolation", "must be true or false");
    this.#clock = clock;
    this.descriptor = {
      id: `ss_${randomUUID()}`,
      object: "state_store",
      name,
      user_isolation,
      item_ttl_seconds,
      description: null,
      tags: {},
      created_at: clock.seconds,
      updated_at: clock.seconds,
    };
    this.update({ description, tags });
  }

  update({
    description = this.descriptor.description,
    tags = this.descriptor.tags,
    ...fixed
  }: Record<string, unknown>): void {
    const [field] = Object.keys(fixed);
    if (field) throw invalid(field, "cannot be changed");
    if (description !== null && (typeof description !== "string" || description.length > 1024)) {
      throw invalid("description", "must be text of at most 1024 characters");
    }
    checkTags(tags ?? {});
    Object.assign(this.descriptor, { description, tags: tags ?? {}, updated_at: this.#clock.seconds });
  }

  get(caller: string, key: string): StoredItem | undefined {
    const item = this.#partitions.get(caller)?.get(key);
    const ttl = this.descriptor.item_ttl_seconds;
    if (!item || ttl === NEVER_EXPIRES || item.ref.updated_at + ttl > this.#clock.seconds) return item;
    this.delete(caller, key);
    return undefined;
  }

  /** Oldest first. */
  list(caller: string): StoredItem[] {
    return [...(this.#partitions.get(caller)?.values() ?? [])].filter(({ ref }) => this.get(caller, ref.key));
  }

  put(caller: string, key: string, body: Record<string, unknown>): StoredItem {
    const tags = body.tags ?? {};
    checkTags(tags);
    const json = serializeValue(body.value);
    const now = this.#clock.seconds;
    const { id = `it_${randomUUID()}`, created_at = now } = this.get(caller, key)?.ref ?? {};
    const etag = `"${randomUUID()}"`;
    const item: StoredItem = {
      ref: { id, object: "state_store.item", key, etag, created_at, updated_at: now },
      tags,
      json,
    };
    this.#partitions.set(caller, (this.#partitions.get(caller) ?? new Map()).set(key, item));
    return item;
  }

  delete(caller: string, key: string): void {
    this.#partitions.get(caller)?.delete(key);
  }
}
