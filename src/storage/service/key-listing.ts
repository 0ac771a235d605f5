import { StorageError } from "../../foundry/storage-error.js";
import type { StorageService } from "../../foundry/storage-service.js";
import { ignoring } from "../backend.js";
import { hasTags, type ItemInfo, type ListFilter, type ListOptions, type Page } from "../items.js";
import { DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE, splitCursor } from "../limits.js";
import { withoutStamp } from "../write-stamp.js";
import { readPage, unreadable } from "./replies.js";

const RESTARTS = 3;

/**
 * Lists a store's keys. The service's cursor names an item, and leads nowhere once that item is deleted. So ours also
 * holds the item's time of creation, by which the place can be found again.
 */
export class KeyListing {
  readonly #service: StorageService;
  readonly #path: string;

  constructor(service: StorageService, storePath: string) {
    this.#service = service;
    this.#path = `${storePath}/items:keys`;
  }

  async page(options: ListOptions): Promise<Page> {
    const { items, next } = await (options.after ? this.#resume(options, options.after) : this.#request(options));
    return {
      // The service is reported to match tags wrongly at times.
      items: items.filter((item) => hasTags(item, options.tags)).map(withoutStamp),
      next: next && `${items.at(-1)?.createdAt.getTime()}/${next}`,
    };
  }

  async all(filter: ListFilter): Promise<ItemInfo[]> {
    const found = new Map<string, ItemInfo>();
    const cursors = new Map<string, number>();
    let after: string | undefined;
    do {
      const { items, next } = await this.page({ ...filter, limit: MAX_PAGE_SIZE, after });
      for (const item of items) found.set(item.key, item);
      after = follow(next, cursors);
    } while (after);
    return [...found.values()];
  }

  async #resume(options: ListOptions, after: string): Promise<Page> {
    const [createdAt, cursor] = splitCursor(after);
    const page = await this.#request({ ...options, after: cursor });
    if (!leadsNowhere(page)) return page;
    for (let restart = 0; restart < RESTARTS; restart++) {
      const found = await this.#seek(options, Number(createdAt));
      if (found) return found;
    }
    throw new StorageError("unavailable", "Items kept vanishing while they were being listed.", { transient: true });
  }

  /** The first page that reaches a time of creation. `undefined` when a cursor on the way led nowhere too. */
  async #seek(options: ListOptions, createdAt: number): Promise<Page | undefined> {
    const isPassed = (item: ItemInfo) =>
      options.order === "asc" ? item.createdAt.getTime() < createdAt : item.createdAt.getTime() > createdAt;
    const cursors = new Map<string, number>();
    for (let after: string | undefined; ; ) {
      const page = await this.#request({ ...options, after });
      if (after && leadsNowhere(page)) return undefined;
      const items = page.items.filter((item) => !isPassed(item));
      if (items.length > 0 || !page.next) return { items, next: page.next };
      after = follow(page.next, cursors);
    }
  }

  async #request({ tags = {}, limit = DEFAULT_PAGE_SIZE, after, order = "desc" }: ListOptions): Promise<Page> {
    const filters = Object.fromEntries(Object.entries(tags).map(([name, value]) => [`tags.${name}`, value]));
    const reply = await this.#service
      .request({ method: "GET", path: this.#path, query: { ...filters, limit, after, order } })
      .catch(ignoring("not_found"));
    return reply ? readPage(reply) : { items: [], next: undefined };
  }
}

function leadsNowhere({ items, next }: Page): boolean {
  return items.length === 0 && !next;
}

/** Finding a lost place again can lead back over earlier pages, so a cursor may come up a few times. */
function follow(cursor: string | undefined, uses: Map<string, number>): string | undefined {
  if (cursor === undefined) return undefined;
  const earlier = uses.get(cursor) ?? 0;
  if (earlier > RESTARTS) throw unreadable("pages that go round in a circle");
  uses.set(cursor, earlier + 1);
  return cursor;
}
