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

interface Remembered {
  tuples: CheckpointTuple[];
  turnIds: readonly string[];
  /** The newest turns that the state has taken in. */
  seen: string[];
}

/** Each message names the turns that made it, so a deleted turn's can be dropped and an overlapping turn's added. */
export function hostMemory(context: AdapterContext, saver: RunSaver): Memory {
  const { recall, remember, earlierRuns, turnIds, deletedTurns, historyLimit } = context;
  const { serde } = saver;
  async function parse(value: unknown): Promise<Remembered | undefined> {
    const json = Object(value).langgraph;
    return json && serde.loadsTyped("json", json);
  }

  return {
    async load() {
      const latest = await parse(await recall());
      const runs = await earlierRuns({
        limit: latest ? WINDOW : Math.max(WINDOW, historyLimit >> 1),
        except: latest?.seen,
      });
      const states = await Promise.all(runs.map(({ remembered }) => parse(remembered)));
      const base = latest ?? states.findLast(Boolean);
      const missed = states.flatMap((state) => (state?.turnIds.some((id) => !base?.seen.includes(id)) ? state : []));
      // These have left no state: a caller sent them along, they wait for an answer, or other code answered them.
      const said = latest ? [] : runs.slice(states.findLastIndex(Boolean) + 1).flatMap(({ entries }) => entries);
      const added = [...missed.flatMap(ownMessages), ...said.flatMap(messageOf)];
      const { tuples = [], seen = [] } = base ?? {};
      const deleted = new Set(await deletedTurns(tuples.flatMap(messagesIn).flatMap(turnsOf)));
      for (const tuple of tuples) {
        const kept = messagesIn(tuple).filter((message) => !turnsOf(message).some((id) => deleted.has(id)));
        if (kept.length < messagesIn(tuple).length) tuple.checkpoint.channel_values.messages = kept;
        // It has to last over a question or a crash, as the run's first checkpoint does.
        Object.assign(tuple.metadata ?? {}, { seen: [...seen, ...missed.flatMap(({ turnIds }) => turnIds)] });
      }
      return { tuples, messages: newestTurns(added, historyLimit) };
    },

    async save(tuples) {
      for (const message of tuples.flatMap(messagesIn)) {
        if (typeof message === "object" && !SystemMessage.isInstance(message))
          message.response_metadata = { turn_ids: turnIds, ...message.response_metadata };
      }
      const seen = [...(Object(await saver.firstMetadata()).seen ?? []), ...turnIds].slice(-3 * WINDOW);
      const [, bytes] = await serde.dumpsTyped({ tuples, turnIds, seen } satisfies Remembered);
      remember({ langgraph: new TextDecoder().decode(bytes) });
    },
  };
}

function messagesIn({ checkpoint: { channel_values: values } }: CheckpointTuple): BaseMessage[] {
  return Array.isArray(values.messages) ? values.messages : [];
}

function turnsOf(message: BaseMessage): string[] {
  return Object(message.response_metadata).turn_ids ?? [];
}

function ownMessages({ tuples, turnIds }: Remembered): BaseMessage[] {
  const root = tuples.filter(({ config }) => !config.configurable?.checkpoint_ns);
  return root.flatMap(messagesIn).filter((message) => turnsOf(message).some((id) => turnIds.includes(id)));
}

function messageOf(entry: HistoryEntry): BaseMessage | [] {
  if (!("role" in entry)) return [];
  return entry.role === "user" ? new HumanMessage(entry.content) : new AIMessage(entry.content);
}
