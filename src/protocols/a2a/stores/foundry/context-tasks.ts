// Finds the tasks of one context without reading the owner's others. A task that this release wrote has a tag for its
// context. Those that Python or release 0.1 wrote have none, so they are scanned once, into an index.
import type { Task } from "@a2a-js/sdk";
import { ignoring } from "../../../../storage/backend.js";
import type { ItemInfo, Tags } from "../../../../storage/items.js";
import { MAX_PAGE_SIZE } from "../../../../storage/limits.js";
import type { StateStore, StoreReader } from "../../../../storage/state-store.js";
import type { Grant, IndexShard } from "./access.js";
import { CONTEXT_TAG, contextTag, OWNER_TAG } from "./keys.js";

type Reader = StoreReader<Record<string, unknown>>;

const TASKS_PER_SHARD = 1000;

/** Newest first. `isWanted` is also asked about a task's ids, state and time alone, which saves reading it. */
export async function* tasksOfContext(
  grant: Grant,
  index: StateStore<IndexShard>,
  contextId: string,
  isWanted: (task: Task) => boolean,
): AsyncGenerator<Task> {
  const { items, owner, format } = grant;
  const reader = await items.read(async (checked) => checked);
  const tag = contextTag(owner, contextId);
  const seen = new Set<string>();
  async function* keys(): AsyncGenerator<string> {
    for await (const page of pages(reader, { [CONTEXT_TAG]: tag }, "desc")) {
      for (const info of page) {
        const outline = format.outlineOf(info, owner);
        seen.add(info.key);
        if (!outline || isWanted(outline)) yield info.key;
      }
    }
    // An earlier task gets its tag when it is answered.
    yield* (await earlierKeys(grant, reader, index, tag)).filter((key) => !seen.has(key));
  }
  for await (const key of keys()) {
    const task = await load(grant, reader, key);
    if (task && isWanted(task)) yield task;
  }
}

async function earlierKeys(
  grant: Grant,
  reader: Reader,
  index: StateStore<IndexShard>,
  tag: string,
): Promise<string[]> {
  const name = (shard: number) => `${grant.owner} ${shard}`;
  const first = (await index.get(name(0)))?.value;
  if (first) {
    const shard = shardOf(tag, first.shards);
    return (shard === 0 ? first : (await index.get(name(shard)))?.value)?.contexts[tag] ?? [];
  }
  const untagged = await scan(grant, reader);
  const length = Math.ceil(untagged.length / TASKS_PER_SHARD) || 1;
  const shards = Array.from({ length }, (): IndexShard => ({ shards: length, contexts: {} }));
  const keysOf = (context: string) => {
    const { contexts } = shards[shardOf(context, length)] as IndexShard;
    contexts[context] ??= [];
    return contexts[context];
  };
  for (const { context, key } of untagged.reverse()) keysOf(context).push(key);
  try {
    for (let shard = length - 1; shard >= 0; shard--) await index.put(name(shard), shards[shard] as IndexShard);
  } catch (error) {
    // One context with very many tasks does not fit, and is scanned each time.
    ignoring("too_large")(error);
  }
  return keysOf(tag);
}

/** Oldest first. It stops at a page on which all tasks are tagged, since the later ones are too. */
async function scan(grant: Grant, reader: Reader): Promise<{ context: string; key: string }[]> {
  const { owner, format } = grant;
  const found = [];
  for await (const page of pages(reader, { [OWNER_TAG]: owner }, "asc")) {
    const untagged = page.filter(({ tags }) => !tags[CONTEXT_TAG]);
    if (untagged.length === 0) break;
    for (const info of untagged) {
      const task = format.outlineOf(info, owner) ?? (await load(grant, reader, info.key));
      if (task) found.push({ context: contextTag(owner, task.contextId), key: info.key });
    }
  }
  return found;
}

async function* pages(reader: Reader, tags: Tags, order: "asc" | "desc"): AsyncGenerator<ItemInfo[]> {
  let after: string | undefined;
  do {
    const { items, next } = await reader.list({ tags, order, after, limit: MAX_PAGE_SIZE });
    yield items;
    after = next;
  } while (after);
}

/** A damaged task is left out, as it is in a listing. */
function load({ owner, format }: Grant, reader: Reader, key: string): Promise<Task | undefined> {
  return reader
    .get(key)
    .then((item) => item && format.taskOf(item, owner))
    .catch(ignoring("unreadable"));
}

function shardOf(tag: string, shards: number): number {
  return Number.parseInt(tag.slice(0, 6), 16) % shards;
}
