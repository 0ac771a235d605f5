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

const SHARDS = 8;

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
    for (const info of items) {
      while (entries[0] && entries[0].at > info.createdAt.getTime()) yield entries.shift() as IndexEntry;
      yield info;
    }
  }
  yield* entries;
}

/** The context's tasks that lack the tag, or are open and so may lose it. It brings their shard up to date. */
async function indexed(search: Search, newest: Page): Promise<IndexEntry[]> {
  const { index, owner, format, tag } = search;
  const name = `${owner} ${shardOf(tag)}`;
  const { before = 0, entries: known = [] } = (await index.get(name))?.value ?? {};
  const entries: IndexEntry[] = [];
  let isBehind = false;
  for await (const page of pagesFrom(newest, search, { [OWNER_TAG]: owner })) {
    isBehind = page !== newest;
    for (const info of page.items.filter(({ createdAt }) => createdAt.getTime() >= before)) {
      if (info.tags[CONTEXT_TAG] && isTerminal(format.outlineOf(info, owner)?.status)) continue;
      const context = await contextOf(search, info);
      if (context && shardOf(context) === shardOf(tag))
        entries.push({ context, key: info.key, at: info.createdAt.getTime() });
    }
    // The time of the last write, in case the service lists by that.
    if ((page.items.at(-1)?.updatedAt.getTime() ?? before) < before) break;
  }
  const all = [...entries, ...known];
  // It ends well before the newest task, since one that was made a moment earlier may not be listed yet.
  const end = newest.items[newest.items.length >> 1]?.createdAt.getTime() ?? 0;
  if (isBehind && end > before) {
    // A shard that has grown too large is built anew, which drops the tasks that have ended or expired since.
    const saving = index.put(name, { before: end, entries: all.filter(({ at }) => at < end) });
    if (!(await saving.catch(ignoring("too_large")))) await index.delete(name);
  }
  return all.filter(({ context }) => context === tag);
}

async function contextOf(search: Search, info: ItemInfo): Promise<string | undefined> {
  if (info.tags[CONTEXT_TAG]) return info.tags[CONTEXT_TAG];
  const task = search.format.outlineOf(info, search.owner) ?? (await load(search, info.key));
  return task && contextTag(search.owner, task.contextId);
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
