import { BaseCallbackHandler } from "@langchain/core/callbacks/base";
import { type BaseMessage, HumanMessage } from "@langchain/core/messages";
import { Command, GraphRecursionError, INTERRUPT, type Interrupt, type StateSnapshot } from "@langchain/langgraph";
import type { StandardSchemaV1 as Schema } from "@standard-schema/spec";
import { type AgentContext, AgentError, type AgentOutput, type Approval, deferConsent } from "../../index.js";
import { type AdaptedAgent, type AdapterDefinition, defineAdapter, incomplete, modelFailure } from "../adapter.js";
import { type Conversation, firstInput, leaveState } from "./conversation.js";
import { GraphOutput } from "./graph-output.js";
import { HeldTools } from "./held-tools.js";
import { answerTo } from "./interrupts.js";
import { hostMemory, sessionMemory } from "./memories.js";
import { RunSaver } from "./run-saver.js";
import { extendToolNodes, unsupported } from "./tool-nodes.js";

/** A compiled graph whose state has `messages`: a `StateGraph`, or what `createAgent` or `createReactAgent` returns. */
export interface MessagesGraph {
  invoke(input: never, config: never): Promise<unknown>;
  getState(config: never): unknown;
}

type State = { messages?: BaseMessage[]; structuredResponse?: unknown; [INTERRUPT]?: Interrupt[] };

/**
 * Makes an agent of a LangGraph graph. The host keeps the graph's state. Only on Invocations, which has no history, does
 * a session's state go to the graph's own checkpointer, if it has one.
 *
 * @param graph A function is called in every turn, for a graph whose tools must be loaded as the turn's user.
 * @example
 * const graph = createAgent({ model, tools: [lookUpOrder] });
 * await serve(fromLangGraph(graph, { name: "support", description: "Answers questions about orders." }));
 */
export function fromLangGraph<
  Input extends Schema | undefined = undefined,
  Output extends Schema | undefined = undefined,
>(
  graph: MessagesGraph | ((context: AgentContext) => MessagesGraph | Promise<MessagesGraph>),
  definition: AdapterDefinition<Input, Output>,
): AdaptedAgent<Input, Output> {
  if (typeof graph !== "function") prepared(graph);
  return defineAdapter(definition, async (prompt, context) => {
    const compiled = typeof graph === "function" ? prepared(await graph(context)) : graph;
    const saver = new RunSaver(context);
    const held = new HeldTools(context.approvals);
    const output = new GraphOutput(context, saver.outputs, held);
    const { checkpointer } = Object(compiled);
    const memory = context.keepsHistory
      ? hostMemory(context, saver.serde)
      : checkpointer && sessionMemory(checkpointer, definition.name, context);
    const conversation = { graph: compiled, context, saver, memory };
    const state = await runGraph(prompt, conversation, output, held).catch((error) => {
      throw failureOf(error);
    });
    const last = state.messages?.at(-1);
    const cutOff = output.cutOff ?? Object(last?.response_metadata).cut_off;
    if (cutOff) throw incomplete(cutOff);
    await leaveState(state, conversation);
    if (state.structuredResponse !== undefined && (definition.output || !output.text)) return state.structuredResponse;
    // A node may write the last message itself, and `returnDirect` makes it a tool's.
    const text = !last || HumanMessage.isInstance(last) ? "" : last.text;
    if (!output.text.endsWith(text)) output.say(text);
    return output.text ? undefined : "";
  });
}

function prepared(graph: MessagesGraph): MessagesGraph {
  if (typeof graph?.invoke !== "function")
    throw new TypeError("fromLangGraph() takes a compiled graph. Call compile() first.");
  if (typeof Object(graph).checkpointer === "boolean")
    throw new TypeError("fromLangGraph() takes a graph with a checkpointer or without, but not true or false.");
  extendToolNodes(graph);
  return graph;
}

/** Runs the graph to its end, from wherever the run has saved it, and asks the caller at each interrupt. */
async function runGraph(
  prompt: string,
  conversation: Conversation & { graph: MessagesGraph },
  output: GraphOutput,
  held: HeldTools,
): Promise<State> {
  const { graph, context, saver } = conversation;
  // LangGraph has no public way to give a checkpointer to one call, so no node starts unless this way has worked.
  const configurable = { thread_id: context.runId, __pregel_checkpointer: saver, __held_tools: held };
  const check = Object.assign(
    BaseCallbackHandler.fromMethods({
      handleChainStart(...[, , , , , metadata]: unknown[]) {
        if (Object(metadata).langgraph_node && !saver.wasRead) throw unsupported("__pregel_checkpointer");
      },
    }),
    { awaitHandlers: true, raiseError: true },
  );
  const config = () =>
    ({
      configurable: { ...configurable },
      durability: "sync",
      signal: context.signal,
      callbacks: [output, check],
    }) as never;
  let resume: Record<string, unknown> | undefined;

  async function goOn(): Promise<{ state: State } | { interrupts: Interrupt[] }> {
    // LangGraph takes a start with no input as leave to pass a breakpoint, and after a crash nobody has given that.
    const mayBeAtBreakpoint =
      saver.hasGoneOn && (Object(graph).interruptBefore?.length || Object(graph).interruptAfter?.length);
    if (mayBeAtBreakpoint) return { interrupts: await saver.pause([await breakpoint()]) };
    const input = saver.isEmpty ? await firstInput(prompt, conversation) : resume ? new Command({ resume }) : null;
    const state = (await deferConsent(
      (pause) => held.deferConsent(pause),
      () => graph.invoke(input as never, config()),
    )) as State;
    const interrupts = state[INTERRUPT];
    return interrupts
      ? { interrupts: await saver.pause(interrupts.length > 0 ? interrupts : [await breakpoint()]) }
      : { state };
  }

  /** `interruptBefore` and `interruptAfter` ask nothing, so the caller approves the open tool calls or the next nodes. */
  async function breakpoint(): Promise<Interrupt> {
    const { values, next } = (await graph.getState(config())) as StateSnapshot;
    const calls = values.messages?.at(-1)?.tool_calls;
    return { value: { actionRequests: calls?.length ? calls : next.map((name) => ({ name, args: {} })) } };
  }

  const starts = new Map<string, Approval[]>();
  /** A call that has finished has used up its yeses. It has started once for each time that it was asked about. */
  function showAgain(old: AgentOutput): void {
    output.show(old);
    if (typeof old === "string") return;
    if (old.type === "tool_call") starts.set(old.id, [...(starts.get(old.id) ?? []), old]);
    if (old.type === "tool_result") for (const call of starts.get(old.id) ?? []) context.approvals.take(call);
  }

  for (;;) {
    const stop = await saver.restore(showAgain, goOn);
    if ("state" in stop) return stop.state;
    resume = undefined;
    for (const interrupt of stop.interrupts) {
      const answer = await answerTo(interrupt, context, held);
      if (interrupt.id) {
        resume = Object.assign(resume ?? {}, { [interrupt.id]: answer });
        held.answers.set(interrupt.id, answer);
      } else if (Object(answer).decisions?.some(({ type }: { type: string }) => type !== "approve")) {
        throw new AgentError("NOT_APPROVED", "The run was stopped, since its next step was not approved.", {
          status: 409,
        });
      }
    }
  }
}

/** Middleware wraps an error, and parallel nodes fail together. */
function failureOf(error: unknown): unknown {
  if (error instanceof GraphRecursionError) return incomplete("too many steps");
  for (let cause = error, depth = 0; cause && depth < 20; depth++) {
    const failure = modelFailure(cause);
    if (failure instanceof AgentError) return failure;
    cause = cause instanceof AggregateError ? cause.errors[0] : Object(cause).cause;
  }
  return error;
}
