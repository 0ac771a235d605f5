// What a graph starts a run with, and what it leaves for the conversation's next run.
import { AIMessage, type BaseMessage, type ContentBlock, HumanMessage, SystemMessage } from "@langchain/core/messages";
import type { CheckpointMetadata, CheckpointTuple } from "@langchain/langgraph-checkpoint";
import type { AgentFile } from "../../index.js";
import type { AdapterContext } from "../adapter.js";
import type { RunSaver } from "./run-saver.js";

/** Gives the saver the state that the conversation's last turn left. Without one, the earlier messages are input. */
export async function firstInput(
  prompt: string,
  context: AdapterContext,
  saver: RunSaver,
): Promise<{ messages: BaseMessage[] }> {
  const { files, historyLimit: limit } = context;
  const memory = Object(await context.recall()).langgraph;
  const tuples: CheckpointTuple[] = memory ? await saver.serde.loadsTyped("json", memory) : [];
  for (const { config, checkpoint, metadata } of tuples)
    await saver.put(config, checkpoint, metadata as CheckpointMetadata);
  const history = memory ? [] : await context.history({ limit });
  const earlier = history.map(({ role, content }) =>
    role === "user" ? new HumanMessage(content) : new AIMessage(content),
  );
  const contentBlocks = [...(prompt ? [{ type: "text" as const, text: prompt }] : []), ...files.map(blockOf)];
  return { messages: [...earlier, new HumanMessage(files.length > 0 ? { contentBlocks } : { content: prompt })] };
}

function blockOf({ name, mediaType: mimeType, bytes, url }: AgentFile): ContentBlock.Standard {
  const type = (["image", "audio", "video"] as const).find((kind) => mimeType.startsWith(`${kind}/`)) ?? "file";
  const content = bytes ? { data: Buffer.from(bytes).toString("base64") } : { url: url as string };
  return { type, mimeType, ...content, ...(type === "file" && { metadata: { filename: name ?? "file" } }) };
}

/** The whole state, for the conversation's next turn. */
export async function memoryOf(saver: RunSaver, state: object, historyLimit: number): Promise<{ langgraph: string }> {
  const tuples = (await saver.lasting()).map(({ config, checkpoint, metadata }) => {
    const { checkpoint_ns } = config.configurable ?? {};
    const values = checkpoint.channel_values;
    // The value of a `DeltaChannel` is spread over earlier checkpoints, which are not kept.
    const deltas = checkpoint_ns ? [] : Object.keys(metadata?.counters_since_delta_snapshot ?? {});
    for (const name of deltas) values[name] ??= Object(state)[name];
    if (Array.isArray(values.messages)) values.messages = newestTurns(values.messages, historyLimit);
    return { config: { configurable: { checkpoint_ns } }, checkpoint, metadata };
  });
  return { langgraph: new TextDecoder().decode((await saver.serde.dumpsTyped(tuples))[1]) };
}

/** Cuts before a user's message, so that no tool result loses its call. System messages stay. */
function newestTurns(messages: BaseMessage[], limit: number): BaseMessage[] {
  const starts = messages.flatMap((message, index) => (HumanMessage.isInstance(message) ? [index] : []));
  const dropped = starts.length - Math.floor(limit / 2);
  const first = dropped > 0 ? (starts[dropped] ?? messages.length) : 0;
  return messages.filter((message, index) => index >= first || SystemMessage.isInstance(message));
}
