// Makes steps of the model calls, tools and approval rules in an agent's settings.
import { gateway, type LanguageModel, type Tool, type ToolLoopAgentSettings, type ToolSet } from "ai";
import type { AgentContext } from "../../index.js";
import { DENIED, requiresApproval } from "../adapter.js";
import { overriding, type Steps } from "../steps.js";

type Model = Extract<LanguageModel, { specificationVersion: "v3" }>;
type Part = Awaited<ReturnType<Model["doStream"]>>["stream"] extends ReadableStream<infer Chunk> ? Chunk : never;
/** `toolApproval` is new in AI SDK 7. */
export type Settings = ToolLoopAgentSettings<never, ToolSet> & { toolApproval?: object };

export function stepped<Call extends Settings>(call: Call, steps: Steps, emit: AgentContext["emit"]): Call {
  const { model, tools, toolApproval, prepareStep } = call;
  const ruleOf = (rule: unknown) => steppedRule(rule, steps);
  return {
    ...call,
    model: steppedModel(model, steps, emit),
    tools: tools && mapValues(tools, (tool, name) => steppedTool(tool, name, steps)),
    toolApproval: typeof toolApproval === "object" ? mapValues(toolApproval, ruleOf) : ruleOf(toolApproval),
    async prepareStep(options) {
      const step = await prepareStep?.({ ...options, model });
      return step?.model ? { ...step, model: steppedModel(step.model, steps, emit) } : step;
    },
  };
}

/** The caller gets the reply as it comes. The SDK gets it once it is stored, and so runs no tool before that. */
function steppedModel(given: LanguageModel, steps: Steps, emit: AgentContext["emit"]): Model {
  const provider = globalThis.AI_SDK_DEFAULT_PROVIDER ?? gateway;
  const model = (typeof given === "string" ? provider.languageModel(given) : given) as Model;
  function show(part: Part): void {
    if (part.type === "reasoning-delta") emit({ type: "reasoning", text: part.delta });
    else if (part.type === "tool-result" && !part.preliminary) {
      emit({ type: "tool_result", id: part.toolCallId, output: part.result });
    } else if (part.type === "tool-call" && part.providerExecuted) {
      emit({ type: "tool_call", id: part.toolCallId, name: part.toolName, input: JSON.parse(part.input || "{}") });
    } else if (part.type === "finish") {
      const [inputTokens = 0, outputTokens = 0] = [part.usage.inputTokens?.total, part.usage.outputTokens?.total];
      emit({ type: "usage", inputTokens, outputTokens, model: model.modelId });
    }
  }
  return overriding(model, {
    async doStream(options) {
      const parts = await steps.model(async (say) => {
        const parts: Part[] = [];
        for await (const part of (await model.doStream(options)).stream) {
          if (part.type === "error") throw part.error;
          if (part.type === "text-delta" && options.responseFormat?.type !== "json") say(part.delta);
          show(part);
          const last = parts.at(-1);
          const goesOn = "delta" in part && last?.type === part.type && last.id === part.id && !part.providerMetadata;
          if (goesOn) last.delta += part.delta;
          else parts.push({ ...part });
        }
        return parts;
      });
      for (const part of parts) if ("timestamp" in part && part.timestamp) part.timestamp = new Date(part.timestamp);
      return { stream: ReadableStream.from(parts) };
    },
  });
}

function steppedTool(tool: Tool, name: string, steps: Steps): Tool {
  if (!tool.execute) return tool;
  return {
    ...tool,
    needsApproval: steppedRule(tool.needsApproval, steps),
    async execute(input, options) {
      const call = { id: options.toolCallId, name, input };
      if (requiresApproval(name, tool) && !(await steps.allows(call))) throw new Error(DENIED);
      return steps.tool(call, async () => {
        let output = await tool.execute?.(input, options);
        // A tool that streams its progress ends with its result.
        if (Symbol.asyncIterator in Object(output)) for await (const latest of output) output = latest;
        return output;
      });
    },
  } as Tool;
}

/** A rule is a value, or a function of `(input, { toolCallId })` or of `({ toolCall })`. */
function steppedRule<Rule>(rule: Rule, steps: Steps): Rule {
  if (typeof rule !== "function") return rule;
  return ((...given: { toolCallId?: string; toolCall?: { toolCallId: string } }[]) => {
    const id = (given[1] ?? given[0]?.toolCall)?.toolCallId;
    return steps.decision(`approval rule ${id}`, () => rule(...given));
  }) as Rule;
}

function mapValues<Value>(values: object, map: (value: Value, key: string) => Value): Record<string, Value> {
  return Object.fromEntries(Object.entries(values).map(([key, value]) => [key, map(value, key)]));
}
