// Where a conversation's state lies between its runs. Each run leaves the whole of it, so that it forks with the turns,
// a failed turn leaves none, and the next run reads little however long the conversation is.
import type { BaseCheckpointSaver, CheckpointTuple, SerializerProtocol } from "@langchain/langgraph-checkpoint";
import { copyCheckpoint, uuid6 } from "@langchain/langgraph-checkpoint";
import type { EarlierRun } from "../../index.js";
import type { AdapterContext } from "../adapter.js";
import { type Change, hasSeen, NOTHING_SEEN, type Seen, turnsSeen } from "./overlap.js";

/** The field of a session's checkpoint that is ours. Its metadata would do, but some databases refuse some text there. */
const OWN = "__host";
const MOST_WRITES = 10;

/** What a run leaves. */
export interface State {
  /** The newest checkpoint of the graph, and then those of its lasting subgraphs. */
  tuples: CheckpointTuple[];
  seen: Seen;
  changes?: Change[];
}

/** What a run goes on from. The lists are oldest first. */
export interface Loaded {
  base?: State | undefined;
  /** The runs that overlapped, so that `base` lacks them. */
  missed?: (State & { turnIds: string[] })[];
  /** The runs after `base` that left no state: a caller sent them along, they wait, or other code answered them. */
  stateless?: EarlierRun[];
  /** Whether an earlier run has yet to end, and will have to be found then. */
  hasOpenRun?: boolean;
}

export interface Memory {
  /** The names of this run's turns in a later run's `load()`. */
  turnIds: readonly string[];
  load(): Promise<Loaded>;
  /** @param mayRepeat Set after a crash, before which the run may have saved already. */
  save(state: State, mayRepeat: boolean): Promise<void>;
}

/** Where the host keeps history, each run remembers its state. */
export function hostMemory(context: AdapterContext, serde: SerializerProtocol): Memory {
  async function parse(value: unknown): Promise<State | undefined> {
    const json = Object(value).graphState;
    return json && serde.loadsTyped("json", json);
  }
  return {
    turnIds: context.turnIds,
    async load() {
      const latest = await parse(await context.recall());
      const limit = latest?.seen.reach ?? Math.max(NOTHING_SEEN.reach, context.historyLimit >> 1);
      let runs = await context.earlierRuns({ limit, except: latest?.seen.ids, running: true });
      const newest = latest ? runs.length : runs.findLastIndex(({ remembered }) => Object(remembered).graphState);
      const base = latest ?? (await parse(runs[newest]?.remembered));
      const stateless = runs.slice(newest + 1);
      if (base && !latest && base.seen.reach > NOTHING_SEEN.reach)
        runs = await context.earlierRuns({ limit: base.seen.reach, except: base.seen.ids, running: true });
      const missed = [];
      for (const { turnIds = [], remembered } of runs) {
        const state = await parse(remembered);
        if (base && state && !hasSeen(base.seen, state.seen)) missed.push({ ...state, turnIds });
      }
      return { base, missed, stateless, hasOpenRun: runs.some(({ isOpen }) => isOpen) };
    },
    async save(state) {
      context.remember({ graphState: new TextDecoder().decode((await serde.dumpsTyped(state))[1]) });
    },
  };
}

/** A session is a thread of the graph's own checkpointer. Callers choose its id, so the thread's has the user too. */
export function sessionMemory(checkpointer: BaseCheckpointSaver, agent: string, context: AdapterContext): Memory {
  const thread_id = JSON.stringify([agent, context.userId, context.conversationId]);
  const at = (checkpoint_ns: string) => ({ configurable: { thread_id, checkpoint_ns } });

  /** Two at a time, since some checkpointers read all that they will list. */
  async function* newestFirst(before?: CheckpointTuple["config"]): AsyncGenerator<CheckpointTuple> {
    const page = [];
    for await (const tuple of checkpointer.list(at(""), { limit: 2, before })) page.push(tuple);
    yield* page;
    if (page[1]) yield* newestFirst(page[1].config);
  }

  function put(tuple: CheckpointTuple, id: string, more?: object): Promise<unknown> {
    const checkpoint = { ...copyCheckpoint(tuple.checkpoint), id };
    const versions = checkpoint.channel_versions;
    // Some checkpointers store one value for each version of a field, and turns that overlap count alike.
    for (const field of Object.keys(Object.assign(checkpoint.channel_values, more)))
      versions[field] = Math.floor(Number(versions[field] ?? 1)) + Math.random();
    return checkpointer.put(at(namespaceOf(tuple)), checkpoint, tuple.metadata as never, versions);
  }

  return {
    turnIds: [context.runId],
    async load() {
      const states = new Map<string, State & { turnIds: string[] }>();
      const namespaces = new Set<string>();
      let base: State | undefined;
      for await (const root of newestFirst()) {
        const { [OWN]: own, ...channel_values } = root.checkpoint.channel_values;
        const { seen = NOTHING_SEEN, changes, subgraphs = [], isRepeat } = Object(own);
        const id = seen.ids.at(-1);
        // The base has taken in all that lies before the first write of a state that it knows.
        if (!isRepeat && base?.seen.ids.includes(id) && base !== states.get(id)) break;
        if (states.has(id)) continue;
        const state = {
          tuples: [{ ...root, checkpoint: { ...root.checkpoint, channel_values } }],
          seen,
          changes,
          turnIds: [id],
        };
        states.set(id, state);
        // A slow turn leaves the newest state, but not the fullest.
        if (!base || turnsSeen(seen) > turnsSeen(base.seen)) base = state;
        for (const namespace of subgraphs) namespaces.add(namespace);
      }
      const subgraphs = await Promise.all([...namespaces].map((namespace) => checkpointer.getTuple(at(namespace))));
      base?.tuples.push(...subgraphs.filter((tuple) => tuple !== undefined));
      return {
        base,
        missed: [...states].flatMap(([id, state]) => (base?.seen.ids.includes(id) ? [] : state)).reverse(),
      };
    },
    async save({ tuples: [root, ...subgraphs], seen, changes }, mayRepeat) {
      for (const tuple of subgraphs) await put(tuple, tuple.checkpoint.id);
      // A load stops at the first state that it knows, so a write that others have overtaken is made again.
      for (let tries = 0; root && tries < MOST_WRITES; tries++) {
        const own = { seen, changes, subgraphs: subgraphs.map(namespaceOf), isRepeat: mayRepeat || tries > 0 };
        await put(root, uuid6(-1), { [OWN]: own });
        const newest = await checkpointer.getTuple(at(""));
        if (Object(newest?.checkpoint.channel_values[OWN]).seen?.ids.includes(context.runId)) return;
      }
    },
  };
}

export const namespaceOf = ({ config }: CheckpointTuple): string => config.configurable?.checkpoint_ns ?? "";
