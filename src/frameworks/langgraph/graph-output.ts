// Turns what a graph's models and tools do into the agent's output.
import { AsyncResource } from "node:async_hooks";
import { BaseCallbackHandler } from "@langchain/core/callbacks/base";
import { AIMessage, type BaseMessage, ToolMessage } from "@langchain/core/messages";
import type { ChatGeneration, LLMResult } from "@langchain/core/outputs";
import { isCommand, isGraphBubbleUp } from "@langchain/langgraph";
import type { AgentOutput } from "../../index.js";
import { DENIED, inputOf } from "../adapter.js";
import type { HeldTools } from "./held-tools.js";

type Callback<Name extends keyof BaseCallbackHandler> = Parameters<
  Extract<BaseCallbackHandler[Name], (...args: never) => unknown>
>;

/** The nodes that `createAgent` makes of middleware, whose models summarize or check and do not answer. */
const MIDDLEWARE_NODE = /\.(before|after)_(agent|model)$/;

/** A model call or tool call that is under way. */
interface Call {
  taskId: string;
  /** A tool call's id. */
  id?: string;
  /** Whether a model's words are not meant for the caller. */
  isQuiet?: boolean;
  hasStreamed?: boolean;
  hasSpoken?: boolean;
  model?: string | undefined;
}

export class GraphOutput extends BaseCallbackHandler {
  name = "foundry-agent-host";
  /** Makes `model.invoke()` stream. */
  lc_prefer_streaming = true;
  // Output must be there before its task saves, and a held tool must not run.
  override awaitHandlers = true;
  override raiseError = true;
  /** All of the run's text so far. */
  text = "";
  readonly #emit: (output: AgentOutput) => void;
  readonly #byTask: Map<string, AgentOutput[]>;
  readonly #held: HeldTools;
  readonly #calls = new Map<string, Call>();
  /** The runs of tools, and of all that they call. */
  readonly #inTools = new Set<string | undefined>();

  /** @param byTask Also gets each output, under the id of its task. */
  constructor(emit: (output: AgentOutput) => void, byTask: Map<string, AgentOutput[]>, held: HeldTools) {
    super();
    // The graph may be running inside a step, which must not keep this output a second time.
    this.#emit = AsyncResource.bind(emit);
    this.#byTask = byTask;
    this.#held = held;
  }

  show(output: AgentOutput, taskId?: string): void {
    if (typeof output === "string") this.text += output;
    this.#emit(output);
    if (taskId === undefined) return;
    const outputs = this.#byTask.get(taskId) ?? [];
    outputs.push(typeof output === "string" && typeof outputs.at(-1) === "string" ? outputs.pop() + output : output);
    this.#byTask.set(taskId, outputs);
  }

  /** Starts a new message, as a paragraph of its own. */
  say(text: string, taskId?: string): void {
    this.show(this.text ? `\n\n${text}` : text, taskId);
  }

  /** The parent's id is the fourth argument, whatever LangChain's types call it. */
  override handleChainStart(...[, , runId, parentId]: Callback<"handleChainStart">): void {
    if (this.#inTools.has(parentId)) this.#inTools.add(runId);
  }

  override handleChatModelStart(
    ...[, , runId, parentId, , tags = [], metadata = {}]: Callback<"handleChatModelStart">
  ): void {
    const isTagged = tags.includes("nostream") || tags.includes("langsmith:nostream");
    const isQuiet = isTagged || this.#inTools.has(parentId) || MIDDLEWARE_NODE.test(String(metadata.langgraph_node));
    this.#calls.set(runId, {
      taskId: taskIdIn(metadata),
      isQuiet,
      model: metadata.ls_model_name as string | undefined,
    });
  }

  override handleLLMNewToken(...[token, , runId, , , fields]: Callback<"handleLLMNewToken">): void {
    const call = this.#calls.get(runId);
    if (!call) return;
    call.hasStreamed = true;
    this.#speak(call, (fields?.chunk as ChatGeneration | undefined)?.message ?? new AIMessage(token));
  }

  override handleLLMEnd({ generations }: LLMResult, runId: string): void {
    const call = this.#calls.get(runId);
    const message = (generations[0]?.[0] as ChatGeneration | undefined)?.message as AIMessage | undefined;
    if (!call || !message) return;
    if (!call.hasStreamed) this.#speak(call, message);
    if (!message.usage_metadata) return;
    const { input_tokens: inputTokens = 0, output_tokens: outputTokens = 0 } = message.usage_metadata;
    this.show({ type: "usage", inputTokens, outputTokens, model: call.model }, call.taskId);
  }

  override handleToolStart(
    ...[, text, runId, , , metadata = {}, name = "tool", callId]: Callback<"handleToolStart">
  ): void {
    const [id, input] = [callId || runId, inputIn(text)];
    // This holds back the tools that are called from anywhere but an extended node.
    if (!this.#held.allows({ id: callId, name, args: input }, metadata)) throw new Error(DENIED);
    const call = { taskId: taskIdIn(metadata), id };
    this.#calls.set(runId, call);
    this.#inTools.add(runId);
    this.show({ type: "tool_call", id, name, input }, call.taskId);
  }

  override handleToolEnd(result: unknown, runId: string): void {
    const { id, taskId } = this.#calls.get(runId) as Required<Call>;
    // The rest of a command's update is the graph's own state.
    const messages: unknown[] = isCommand(result) ? [Object(result.update).messages].flat() : [result];
    const message = messages.findLast((message) => ToolMessage.isInstance(message));
    this.show({ type: "tool_result", id, output: message?.content ?? (isCommand(result) ? null : result) }, taskId);
  }

  override handleToolError(error: unknown, runId: string): void {
    const { id, taskId } = this.#calls.get(runId) as Required<Call>;
    // An exception's own words are not for callers.
    if (!isGraphBubbleUp(error as Error)) this.show({ type: "tool_result", id, output: "The tool failed." }, taskId);
  }

  #speak(call: Call, { contentBlocks }: BaseMessage): void {
    for (const block of call.isQuiet ? [] : contentBlocks) {
      if (block.type === "reasoning" && block.reasoning)
        this.show({ type: "reasoning", text: block.reasoning }, call.taskId);
      if (block.type !== "text" || !block.text) continue;
      if (call.hasSpoken) this.show(block.text, call.taskId);
      else this.say(block.text, call.taskId);
      call.hasSpoken = true;
    }
  }
}

/** A task's namespace ends in `node:id`. */
function taskIdIn(metadata: Record<string, unknown>): string {
  return String(metadata.langgraph_checkpoint_ns).split(":").at(-1) as string;
}

/** LangChain gives a tool's input as JSON, unless it is plain text. */
function inputIn(text: string): unknown {
  const value = inputOf(text);
  return Object(value).type === "tool_call" ? Object(value).args : value;
}
