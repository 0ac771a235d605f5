// A conversation's state where the host keeps history. Each run remembers the whole of it, so that it forks with the
// turns, a failed turn leaves none, and the next run reads one value however long the conversation is.
import { AIMessage, type BaseMessage, HumanMessage, SystemMessage } from "@langchain/core/messages";
import type { CheckpointTuple } from "@langchain/langgraph-checkpoint";
import type { HistoryEntry } from "../../index.js";
import type { AdapterContext } from "../adapter.js";
import { type Memory, newestTurns } from "./conversation.js";
import type { RunSaver } from "./run-saver.js";

/** How many turns back a run looks for others that have overlapped. */
const WINDOW = 20;

/** The turns that a state has taken in: the ids of the newest, and how many came before those. */
interface Seen {
  ids: string[];
  older: number;
}

interface State {
  tuples: CheckpointTuple[];
  seen: Seen;
}

const NO_STATE: State = { tuples: [], seen: { ids: [], older: 0 } };

/** Each message names the turns that made it, so a deleted turn's can be dropped and an overlapping turn's added. */
export function hostMemory(context: AdapterContext, saver: RunSaver): Memory {
  const { recall, remember, earlierRuns, turnIds, deletedTurns, historyLimit } = context;
  const { serde } = saver;
  async function parse(value: unknown): Promise<State | undefined> {
    const json = Object(value).graphState;
    return json && serde.loadsTyped("json", json);
  }

  return {
    async load() {
      const latest = await parse(await recall());
      const limit = latest ? WINDOW : Math.max(WINDOW, historyLimit >> 1);
      const earlier = await earlierRuns({ limit, except: latest?.seen.ids });
      const runs = await Promise.all(
        earlier.map(async ({ turnIds = [], entries, remembered }) => ({
          turnIds,
          entries,
          state: await parse(remembered),
        })),
      );
      const newest = runs.findLastIndex(({ state }) => state);
      const { tuples, seen } = latest ?? runs[newest]?.state ?? NO_STATE;
      const missed = runs.filter((run) => run.state && !hasSeen(seen, run.state.seen));
      const missedIds = missed.flatMap((run) => run.turnIds);
      // These have left no state: a caller sent them along, they wait for an answer, or other code answered them.
      const stateless = latest ? [] : runs.slice(newest + 1);
      // A run that was waiting is in the state as text, which its own messages now replace.
      const dropped = [...missedIds, ...(await deletedTurns(tuples.flatMap(messagesIn).flatMap(turnsOf)))];
      for (const tuple of tuples) {
        const kept = messagesIn(tuple).filter((message) => !isFrom(dropped, message));
        if (kept.length < messagesIn(tuple).length) tuple.checkpoint.channel_values.messages = kept;
        // It has to last over a question or a crash, as the run's first checkpoint does.
        Object.assign(tuple.metadata ?? {}, { seen: extended(seen, missedIds) });
      }
      const added = [
        ...missed.flatMap(({ state, turnIds }) => rootMessages(state as State).filter((each) => isFrom(turnIds, each))),
        ...stateless.flatMap(({ entries, turnIds }) => marked(entries.flatMap(messageOf), turnIds)),
      ];
      return { tuples, messages: newestTurns(added, historyLimit) };
    },

    async save(tuples) {
      marked(tuples.flatMap(messagesIn), turnIds);
      const seen = extended(Object(await saver.firstMetadata()).seen ?? NO_STATE.seen, turnIds);
      const [, bytes] = await serde.dumpsTyped({ tuples, seen } satisfies State);
      remember({ graphState: new TextDecoder().decode(bytes) });
    },
  };
}

function extended({ ids, older }: Seen, turnIds: readonly string[]): Seen {
  const kept = [...ids, ...turnIds].slice(-3 * WINDOW);
  return { ids: kept, older: older + ids.length + turnIds.length - kept.length };
}

/** Whether a state has taken in the run that left another. That run's own last turn is the last that it has seen. */
function hasSeen({ ids, older }: Seen, other: Seen): boolean {
  return ids.includes(other.ids.at(-1) as string) || other.older + other.ids.length <= older;
}

/** A message keeps its first mark. A system prompt gets none, since it is for all turns. */
function marked(messages: BaseMessage[], turn_ids: readonly string[]): BaseMessage[] {
  for (const message of turn_ids.length > 0 ? messages : []) {
    if (typeof message === "object" && !SystemMessage.isInstance(message))
      message.response_metadata = { turn_ids, ...message.response_metadata };
  }
  return messages;
}

function turnsOf(message: BaseMessage): string[] {
  return Object(message.response_metadata).turn_ids ?? [];
}

function isFrom(turnIds: string[], message: BaseMessage): boolean {
  return turnsOf(message).some((id) => turnIds.includes(id));
}

function messagesIn({ checkpoint: { channel_values: values } }: CheckpointTuple): BaseMessage[] {
  return Array.isArray(values.messages) ? values.messages : [];
}

function rootMessages({ tuples }: State): BaseMessage[] {
  return tuples.filter(({ config }) => !config.configurable?.checkpoint_ns).flatMap(messagesIn);
}

function messageOf(entry: HistoryEntry): BaseMessage | [] {
  if (!("role" in entry)) return [];
  return entry.role === "user" ? new HumanMessage(entry.content) : new AIMessage(entry.content);
}
