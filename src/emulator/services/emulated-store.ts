import { randomUUID } from "node:crypto";
import type { Clock } from "./clock.js";
import { invalid, readField } from "./rules.js";

const NEVER_EXPIRES = -1;

type Tags = Record<string, string>;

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
    this.#clock = clock;
    this.descriptor = {
      id: `ss_${randomUUID()}`,
      object: "state_store",
      name: readField("name", body.name),
      user_isolation: readField("user_isolation", body.user_isolation),
      item_ttl_seconds: readField("item_ttl_seconds", body.item_ttl_seconds),
      description: null,
      tags: {},
      created_at: clock.seconds,
      updated_at: clock.seconds,
    };
    this.update({ description: body.description, tags: body.tags });
  }

  update({
    description = this.descriptor.description,
    tags = this.descriptor.tags,
    ...fixed
  }: Record<string, unknown>): void {
    const [field] = Object.keys(fixed);
    if (field) throw invalid(field, "cannot be changed");
    const changes = { description: readField("description", description), tags: readField("tags", tags) };
    Object.assign(this.descriptor, changes, { updated_at: this.#clock.seconds });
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
    const tags = readField("tags", body.tags);
    const json = readField("value", body.value);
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
