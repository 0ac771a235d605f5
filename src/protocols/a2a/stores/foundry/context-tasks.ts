// Finds the tasks of one context without listing all of the owner's. A task that this release wrote has a tag for its
// context. Python and release 0.1 write none, and remove it from a task that they answer, and they may still be serving.
// So the owner's newest tasks are always looked through, and an index has the older ones that the tag may not find.
import type { Task } from "@a2a-js/sdk";
import { ignoring } from "../../../../storage/backend.js";
import type { ItemInfo, Page, Tags } from "../../../../storage/items.js";
import { MAX_PAGE_SIZE } from "../../../../storage/limits.js";
import type { StateStore, StoreReader } from "../../../../storage/state-store.js";
import { isTerminal } from "../../task/states.js";
import type { Grant, IndexEntry, IndexShard } from "./access.js";
import { CONTEXT_TAG, contextTag, OWNER_TAG } from "./keys.js";

type Search = Grant & { reader: StoreReader<Record<string, unknown>>; index: StateStore<IndexShard>; tag: string };

/** Each holds about 5,000 tasks. */
const SHARDS = 32;
const MOST_LOADED = 10_000;

/** The contexts of tasks whose ids are too long for any tag, which each take a read to learn. */
const loadedContexts = new Map<string, string | undefined>();

/** Newest first. `isWanted` is also asked about a task's ids, state and time alone, which saves reading it. */
export async function* tasksOfContext(
  grant: Grant,
  index: StateStore<IndexShard>,
  contextId: string,
  isWanted: (task: Task) => boolean,
): AsyncGenerator<Task> {
  const reader = await grant.items.read(async (checked) => checked);
  const search = { ...grant, reader, index, tag: contextTag(grant.owner, contextId) };
  const seen = new Set<string>();
  for await (const found of candidates(search)) {
    if (seen.has(found.key)) continue;
    seen.add(found.key);
    const outline = "tags" in found && grant.format.outlineOf(found, grant.owner);
    const task = (!outline || isWanted(outline)) && (await load(search, found.key));
    if (task && isWanted(task)) yield task;
  }
}

/** Newest first. A task can come twice. */
async function* candidates(search: Search): AsyncGenerator<ItemInfo | IndexEntry> {
  const newest = await list(search, { [OWNER_TAG]: search.owner });
  for (const info of newest.items) if ((await contextOf(search, info)) === search.tag) yield info;
  if (!newest.next) return;

  const tags = { [CONTEXT_TAG]: search.tag };
  const [entries, tagged] = await Promise.all([indexed(search, newest), list(search, tags)]);
  for await (const { items } of pagesFrom(tagged, search, tags)) {
    // One that was made since the first look would be out of order here.
    for (const info of items.filter(({ createdAt }) => createdAt.getTime() <= endOf(newest))) {
      while (entries[0] && entries[0].at >= info.createdAt.getTime()) yield entries.shift() as IndexEntry;
      yield info;
    }
  }
  yield* entries;
}

/** The context's entries in the index, newest first. A shard that is more than a page behind is brought up to date. */
async function indexed(search: Search, newest: Page): Promise<IndexEntry[]> {
  const { index, owner, tag } = search;
  const { before = 0, entries: known = [] } = (await index.get(`${owner} ${shardOf(tag)}`))?.value ?? {};
  const all = [...(await entriesSince(before, search, newest)), ...known];
  // It ends well before the newest task, since one that was made a moment earlier may not be listed yet.
  const end = newest.items[newest.items.length >> 1]?.createdAt.getTime() ?? 0;
  async function save(shard: number): Promise<void> {
    const entries = all.filter(({ context, at }) => at < end && shardOf(context) === shard);
    const isSaved = await index.put(`${owner} ${shard}`, { before: end, entries }).catch(ignoring("too_large"));
    // It is then built anew, without the tasks that have expired.
    if (!isSaved) await index.delete(`${owner} ${shard}`);
  }
  // A scan of all the owner's tasks serves every shard.
  const shards = before === 0 ? [...Array(SHARDS).keys()] : [shardOf(tag)];
  if (before <= endOf(newest) && before < end) await Promise.all(shards.map(save));
  return all.filter(({ context }) => context === tag);
}

/** The tasks that lack the tag, or are open and so may lose it. Those of the same context and second keep their order. */
async function entriesSince(time: number, search: Search, newest: Page): Promise<IndexEntry[]> {
  const { owner, format } = search;
  const entries: IndexEntry[] = [];
  const moments = new Set<string>();
  for await (const page of pagesFrom(newest, search, { [OWNER_TAG]: owner })) {
    for (const info of page.items) {
      const at = info.createdAt.getTime();
      const context = at >= time && (await contextOf(search, info));
      if (!context) continue;
      entries.push({ context, key: info.key, at });
      if (!info.tags[CONTEXT_TAG] || !isTerminal(format.outlineOf(info, owner)?.status)) moments.add(context + at);
    }
    if (endOf(page) < time) break;
  }
  return entries.filter(({ context, at }) => moments.has(context + at));
}

/** No task after this page was made later, whether the service lists by creation or by the last write. */
function endOf({ items }: Page): number {
  return items.at(-1)?.updatedAt.getTime() ?? Number.POSITIVE_INFINITY;
}

async function contextOf(search: Search, info: ItemInfo): Promise<string | undefined> {
  const { format, owner } = search;
  if (info.tags[CONTEXT_TAG]) return info.tags[CONTEXT_TAG];
  const outline = format.outlineOf(info, owner);
  if (outline) return contextTag(owner, outline.contextId);
  const version = `${info.key} ${info.etag}`;
  if (!loadedContexts.has(version)) {
    const task = await load(search, info.key);
    if (loadedContexts.size >= MOST_LOADED) loadedContexts.clear();
    loadedContexts.set(version, task && contextTag(owner, task.contextId));
  }
  return loadedContexts.get(version);
}

function list({ reader }: Search, tags: Tags, after?: string): Promise<Page> {
  return reader.list({ tags, order: "desc", after, limit: MAX_PAGE_SIZE });
}

async function* pagesFrom(first: Page, search: Search, tags: Tags): AsyncGenerator<Page> {
  for (let page = first; ; page = await list(search, tags, page.next)) {
    yield page;
    if (!page.next) return;
  }
}

/** A damaged task is left out, as it is in a listing. */
function load({ owner, format, reader }: Search, key: string): Promise<Task | undefined> {
  return reader
    .get(key)
    .then((item) => item && format.taskOf(item, owner))
    .catch(ignoring("unreadable"));
}

function shardOf(tag: string): number {
  return Number.parseInt(tag.slice(0, 6), 16) % SHARDS;
}
