// What a graph starts a run with, and what it leaves for the conversation's next run.
import { type BaseMessage, type ContentBlock, HumanMessage, SystemMessage } from "@langchain/core/messages";
import type { BaseCheckpointSaver, CheckpointMetadata, CheckpointTuple } from "@langchain/langgraph-checkpoint";
import type { AdapterContext } from "../adapter.js";
import { type UserPart, userParts } from "../transcript.js";
import type { RunSaver } from "./run-saver.js";

/** Where a conversation's state lies between its runs: the newest checkpoint of the graph and of lasting subgraphs. */
export interface Memory {
  /** `messages` are earlier ones that the state lacks. */
  load(): Promise<{ tuples: CheckpointTuple[]; messages: BaseMessage[] }>;
  save(tuples: CheckpointTuple[]): Promise<void>;
}

/** A session is a thread of the graph's own checkpointer. Callers choose its id, so the thread's has the user too. */
export function sessionMemory(checkpointer: BaseCheckpointSaver, agent: string, context: AdapterContext): Memory {
  const thread_id = JSON.stringify([agent, context.userId, context.conversationId]);
  const newest = (checkpoint_ns: string) => checkpointer.getTuple({ configurable: { thread_id, checkpoint_ns } });
  return {
    async load() {
      const root = await newest("");
      const subgraphs = await Promise.all<CheckpointTuple | undefined>(
        Object(root?.metadata).subgraphs?.map(newest) ?? [],
      );
      const found = [root, ...subgraphs].filter((tuple) => tuple !== undefined);
      return { tuples: found.map((tuple) => ({ ...tuple, config: placed(namespaceOf(tuple)) })), messages: [] };
    },
    async save(tuples) {
      const subgraphs = tuples.map(namespaceOf).filter(Boolean);
      for (const tuple of tuples) {
        const { checkpoint, metadata } = tuple;
        const configurable = { thread_id, checkpoint_ns: namespaceOf(tuple) };
        await checkpointer.put(
          { configurable },
          checkpoint,
          { ...metadata, subgraphs } as never,
          checkpoint.channel_versions,
        );
      }
    },
  };
}

const namespaceOf = ({ config }: CheckpointTuple): string => config.configurable?.checkpoint_ns ?? "";
const placed = (checkpoint_ns: string) => ({ configurable: { checkpoint_ns } });

/** Gives the saver the state that the conversation's last run left. */
export async function firstInput(
  prompt: string,
  { files }: AdapterContext,
  saver: RunSaver,
  memory: Memory | undefined,
): Promise<{ messages: BaseMessage[] }> {
  const { tuples = [], messages: earlier = [] } = (await memory?.load()) ?? {};
  for (const { config, checkpoint, metadata } of tuples)
    await saver.put(config, checkpoint, metadata as CheckpointMetadata);
  const contentBlocks = userParts(prompt, files).map(blockOf);
  return { messages: [...earlier, new HumanMessage(files.length > 0 ? { contentBlocks } : { content: prompt })] };
}

function blockOf(part: UserPart): ContentBlock.Standard {
  if ("text" in part) return { type: "text", text: part.text };
  const { name, mediaType: mimeType, url } = part;
  const type = (["image", "audio", "video"] as const).find((kind) => mimeType.startsWith(`${kind}/`)) ?? "file";
  const content = url.startsWith("data:") ? { data: url.slice(url.indexOf(",") + 1) } : { url };
  return { type, mimeType, ...content, ...(type === "file" && { metadata: { filename: name } }) };
}

/** The whole state, for the conversation's next turn. */
export async function lastingState(saver: RunSaver, state: object, historyLimit: number): Promise<CheckpointTuple[]> {
  return (await saver.lasting()).map(({ config, checkpoint, metadata }) => {
    const { checkpoint_ns } = config.configurable ?? {};
    const values = checkpoint.channel_values;
    // The value of a `DeltaChannel` is spread over earlier checkpoints, which are not kept.
    const deltas = checkpoint_ns ? [] : Object.keys(metadata?.counters_since_delta_snapshot ?? {});
    for (const name of deltas) values[name] ??= Object(state)[name];
    if (Array.isArray(values.messages)) values.messages = newestTurns(values.messages, historyLimit);
    return { config: placed(checkpoint_ns), checkpoint, metadata };
  });
}

/** Cuts before a user's message, so that no tool result loses its call. System messages stay. */
export function newestTurns(messages: BaseMessage[], limit: number): BaseMessage[] {
  const starts = messages.flatMap((message, index) => (HumanMessage.isInstance(message) ? [index] : []));
  const dropped = starts.length - Math.floor(limit / 2);
  const first = dropped > 0 ? (starts[dropped] ?? messages.length) : 0;
  return messages.filter((message, index) => index >= first || SystemMessage.isInstance(message));
}
