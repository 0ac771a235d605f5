// Turns what a graph's models and tools do into the agent's output.
import { BaseCallbackHandler } from "@langchain/core/callbacks/base";
import { AIMessage, type BaseMessage, ToolMessage } from "@langchain/core/messages";
import type { ChatGeneration, LLMResult } from "@langchain/core/outputs";
import { isCommand, isGraphBubbleUp } from "@langchain/langgraph";
import type { AgentContext, AgentOutput } from "../../index.js";
import { DENIED, inputOf, logToolFailure } from "../adapter.js";
import type { HeldTools } from "./held-tools.js";

type Callback<Name extends keyof BaseCallbackHandler> = Parameters<
  Extract<BaseCallbackHandler[Name], (...args: never) => unknown>
>;

/** The nodes that `createAgent` makes of middleware, whose models summarize or check and do not answer. */
const MIDDLEWARE_NODE = /\.(before|after)_(agent|model)$/;

/** A model call or tool call that is under way. */
interface Call {
  taskId: string;
  /** A tool call's id and name. */
  id?: string;
  name?: string;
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
  /** Why the latest reply that the caller has heard is not whole. */
  cutOff: string | undefined;
  readonly #emit: (output: AgentOutput) => void;
  readonly #log: AgentContext["log"];
  readonly #byTask: Map<string, AgentOutput[]>;
  readonly #held: HeldTools;
  readonly #calls = new Map<string, Call>();
  /** The namespace of the task that each chain or tool runs in. */
  readonly #tasks = new Map<string, unknown>();
  /** The runs of tools, and of all that they call. */
  readonly #inTools = new Set<string | undefined>();

  /** @param byTask Also gets each output, under the id of its task. */
  constructor({ emit, log }: AgentContext, byTask: Map<string, AgentOutput[]>, held: HeldTools) {
    super();
    this.#emit = emit;
    this.#log = log;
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
  override handleChainStart(...[, , runId, parentId, , metadata]: Callback<"handleChainStart">): void {
    if (this.#inTools.has(parentId)) this.#inTools.add(runId);
    this.#tasks.set(runId, metadata?.langgraph_checkpoint_ns);
  }

  override handleChainEnd(_: unknown, runId: string): void {
    this.#held.checkConsent(this.#tasks.get(runId));
  }

  override handleChainError(error: unknown, runId: string): void {
    this.#held.checkConsent(this.#tasks.get(runId), error);
  }

  override handleChatModelStart(
    ...[, , runId, parentId, , tags = [], metadata = {}]: Callback<"handleChatModelStart">
  ): void {
    const isTagged = tags.includes("nostream") || tags.includes("langsmith:nostream");
    const isInVain = this.#held.lacksConsent(metadata.langgraph_checkpoint_ns);
    const isQuiet =
      isTagged || isInVain || this.#inTools.has(parentId) || MIDDLEWARE_NODE.test(String(metadata.langgraph_node));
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
    const { message, generationInfo } = Object(generations[0]?.[0]) as { message?: AIMessage; generationInfo?: object };
    if (!call || !message) return;
    const cut_off = whyCutOff({ ...generationInfo, ...message.response_metadata });
    if (!call.isQuiet) this.cutOff = cut_off;
    // The graph may make the message its answer later.
    if (cut_off) Object.assign(message.response_metadata, { cut_off });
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
    const call = { taskId: taskIdIn(metadata), id, name };
    this.#calls.set(runId, call);
    this.#tasks.set(runId, metadata.langgraph_checkpoint_ns);
    this.#inTools.add(runId);
    this.show({ type: "tool_call", id, name, input }, call.taskId);
  }

  override handleToolEnd(result: unknown, runId: string): void {
    const { id, taskId } = this.#calls.get(runId) as Required<Call>;
    if (this.#held.lacksConsent(this.#tasks.get(runId))) return;
    // The rest of a command's update is the graph's own state.
    const messages: unknown[] = isCommand(result) ? [Object(result.update).messages].flat() : [result];
    const message = messages.findLast((message) => ToolMessage.isInstance(message));
    this.show({ type: "tool_result", id, output: message?.content ?? (isCommand(result) ? null : result) }, taskId);
  }

  override handleToolError(error: unknown, runId: string): void {
    const { id, name, taskId } = this.#calls.get(runId) as Required<Call>;
    if (isGraphBubbleUp(error as Error) || this.#held.lacksConsent(this.#tasks.get(runId))) return;
    logToolFailure(this.#log, name, error);
    // An exception's own words are not for callers.
    this.show({ type: "tool_result", id, output: "The tool failed." }, taskId);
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

/** Each provider has its own words for this. OpenAI's always says how a reply has ended, unless its stream broke. */
function whyCutOff({
  finish_reason,
  stop_reason,
  status,
  model_provider,
}: Record<string, unknown>): string | undefined {
  const reason = finish_reason ?? stop_reason ?? status;
  if (!reason) return model_provider === "openai" ? "the stream ended" : undefined;
  return /^(length|max_tokens|content_filter|incomplete)$/i.exec(String(reason))?.[0];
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
