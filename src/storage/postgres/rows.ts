import type { ItemInfo, Tags } from "../items.js";

/** The columns that name an item. */
export type Address = [store: string, caller: string, key: string];

/** The parameters of a write. */
export type NewRow = [...Address, etag: string, tags: string, json: string, ttlSeconds: number];

/** An item without its value. The times are in seconds. */
export type InfoRow = Record<"key" | "etag" | "tags" | "created" | "updated" | "observed", string>;

/** PostgreSQL's text cannot hold NUL, so names, keys and tags are stored as the inside of a JSON string. */
export function escapeText(text: string): string {
  return JSON.stringify(text).slice(1, -1);
}

function unescapeText(text: string): string {
  return JSON.parse(`"${text}"`);
}

export function tagsColumn(tags: Tags = {}): string {
  return JSON.stringify(mapValues(tags, escapeText));
}

export function infoOf({ key, etag, tags, created, updated, observed }: InfoRow): ItemInfo {
  return {
    key: unescapeText(key),
    etag,
    tags: mapValues(JSON.parse(tags), unescapeText),
    createdAt: new Date(Number(created) * 1000),
    updatedAt: new Date(Number(updated) * 1000),
    observedAt: new Date(Number(observed) * 1000),
  };
}

function mapValues(tags: Tags, change: (value: string) => string): Tags {
  return Object.fromEntries(Object.entries(tags).map(([name, value]) => [name, change(value)]));
}
