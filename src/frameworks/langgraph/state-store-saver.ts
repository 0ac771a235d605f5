// Items are only ever added, so nothing is read before a write and no process can overwrite another's.
import { createHash, randomUUID } from "node:crypto";
import { setImmediate } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import type { RunnableConfig } from "@langchain/core/runnables";
import {
  BaseCheckpointSaver,
  type Checkpoint,
  type CheckpointListOptions,
  type CheckpointMetadata,
  type CheckpointPendingWrite,
  type CheckpointTuple,
  compareWritesSortKeys,
  type PendingWrite,
  uuid6,
  WRITES_IDX_MAP,
} from "@langchain/langgraph-checkpoint";
import { getRequestContext } from "../../index.js";
import {
  type ItemInfo,
  LargeValues,
  StateStore,
  type StateStoreOptions,
  type StoreReader,
} from "../../storage/index.js";

/** A larger batch does not fit into one item. */
const MOST_INLINE_BYTES = 1_000_000;

type Place = { thread_id: string; checkpoint_ns: string; checkpoint_id: string };
type Packed = [type: string, base64: string];
type Write = { checkpointId?: string; taskPath: string; taskId: string; index: number; channel: string; value: Packed };

/** One item: at most one checkpoint, and the tasks' writes that came with it, which may belong to other checkpoints. */
interface Batch {
  place: Place;
  saved?: { checkpoint: Packed; metadata: Packed; parentId: string | undefined };
  writes: Write[];
}

/**
 * A LangGraph checkpointer on a `StateStore`, which gives each user threads of their own. A state may have any size.
 *
 * @example
 * const graph = builder.compile({ checkpointer: new StateStoreSaver("checkpoints") });
 */
export class StateStoreSaver extends BaseCheckpointSaver {
  readonly #store: StateStore<Partial<Batch>>;
  readonly #large: LargeValues;
  /** For each caller's thread, the last batch that is on its way to the store. It is open until its write starts. */
  readonly #queues = new Map<string, { open: Batch | undefined; stored: Promise<void> }>();

  constructor(storeName = "langgraph/checkpoints", options?: StateStoreOptions) {
    super();
    this.#store = new StateStore(storeName, options);
    this.#large = new LargeValues(() => new StateStore(storeName, options));
  }

  async getTuple(config: RunnableConfig): Promise<CheckpointTuple | undefined> {
    const place = placeOf(config);
    // One operation, so that the store's isolation is checked once.
    return this.#store.read(async (reader) => (await this.#tuples(reader, { configurable: place }).next()).value);
  }

  /** Newest first. */
  async *list(config: RunnableConfig, options: CheckpointListOptions = {}): AsyncGenerator<CheckpointTuple> {
    let left = options.limit ?? Number.POSITIVE_INFINITY;
    if (left <= 0) return;
    for await (const tuple of this.#tuples(this.#store, config, options.before?.configurable?.checkpoint_id)) {
      const metadata: Record<string, unknown> = { ...tuple.metadata };
      if (Object.entries(options.filter ?? {}).some(([name, value]) => !isDeepStrictEqual(metadata[name], value)))
        continue;
      yield tuple;
      if (--left <= 0) return;
    }
  }

  async put(config: RunnableConfig, checkpoint: Checkpoint, metadata: CheckpointMetadata): Promise<RunnableConfig> {
    const parent = placeOf(config);
    const place = { ...parent, checkpoint_id: checkpoint.id };
    const parentId = parent.checkpoint_id;
    const saved = { checkpoint: await this.#pack(checkpoint), metadata: await this.#pack(metadata), parentId };
    await this.#enqueue({ place, saved, writes: [] });
    return { configurable: place };
  }

  async putWrites(config: RunnableConfig, writes: PendingWrite[], taskId: string, taskPath = ""): Promise<void> {
    const place = placeOf(config);
    const packing = writes.map(async ([channel, value], position) => {
      const index = WRITES_IDX_MAP[channel] ?? position;
      return { checkpointId: place.checkpoint_id, taskPath, taskId, index, channel, value: await this.#pack(value) };
    });
    await this.#enqueue({ place, writes: await Promise.all(packing) });
  }

  async deleteThread(threadId: string): Promise<void> {
    for (const { key, tags } of await this.#store.listAll({ tags: { thread: hash(threadId) } })) {
      if (tags.large) await this.#large.delete(tags.large);
      await this.#store.delete(key);
    }
  }

  /** Group commit: a task's writes and the checkpoint that follows them take one request. */
  #enqueue(batch: Batch): Promise<void> {
    const { userId, callId } = getRequestContext();
    const name = JSON.stringify([userId, callId, batch.place.thread_id, batch.place.checkpoint_ns]);
    const last = this.#queues.get(name);
    if (last?.open && !(last.open.saved && batch.saved)) {
      last.open.writes = last.open.writes.concat(batch.writes);
      if (batch.saved) Object.assign(last.open, { place: batch.place, saved: batch.saved });
      return last.stored;
    }
    const store = async () => {
      await Promise.allSettled([last?.stored, setImmediate()]);
      queued.open = undefined;
      await this.#write(batch).finally(() => this.#queues.get(name) === queued && this.#queues.delete(name));
    };
    const queued: { open: Batch | undefined; stored: Promise<void> } = { open: batch, stored: store() };
    this.#queues.set(name, queued);
    return queued.stored;
  }

  async #write(batch: Batch): Promise<void> {
    const { place, saved, writes } = batch;
    // Keys and checkpoint ids sort by time.
    const key = `${uuid6(-1)}/${randomUUID()}`;
    const ids = [place.checkpoint_id, ...writes.map(({ checkpointId = "" }) => checkpointId)].sort();
    const text = JSON.stringify(batch);
    const large = Buffer.byteLength(text) > MOST_INLINE_BYTES && randomUUID();
    if (large) await this.#large.create(large, text);
    const tags = {
      thread: hash(place.thread_id),
      namespace: hash(place.checkpoint_ns),
      checkpoint: saved ? place.checkpoint_id : "-",
      first: ids[0] as string,
      last: ids.at(-1) as string,
      ...(large && { large }),
    };
    await this.#store.put(key, large ? {} : batch, { tags });
  }

  async *#tuples(reader: Reader, config: RunnableConfig, before?: string): AsyncGenerator<CheckpointTuple> {
    const { thread_id, checkpoint_ns, checkpoint_id } = config.configurable ?? {};
    const tags = {
      ...(thread_id !== undefined && { thread: hash(thread_id) }),
      ...(checkpoint_ns !== undefined && { namespace: hash(checkpoint_ns) }),
    };
    const items = (await reader.listAll({ tags })).filter((item) => item.tags.thread).map(indexed);
    items.sort((a, b) => (a.key < b.key ? -1 : 1));
    const saved = new Map(items.map((item) => [`${item.checkpoint} ${item.thread} ${item.namespace}`, item]));
    for (const [, { checkpoint: id, thread, namespace }] of [...saved].sort(([a], [b]) => (a < b ? 1 : -1))) {
      if (id === "-" || (before && id >= before) || (checkpoint_id && id !== checkpoint_id)) continue;
      const parts = items.filter(
        (item) => item.first <= id && id <= item.last && item.thread === thread && item.namespace === namespace,
      );
      const batches = await Promise.all(parts.map((item) => this.#read(reader, item)));
      const tuple = await this.#tupleOf(
        id,
        batches.filter((batch) => batch !== undefined),
      );
      if (tuple) yield tuple;
    }
  }

  async #read(reader: Reader, { key, large }: Indexed): Promise<Batch | undefined> {
    if (!large) return (await reader.get(key))?.value as Batch | undefined;
    const stored = await this.#large.get(large);
    return stored && JSON.parse(stored.text);
  }

  /** @param batches Oldest first. */
  async #tupleOf(id: string, batches: Batch[]): Promise<CheckpointTuple | undefined> {
    const { place, saved } = batches.findLast((batch) => batch.saved && batch.place.checkpoint_id === id) ?? {};
    if (!saved) return undefined;
    const slots = new Map<string, Write>();
    // The items of release 0.1's example hold one checkpoint's writes, in an object.
    for (const write of batches.flatMap(({ writes }) => Object.values(writes))) {
      const slot = `${write.taskId}/${write.index}`;
      // A task's first result stands. Errors, interrupts and answers have a negative index, and replace the last one.
      if ((write.checkpointId ?? id) === id && (write.index < 0 || !slots.has(slot))) slots.set(slot, write);
    }
    const pendingWrites: CheckpointPendingWrite[] = [];
    for (const { taskId, channel, value } of [...slots.values()].sort(byTask)) {
      pendingWrites.push([taskId, channel, await this.#unpack(value)]);
    }
    return {
      config: { configurable: place },
      parentConfig: saved.parentId ? { configurable: { ...place, checkpoint_id: saved.parentId } } : undefined,
      checkpoint: await this.#unpack(saved.checkpoint),
      metadata: await this.#unpack(saved.metadata),
      pendingWrites,
    };
  }

  async #pack(value: unknown): Promise<Packed> {
    const [type, bytes] = await this.serde.dumpsTyped(value);
    return [type, Buffer.from(bytes).toString("base64")];
  }

  #unpack<Value>([type, base64]: Packed): Promise<Value> {
    return this.serde.loadsTyped(type, new Uint8Array(Buffer.from(base64, "base64")));
  }
}

type Reader = StoreReader<Partial<Batch>>;

/** What an item's tags say. `checkpoint` is "-" if it has only writes, and all ids in it lie from `first` to `last`. */
type Indexed = Record<"key" | "checkpoint" | "first" | "last", string> &
  Partial<Record<"thread" | "namespace" | "large", string>>;

/** The items of release 0.1's example name their one checkpoint in the key alone. */
function indexed({ key, tags }: ItemInfo): Indexed {
  const id = key.slice(0, key.lastIndexOf("/"));
  return { key, checkpoint: id, first: id, last: id, ...tags };
}

function placeOf({ configurable = {} }: RunnableConfig): Place {
  const { thread_id, checkpoint_ns = "", checkpoint_id = "" } = configurable;
  if (thread_id === undefined) throw new Error("A graph with a checkpointer needs configurable.thread_id.");
  return { thread_id, checkpoint_ns, checkpoint_id };
}

/** Tags have a length limit, and LangGraph's names have none. */
function hash(value: unknown): string {
  return createHash("sha256").update(JSON.stringify(value)).digest("hex");
}

function byTask(a: Write, b: Write): number {
  return compareWritesSortKeys([a.taskPath, a.taskId, a.index], [b.taskPath, b.taskId, b.index]);
}
