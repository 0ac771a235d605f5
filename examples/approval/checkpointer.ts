import { createHash } from "node:crypto";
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
  WRITES_IDX_MAP,
} from "@langchain/langgraph-checkpoint";
import { StateStore } from "foundry-agent-host/storage";

type Place = { thread_id: string; checkpoint_ns: string; checkpoint_id: string };
type Packed = [type: string, base64: string];
type Write = { taskPath: string; taskId: string; index: number; channel: string; value: Packed };

/** One item: a checkpoint, and the writes that its tasks have made so far. Those can arrive before it does. */
interface Entry {
  place: Place;
  saved?: { checkpoint: Packed; metadata: Packed; parentId: string | undefined };
  writes: Record<string, Write>;
}

/** Keeps LangGraph's checkpoints in a StateStore, which gives each user threads of their own. */
export class StateStoreSaver extends BaseCheckpointSaver {
  readonly #store: StateStore<Entry>;
  readonly #lastUpdates = new Map<string, Promise<unknown>>();

  constructor(storeName: string) {
    super();
    this.#store = new StateStore(storeName);
  }

  async getTuple(config: RunnableConfig): Promise<CheckpointTuple | undefined> {
    const place = placeOf(config);
    if (place.checkpoint_id) return this.#load(keyOf(place));
    return (await this.list({ configurable: place }).next()).value;
  }

  /** Newest first. */
  async *list(config: RunnableConfig, options: CheckpointListOptions = {}): AsyncGenerator<CheckpointTuple> {
    const { thread_id, checkpoint_ns, checkpoint_id } = config.configurable ?? {};
    const tags = {
      ...(thread_id !== undefined && { thread: hash(thread_id) }),
      ...(checkpoint_ns !== undefined && { namespace: hash(checkpoint_ns) }),
    };
    const keys = (await this.#store.listAll({ tags })).map(({ key }) => key);
    const before = options.before?.configurable?.checkpoint_id;
    let left = options.limit ?? Number.POSITIVE_INFINITY;
    for (const key of keys.sort().reverse()) {
      if (left <= 0) return;
      if ((before && key >= before) || (checkpoint_id && !key.startsWith(`${checkpoint_id}/`))) continue;
      const tuple = await this.#load(key);
      const metadata: Record<string, unknown> = { ...tuple?.metadata };
      if (!tuple || Object.entries(options.filter ?? {}).some(([name, value]) => metadata[name] !== value)) continue;
      left--;
      yield tuple;
    }
  }

  async put(config: RunnableConfig, checkpoint: Checkpoint, metadata: CheckpointMetadata): Promise<RunnableConfig> {
    const parent = placeOf(config);
    const place = { ...parent, checkpoint_id: checkpoint.id };
    const [packed, parentId] = [await this.#pack(checkpoint), parent.checkpoint_id];
    await this.#update(place, async (entry) => {
      entry.saved = { checkpoint: packed, metadata: await this.#pack(metadata), parentId };
    });
    return { configurable: place };
  }

  putWrites(config: RunnableConfig, writes: PendingWrite[], taskId: string, taskPath = ""): Promise<void> {
    return this.#update(placeOf(config), async (entry) => {
      for (const [position, [channel, value]] of writes.entries()) {
        const index = WRITES_IDX_MAP[channel] ?? position;
        const slot = `${taskId}/${index}`;
        // A task's first result stands. Errors, interrupts and answers have a negative index, and replace the last one.
        if (index >= 0 && slot in entry.writes) continue;
        entry.writes[slot] = { taskPath, taskId, index, channel, value: await this.#pack(value) };
      }
    });
  }

  async deleteThread(threadId: string): Promise<void> {
    for (const { key } of await this.#store.listAll({ tags: { thread: hash(threadId) } }))
      await this.#store.delete(key);
  }

  /** Parallel tasks change one item, so they take turns. Another process's change fails the write, and is not lost. */
  async #update(place: Place, change: (entry: Entry) => Promise<void>): Promise<void> {
    const key = keyOf(place);
    const tags = { thread: hash(place.thread_id), namespace: hash(place.checkpoint_ns) };
    const write = async () => {
      const item = await this.#store.get(key);
      const entry = item?.value ?? { place, writes: {} };
      await change(entry);
      if (item) await this.#store.put(key, entry, { tags, ifMatch: item.etag });
      else await this.#store.create(key, entry, { tags });
    };
    const update = this.#lastUpdates.get(key)?.then(write, write) ?? write();
    this.#lastUpdates.set(key, update);
    await update.finally(() => this.#lastUpdates.get(key) === update && this.#lastUpdates.delete(key));
  }

  async #load(key: string): Promise<CheckpointTuple | undefined> {
    const entry = (await this.#store.get(key))?.value;
    if (!entry?.saved) return undefined;
    const { checkpoint, metadata, parentId } = entry.saved;
    const pendingWrites: CheckpointPendingWrite[] = [];
    for (const { taskId, channel, value } of Object.values(entry.writes).sort(byTask)) {
      pendingWrites.push([taskId, channel, await this.#unpack(value)]);
    }
    return {
      config: { configurable: entry.place },
      parentConfig: parentId ? { configurable: { ...entry.place, checkpoint_id: parentId } } : undefined,
      checkpoint: await this.#unpack(checkpoint),
      metadata: await this.#unpack(metadata),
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

function placeOf({ configurable = {} }: RunnableConfig): Place {
  const { thread_id, checkpoint_ns = "", checkpoint_id = "" } = configurable;
  if (thread_id === undefined) throw new Error("A graph with a checkpointer needs configurable.thread_id.");
  return { thread_id, checkpoint_ns, checkpoint_id };
}

/** Checkpoint ids sort by time, so the keys do too. */
function keyOf({ thread_id, checkpoint_ns, checkpoint_id }: Place): string {
  return `${checkpoint_id}/${hash([thread_id, checkpoint_ns])}`;
}

/** Keys and tags have a length limit, and LangGraph's names have none. */
function hash(value: unknown): string {
  return createHash("sha256").update(JSON.stringify(value)).digest("hex");
}

function byTask(a: Write, b: Write): number {
  return compareWritesSortKeys([a.taskPath, a.taskId, a.index], [b.taskPath, b.taskId, b.index]);
}
