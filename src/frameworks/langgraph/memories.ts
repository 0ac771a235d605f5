// Where a conversation's state lies between its runs. Each run leaves the whole of it, so that it forks with the turns,
// a failed turn leaves none, and the next run reads little however long the conversation is.
import type { BaseCheckpointSaver, CheckpointTuple, SerializerProtocol } from "@langchain/langgraph-checkpoint";
import type { HistoryEntry } from "../../index.js";
import type { AdapterContext } from "../adapter.js";
import { type Change, hasSeen, type Seen, WINDOW } from "./overlap.js";

/** What a run leaves. */
export interface State {
  /** The newest checkpoint of the graph, and then those of its lasting subgraphs. */
  tuples: CheckpointTuple[];
  seen: Seen;
  changes?: Change[];
}

interface EarlierState {
  turnIds: string[];
  entries: HistoryEntry[];
  state: State | undefined;
}

export interface Memory {
  /** The names of this run's turns in a later run's `load()`. */
  turnIds: readonly string[];
  /** The state to go on from, and the runs that it may lack, oldest first. */
  load(): Promise<{ latest: State | undefined; runs: EarlierState[] }>;
  save(state: State): Promise<void>;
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
      const limit = latest ? WINDOW : Math.max(WINDOW, context.historyLimit >> 1);
      const earlier = await context.earlierRuns({ limit, except: latest?.seen.ids });
      const runs = earlier.map(async (run) => ({ turnIds: [], ...run, state: await parse(run.remembered) }));
      return { latest, runs: (await Promise.all(runs)) as EarlierState[] };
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
  return {
    turnIds: [context.runId],
    async load() {
      const states: State[] = [];
      const namespaces = new Set<string>();
      for await (const root of checkpointer.list(at(""), { limit: WINDOW })) {
        const { seen = { ids: [], older: 0 }, changes, subgraphs = [], ...metadata } = Object(root.metadata);
        if (states[0] && hasSeen(states[0].seen, seen)) break;
        states.push({ tuples: [{ ...root, metadata }], seen, changes });
        for (const namespace of subgraphs) namespaces.add(namespace);
      }
      const [latest, ...others] = states;
      const subgraphs = await Promise.all([...namespaces].map((namespace) => checkpointer.getTuple(at(namespace))));
      latest?.tuples.push(...subgraphs.filter((tuple) => tuple !== undefined));
      return {
        latest,
        runs: others.reverse().map((state) => ({ turnIds: state.seen.ids.slice(-1), entries: [], state })),
      };
    },
    async save({ tuples, seen, changes }) {
      const subgraphs = tuples.map(namespaceOf).filter(Boolean);
      for (const tuple of tuples) {
        const { channel_values: values, channel_versions: versions } = tuple.checkpoint;
        // Some checkpointers store one value for each version of a field, and turns that overlap count alike.
        for (const field of Object.keys(values))
          versions[field] = Math.floor(Number(versions[field] ?? 1)) + Math.random();
        const metadata = { ...tuple.metadata, ...(tuple === tuples[0] && { seen, changes, subgraphs }) };
        await checkpointer.put(at(namespaceOf(tuple)), tuple.checkpoint, metadata as never, versions);
      }
    },
  };
}

export const namespaceOf = ({ config }: CheckpointTuple): string => config.configurable?.checkpoint_ns ?? "";
