import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { StorageError } from "../../foundry/storage-error.js";
import { currentScope } from "../../host/context.js";
import { hasTags, type ItemInfo, type ListFilter, type ListOptions, type Page } from "../items.js";
import { DEFAULT_PAGE_SIZE, splitCursor } from "../limits.js";
import { namesIn } from "./disk.js";
import { type Header, hasExpired, ITEM_SUFFIX, infoOf, readHeader } from "./format.js";

interface Entry {
  path: string;
  header: Header;
}

/** Lists the items in a folder. Their order is inside the files, so a listing starts by reading every header. */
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
      const header = kept ? await readLive(entry.path, tags) : entry.header;
      if (header?.position === entry.header.position) headers.push(header);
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
  const paths = (await namesIn(folder)).filter((name) => name.endsWith(ITEM_SUFFIX)).map((name) => join(folder, name));
  const entries = await Promise.all(paths.map(async (path) => ({ path, header: await readLive(path, tags) })));
  return entries
    .filter((entry): entry is Entry => entry.header !== undefined)
    .sort((one, other) => (follows(one.header.position, other.header.position, order) ? 1 : -1));
}

/** One damaged file does not hide the other items. */
async function readLive(path: string, tags: ListFilter["tags"]): Promise<Header | undefined> {
  try {
    const header = await readHeader(path);
    return header && !hasExpired(header) && hasTags(header, tags) ? header : undefined;
  } catch (error) {
    if (!(error instanceof StorageError)) throw error;
    currentScope().log.warn(`${error.message} It is left out of the list.`);
    return undefined;
  }
}
