import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { hasTags, type ItemInfo, type ListFilter, type ListOptions, type Page } from "../items.js";
import { DEFAULT_PAGE_SIZE, splitCursor } from "../limits.js";
import { type Header, hasExpired, infoOf } from "./format.js";
import { headersIn, readListed } from "./header-cache.js";

interface Entry {
  name: string;
  header: Header;
}

/** Lists the items in a folder. Their order is inside the files, so a listing starts from all of their headers. */
export class Listing {
  /** The scan behind the latest listing that has more pages. Without it, paging would take quadratic time. */
  #latest: { id: string; query: string; entries: Entry[] } | undefined;

  async all(folder: string, filter: ListFilter): Promise<ItemInfo[]> {
    return (await scan(folder, filter)).map(({ header }) => infoOf(header));
  }

  async page(folder: string, { tags, order, limit = DEFAULT_PAGE_SIZE, after }: ListOptions): Promise<Page> {
    const [scanId, position] = after ? splitCursor(after) : [];
    const query = JSON.stringify([folder, tags, order]);
    const kept = this.#latest?.id === scanId && this.#latest?.query === query ? this.#latest : undefined;
    const { id, entries } = kept ?? { id: randomUUID(), entries: await scan(folder, { tags, order }) };

    const headers: Header[] = [];
    for (const entry of entries) {
      if (position && !follows(entry.header.position, position, order)) continue;
      const header = kept ? readListed(join(folder, entry.name)) : entry.header;
      if (header?.position === entry.header.position && matches(header, tags)) headers.push(header);
      if (headers.length > limit) break;
    }
    const next = headers.length > limit ? `${id}/${headers[limit - 1]?.position}` : undefined;
    this.#latest = next ? { id, query, entries } : undefined;
    return { items: headers.slice(0, limit).map(infoOf), next };
  }
}

function follows(position: string, other: string, order: ListFilter["order"]): boolean {
  return order === "asc" ? position > other : position < other;
}

async function scan(folder: string, { tags, order }: ListFilter): Promise<Entry[]> {
  const entries: Entry[] = [];
  for (const [name, header] of await headersIn(folder)) if (matches(header, tags)) entries.push({ name, header });
  return entries.sort((one, other) => (follows(one.header.position, other.header.position, order) ? 1 : -1));
}

function matches(header: Header, tags: ListFilter["tags"]): boolean {
  return hasTags(header, tags) && !hasExpired(header);
}
