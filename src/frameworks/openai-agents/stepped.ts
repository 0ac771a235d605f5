// Makes steps of an agent's model calls, tools and guardrails, and of those of the agents that it hands off to.
import { type Agent, getHandoff, type Model, type StreamEventResponseCompleted, type Tool } from "@openai/agents";
import type { AgentContext } from "../../index.js";
import { incomplete, inputOf } from "../adapter.js";
import { overriding, type Steps } from "../steps.js";
import { APPROVAL_MARK, hostedServer } from "./mcp.js";

// biome-ignore lint/suspicious/noExplicitAny: the SDK's own name for an agent of any context and output.
export type AnyAgent = Agent<any, any>;

export class SteppedAgents {
  /** Whether an output guardrail has yet to see the text, which must not be streamed before that. */
  isTextHeldBack = false;
  readonly #views = new Map<AnyAgent, AnyAgent>();
  readonly #steps: Steps;
  readonly #emit: AgentContext["emit"];

  constructor(steps: Steps, emit: AgentContext["emit"]) {
    this.#steps = steps;
    this.#emit = emit;
  }

  /** Whether the agent runs on steps. One that is used as a tool is a single step. */
  has(agent: AnyAgent): boolean {
    return [...this.#views.values()].includes(agent);
  }

  /** A view that inherits from the agent. A clone would lose its listeners and its class. */
  agent(agent: AnyAgent): AnyAgent {
    const known = this.#views.get(agent);
    if (known) return known;
    const view: AnyAgent = Object.create(agent);
    this.#views.set(agent, view);
    return Object.assign(view, {
      model: typeof agent.model === "string" ? agent.model : this.model(agent.model),
      mcpServers: agent.mcpServers.map(hostedServer),
      // Text that was streamed cannot be taken back, so the model waits for the input guardrails.
      inputGuardrails: agent.inputGuardrails.map((each) => ({ ...this.guardrail(each), runInParallel: false })),
      outputGuardrails: agent.outputGuardrails.map((each) => this.guardrail(each)),
      handoffs: agent.handoffs.map(getHandoff).map((handoff) =>
        handoff.clone({
          agent: this.agent(handoff.agent),
          onInvokeHandoff: async (...given) => this.agent(await handoff.onInvokeHandoff(...given)),
        }),
      ),
      getAllTools: async (...given: Parameters<AnyAgent["getAllTools"]>) =>
        (await agent.getAllTools.apply(view, given)).map((tool) => this.#tool(tool)),
    });
  }

  /** The caller gets the reply as it comes. The SDK gets it once it is stored. */
  model(model: Model, name?: string): Model {
    const [self, steps, emit] = [this, this.#steps, this.#emit];
    const count = ({ inputTokens, outputTokens }: { inputTokens: number; outputTokens: number }) =>
      emit({ type: "usage", inputTokens, outputTokens, model: name });
    return overriding(model, {
      // Only an agent that is used as a tool does not stream.
      async getResponse(request) {
        const response = await model.getResponse(request);
        count(response.usage);
        return response;
      },
      async *getStreamedResponse(request) {
        if (steps.isInTool) return yield* model.getStreamedResponse(request);
        const isShown = request.outputType === "text" && !self.isTextHeldBack;
        yield await steps.model(async (say) => {
          let response: StreamEventResponseCompleted["response"] | undefined;
          let finishReason = "";
          for await (const event of model.getStreamedResponse(request)) {
            if (event.type === "output_text_delta" && isShown) say(event.delta);
            if (event.type === "response_done") response = event.response;
            // On Chat Completions the SDK takes any end of a stream for the end of the answer.
            const choice = event.type === "model" && event.event?.choices?.[0];
            if (choice) finishReason = choice.finish_reason || finishReason || "the stream ended";
          }
          if (!response) throw incomplete("the stream ended");
          const { id, usage, output } = response;
          count(usage);
          if (["length", "content_filter", "the stream ended"].includes(finishReason)) throw incomplete(finishReason);
          for (const item of output) {
            if (item.type === "reasoning") for (const { text } of item.content) emit({ type: "reasoning", text });
          }
          return { type: "response_done" as const, response: { id, usage, output } };
        });
      },
    });
  }

  /** Guardrails often call a model. */
  guardrail<Guardrail extends { name: string; execute(given: never): Promise<unknown> }>(rail: Guardrail): Guardrail {
    const name = `guardrail ${rail.name}`;
    return { ...rail, execute: (given: never) => this.#steps.decision(name, () => rail.execute(given)) };
  }

  #tool(tool: Tool): Tool {
    if (tool.type === "hosted_tool" || (tool.type === "shell" && !tool.shell)) return tool;
    if (tool.type !== "function") {
      throw new TypeError(`A ${tool.type} tool would act again after a question or a crash. Use a function tool.`);
    }
    const steps = this.#steps;
    const isMarked = tool.description.endsWith(APPROVAL_MARK);
    return {
      ...tool,
      description: tool.description.replace(APPROVAL_MARK, ""),
      needsApproval: async (...given: Parameters<typeof tool.needsApproval>) =>
        isMarked || steps.decision(`approval rule ${given[2]}`, () => tool.needsApproval(...given)),
      invoke(context, json, details) {
        const call = { id: details?.toolCall?.callId as string, name: tool.name, input: inputOf(json) };
        return steps.tool(call, () => tool.invoke(context, json, details));
      },
    };
  }
}
