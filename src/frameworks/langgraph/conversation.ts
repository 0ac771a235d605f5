// What a graph starts a run with, and what it leaves for the conversation's next run. Each message names the turns that
// made it, so a deleted turn's can be dropped and an overlapping turn's added.
import { AIMessage, type BaseMessage, type ContentBlock, HumanMessage, SystemMessage } from "@langchain/core/messages";
import type { CheckpointTuple } from "@langchain/langgraph-checkpoint";
import type { HistoryEntry } from "../../index.js";
import type { AdapterContext } from "../adapter.js";
import { type UserPart, userParts } from "../transcript.js";
import { type Memory, namespaceOf, type State } from "./memories.js";
import { changesOf, extended, type Fields, merge, NOTHING_SEEN, type Values } from "./overlap.js";
import type { RunSaver } from "./run-saver.js";

const NO_STATE: State = { tuples: [], seen: NOTHING_SEEN };

/** One run's share of its conversation. */
export interface Conversation {
  graph: object;
  context: AdapterContext;
  saver: RunSaver;
  memory: Memory | undefined;
}

/** Gives the saver the conversation's state, and the graph the messages which that lacks. */
export async function firstInput(prompt: string, conversation: Conversation): Promise<{ messages: BaseMessage[] }> {
  const { files } = conversation.context;
  const contentBlocks = userParts(prompt, files).map(blockOf);
  const said = new HumanMessage(files.length > 0 ? { contentBlocks } : { content: prompt });
  return { messages: [...(await restoreState(conversation)), said] };
}

async function restoreState({ graph, context, saver, memory }: Conversation): Promise<BaseMessage[]> {
  const { base = NO_STATE, missed = [], stateless = [], hasOpenRun = false } = (await memory?.load()) ?? {};
  const leftBy = ({ tuples, changes = [] }: State) => ({ values: valuesIn(tuples[0]), changes });
  merge(fieldsOf(graph), leftBy(base), missed.map(leftBy));
  // A checkpoint's id sorts by time, so each subgraph goes on from the turn that ran it last.
  const subgraphs = [base, ...missed].flatMap(({ tuples }) => tuples.slice(1));
  subgraphs.sort((a, b) => (a.checkpoint.id < b.checkpoint.id ? -1 : 1));
  const tuples = [...base.tuples.slice(0, 1), ...subgraphs];
  const deleted = await context.deletedTurns(tuples.flatMap(messagesIn).flatMap(turnsOf));
  const missedIds = missed.flatMap(({ turnIds }) => turnIds);
  // These have to last over a question or a crash, as the run's first checkpoint does.
  const found = { seen: extended(base.seen, missedIds, hasOpenRun), hasOpenRun };
  for (const tuple of tuples) {
    // A run that was waiting is in the state as text, which its own messages now replace.
    const dropped = namespaceOf(tuple) ? deleted : [...deleted, ...missedIds];
    const kept = messagesIn(tuple).filter((message) => !isFrom(dropped, message));
    if (kept.length < messagesIn(tuple).length) valuesIn(tuple).messages = kept;
    const config = { configurable: { checkpoint_ns: namespaceOf(tuple) } };
    await saver.put(config, tuple.checkpoint, { ...tuple.metadata, ...found } as never);
  }
  const added = [
    ...missed.flatMap(({ tuples, turnIds }) => messagesIn(tuples[0]).filter((each) => isFrom(turnIds, each))),
    ...stateless.flatMap(({ entries, turnIds = [] }) => marked(entries.flatMap(messageOf), turnIds)),
  ];
  return newestTurns(added, context.historyLimit);
}

/** @param result What the graph has returned. */
export async function leaveState(result: Values, { graph, context, saver, memory }: Conversation): Promise<void> {
  if (!memory) return;
  const [first, lasting] = await Promise.all([saver.first(), saver.lasting()]);
  const tuples = lasting.map(({ config, checkpoint, metadata }) => ({ config, checkpoint, metadata }));
  const values = valuesIn(tuples[0]);
  // The value of a `DeltaChannel` is spread over earlier checkpoints, which are not kept.
  for (const name of Object.keys(tuples[0]?.metadata?.counters_since_delta_snapshot ?? {}))
    values[name] ??= result[name];
  for (const tuple of tuples.filter((each) => messagesIn(each).length > 0))
    valuesIn(tuple).messages = marked(newestTurns(messagesIn(tuple), context.historyLimit), memory.turnIds);
  const changes = await changesOf(fieldsOf(graph), [valuesIn(first), values], (field) => saver.writesTo(field));
  const { seen = NOTHING_SEEN, hasOpenRun = false } = Object(first.metadata);
  await memory.save({ tuples, changes, seen: extended(seen, memory.turnIds, hasOpenRun) }, saver.hasGoneOn);
}

/** The channels of the graph's state. `createAgent` wraps its graph. */
function fieldsOf(graph: object): Fields {
  return (Object(graph).graph ?? graph).builder?.channels ?? {};
}

function blockOf(part: UserPart): ContentBlock.Standard {
  if ("text" in part) return { type: "text", text: part.text };
  const { name, mediaType: mimeType, url } = part;
  const type = (["image", "audio", "video"] as const).find((kind) => mimeType.startsWith(`${kind}/`)) ?? "file";
  const content = url.startsWith("data:") ? { data: url.slice(url.indexOf(",") + 1) } : { url };
  return { type, mimeType, ...content, ...(type === "file" && { metadata: { filename: name } }) };
}

/** Cuts before a user's message, so that no tool result loses its call. System messages stay. */
function newestTurns(messages: BaseMessage[], limit: number): BaseMessage[] {
  const starts = messages.flatMap((message, index) => (HumanMessage.isInstance(message) ? [index] : []));
  const dropped = starts.length - Math.floor(limit / 2);
  const first = dropped > 0 ? (starts[dropped] ?? messages.length) : 0;
  return messages.filter((message, index) => index >= first || SystemMessage.isInstance(message));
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

function valuesIn(tuple: CheckpointTuple | undefined): Values {
  return tuple?.checkpoint.channel_values ?? {};
}

function messagesIn(tuple: CheckpointTuple | undefined): BaseMessage[] {
  const { messages } = valuesIn(tuple);
  return Array.isArray(messages) ? messages : [];
}

function messageOf(entry: HistoryEntry): BaseMessage | [] {
  if (!("role" in entry)) return [];
  return entry.role === "user" ? new HumanMessage(entry.content) : new AIMessage(entry.content);
}
