import { StorageError } from "../../foundry/storage-error.js";
import type { StorageReply } from "../../foundry/storage-service.js";
import { isJsonObject } from "../../host/json.js";
import type { Descriptor } from "../backend.js";
import type { Item, ItemInfo, Page, Tags } from "../items.js";

export function unreadable(what: string): StorageError {
  return new StorageError("unreadable", `Foundry storage sent ${what}.`);
}

export function readDescriptor({ body }: StorageReply): Descriptor {
  if (!isJsonObject(body)) throw unreadable("a store descriptor that is not a JSON object");
  return {
    userIsolation: body.user_isolation === true,
    itemTtlSeconds: typeof body.item_ttl_seconds === "number" ? body.item_ttl_seconds : undefined,
  };
}

/** @param entry The reply's body, or one entry of its page. */
export function readInfo({ headers, body }: StorageReply, entry: unknown = body): ItemInfo {
  const { key, etag = headers.get("etag"), tags, created_at, updated_at } = isJsonObject(entry) ? entry : ({} as never);
  if (typeof key !== "string" || typeof etag !== "string") throw unreadable("an item without a key or an ETag");
  const now = Date.parse(headers.get("date") ?? "");
  return {
    key,
    etag,
    tags: isJsonObject(tags) ? (tags as Tags) : {},
    createdAt: new Date(Number(created_at ?? Number.NaN) * 1000),
    updatedAt: new Date(Number(updated_at ?? Number.NaN) * 1000),
    observedAt: Number.isNaN(now) ? undefined : new Date(now),
  };
}

export function readItem(reply: StorageReply): Item {
  const value = isJsonObject(reply.body) ? reply.body.value : undefined;
  if (!isJsonObject(value)) throw unreadable("an item whose value is not a JSON object");
  return { ...readInfo(reply), value };
}

export function readPage(reply: StorageReply): Page {
  const { data, has_more, last_id } = isJsonObject(reply.body) ? reply.body : ({} as never);
  if (!Array.isArray(data)) throw unreadable("a page without data");
  if (has_more && (typeof last_id !== "string" || !last_id)) throw unreadable("a page that has more, but no cursor");
  return { items: data.map((entry) => readInfo(reply, entry)), next: has_more ? (last_id as string) : undefined };
}
