// What a hosted graph's tool nodes do besides: hold back a toolbox's marked tools, and save each call by itself.
import { AIMessage, type BaseMessage, ToolMessage } from "@langchain/core/messages";
import type { RunnableConfig } from "@langchain/core/runnables";
import { Command, getConfig, getCurrentTaskInput, task } from "@langchain/langgraph";
import { DENIED } from "../adapter.js";
import type { HeldTools, ToolCall } from "./held-tools.js";

type RunTool = (call: ToolCall, config: RunnableConfig, state: unknown) => Promise<unknown>;

const extended = new WeakSet<object>();

/**
 * Extends the `ToolNode`s of a graph and of its subgraphs, since LangGraph has no hook around a tool call. When the
 * graph runs unhosted, they act as before.
 */
export function extendToolNodes(graph: object): void {
  if (extended.has(graph)) return;
  extended.add(graph);
  const { nodes, graph: inner, bound, tools, runTool } = Object(graph);
  for (const part of [inner, bound, ...Object.values<object>(nodes ?? {})]) if (part) extendToolNodes(part);
  if (runTool) Object.assign(graph, { runTool: hosted(runTool.bind(graph)) });
  else if (Array.isArray(tools) && "func" in graph) throw unsupported("ToolNode.runTool");
}

/** The adapter needs parts of LangGraph that are not public. Without them, finished work would run again. */
export function unsupported(part: string): TypeError {
  return new TypeError(
    `This version of LangGraph lacks ${part}, which fromLangGraph() needs. Use @langchain/langgraph 1.7, or upgrade foundry-agent-host.`,
  );
}

function hosted(runTool: RunTool): RunTool {
  return async (call, config, state) => {
    const held: HeldTools | undefined = config.configurable?.__held_tools;
    if (!held) return runTool(call, config, state);
    const runAllowed = async (config: RunnableConfig) =>
      held.allows(call, config.metadata)
        ? held.approvals
            .runTool({ name: call.name, input: call.args }, () => runTool(call, config, state))
            .finally(() => held.checkConsent(config.metadata?.langgraph_checkpoint_ns))
        : new ToolMessage({ status: "error", content: DENIED, name: call.name, tool_call_id: call.id ?? "" });
    const input = getCurrentTaskInput(config);
    if (!runsSeveralCalls(input)) return runAllowed(config);
    // LangGraph runs a whole node again after an interrupt or a crash, but not the tasks that it has finished.
    const result = await task(`tool_${call.name.replace(/\W/g, "_")}`, () => {
      const own = getConfig() as RunnableConfig;
      // A tool reads the graph's state as its task's input.
      const scratchpad = own.configurable?.__pregel_scratchpad;
      if (!scratchpad) throw unsupported("__pregel_scratchpad");
      scratchpad.currentTaskInput = input;
      return runAllowed({ ...config, ...own });
    })();
    // A stored command comes back as a plain object.
    return ToolMessage.isInstance(result) ? result : new Command(result as object);
  };
}

/** `createAgent` sends each call to a task of its own. A plain `ToolNode` gets the messages, and runs all calls. */
function runsSeveralCalls(input: unknown): boolean {
  if ("lg_tool_call" in Object(input)) return false;
  const messages: BaseMessage[] = Array.isArray(input) ? input : (Object(input).messages ?? []);
  return (messages.findLast((message) => AIMessage.isInstance(message))?.tool_calls?.length ?? 0) > 1;
}
