import {
  type AgentInputItem,
  InputGuardrailTripwireTriggered,
  MaxTurnsExceededError,
  ModelBehaviorError,
  OutputGuardrailTripwireTriggered,
  type RunConfig,
  Runner,
  type RunState,
  setTracingDisabled,
} from "@openai/agents";
import type { StandardSchemaV1 as Schema } from "@standard-schema/spec";
import { type AgentContext, AgentError } from "../../index.js";
import {
  type AdaptedAgent,
  type AdapterDefinition,
  DENIED,
  defineAdapter,
  incomplete,
  inputOf,
  modelFailure,
} from "../adapter.js";
import { Steps } from "../steps.js";
import { openTranscript } from "../transcript.js";
import { MESSAGES } from "./messages.js";
import { type AnyAgent, SteppedAgents } from "./stepped.js";

export type { AdaptedAgent, AdapterDefinition };

/** What `fromOpenAIAgents()` takes beside the agent. */
export interface OpenAIAgentsDefinition<Input extends Schema | undefined, Output extends Schema | undefined>
  extends AdapterDefinition<Input, Output> {
  /** What the SDK's `Runner` takes. The SDK's tracing is turned off unless this has `tracingDisabled: false`. */
  runConfig?: Partial<RunConfig> | undefined;
  /** Gives the SDK's run context, which tools and dynamic instructions get. It is called whenever a run is entered. */
  context?: ((context: AgentContext) => unknown) | undefined;
  /** The most model calls in one run. Default: the SDK's. */
  maxTurns?: number | undefined;
}

/**
 * Hosts an agent of the OpenAI Agents SDK, with its handoffs, guardrails and MCP servers.
 *
 * @example
 * setDefaultModelProvider(new OpenAIProvider({ openAIClient: new OpenAI(foundryOpenAI()) }));
 * await serve(fromOpenAIAgents(triage, { name: "support", description: "Answers about orders." }));
 */
export function fromOpenAIAgents<
  Input extends Schema | undefined = undefined,
  Output extends Schema | undefined = undefined,
>(
  agent: AnyAgent,
  { runConfig = {}, context: contextOf, maxTurns, ...definition }: OpenAIAgentsDefinition<Input, Output>,
): AdaptedAgent<Input, Output> {
  if (typeof agent?.getAllTools !== "function") throw new TypeError("fromOpenAIAgents() takes an Agent of the SDK.");
  // For the whole process, because a guardrail or a tool can start a run of its own, which would be traced.
  if (runConfig.tracingDisabled !== false) setTracingDisabled(true);
  return defineAdapter(definition, async (prompt, context) => {
    const steps = new Steps(context);
    const agents = new SteppedAgents(steps, context.emit);
    const [first, runner] = [agents.agent(agent), runnerFor(runConfig, agents)];
    const transcript = await openTranscript(prompt, context, MESSAGES);
    const options = { stream: true as const, signal: context.signal, context: await contextOf?.(context), maxTurns };
    async function run(input: AgentInputItem[] | RunState<unknown, AnyAgent>) {
      try {
        const result = await runner.run(first, input, options);
        await result.completed;
        context.signal.throwIfAborted();
        return result;
      } catch (error) {
        throw failureOf(error);
      }
    }

    let result = await run(transcript.messages);
    while (result.interruptions.length > 0) {
      for (const item of result.interruptions) {
        const name = item.name ?? item.rawItem.type;
        if (!agents.has(item.agent)) {
          throw new TypeError(
            `${name} needs approval, which an agent that is used as a tool cannot get. Use a handoff.`,
          );
        }
        const call = { id: Object(item.rawItem).callId, name, input: inputOf(item.arguments) };
        if (await steps.approve(call)) result.state.approve(item);
        else result.state.reject(item, { message: DENIED });
      }
      result = await run(result.state);
    }
    transcript.save(result.output);
    // Text is returned only if it was not streamed, as when a guardrail had to see it or a tool gave it.
    const isSpoken = !agents.isTextHeldBack && result.newItems.at(-1)?.type === "message_output_item";
    return isSpoken && result.lastAgent?.outputType === "text" ? undefined : result.finalOutput;
  });
}

function runnerFor(config: Partial<RunConfig>, agents: SteppedAgents): Runner {
  const { modelProvider, model, inputGuardrails, outputGuardrails } = new Runner(config).config;
  const runner = new Runner({
    ...config,
    tracingDisabled: config.tracingDisabled ?? true,
    model: typeof model === "object" ? agents.model(model) : model,
    modelProvider: { getModel: async (name) => agents.model(await modelProvider.getModel(name), name) },
    inputGuardrails: inputGuardrails?.map((each) => ({ ...agents.guardrail(each), runInParallel: false })),
    outputGuardrails: outputGuardrails?.map((each) => agents.guardrail(each)),
  });
  runner.on("agent_start", (_, agent) => {
    agents.isTextHeldBack = agent.outputGuardrails.length > 0 || Boolean(outputGuardrails?.length);
  });
  return runner;
}

function failureOf(error: unknown): unknown {
  if (error instanceof InputGuardrailTripwireTriggered) {
    return new AgentError("INPUT_BLOCKED", "A guardrail refused the input.", { status: 400 });
  }
  if (error instanceof OutputGuardrailTripwireTriggered) {
    return new AgentError("OUTPUT_BLOCKED", "A guardrail refused the answer.", { status: 502 });
  }
  if (error instanceof ModelBehaviorError && error.message.includes("response.incomplete"))
    return incomplete("incomplete");
  return error instanceof MaxTurnsExceededError ? incomplete("too many model calls") : modelFailure(error);
}
