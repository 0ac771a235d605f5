import type { StandardSchemaV1 as Schema } from "@standard-schema/spec";
import {
  AISDKError,
  type ModelMessage,
  type Output,
  ToolLoopAgent,
  type ToolLoopAgentSettings,
  type ToolSet,
} from "ai";
import type { AgentContext } from "../../index.js";
import {
  type AdaptedAgent,
  type AdapterDefinition,
  DENIED,
  defineAdapter,
  incomplete,
  modelFailure,
} from "../adapter.js";
import { Steps } from "../steps.js";
import { openTranscript } from "../transcript.js";
import { MESSAGES } from "./messages.js";
import { type Settings, stepped } from "./stepped.js";

export type { AdaptedAgent, AdapterDefinition };

/** What `ToolLoopAgent` takes. */
export type AiSdkSettings<Tools extends ToolSet> = Omit<ToolLoopAgentSettings<never, Tools>, "tools" | "output"> & {
  tools?: Tools;
  output?: Output.Output;
};

/**
 * Hosts an agent of the Vercel AI SDK, version 6 or 7.
 *
 * @param settings What `ToolLoopAgent` takes, or a function that gives it whenever a run is entered.
 * @example
 * const model = createOpenAI(foundryOpenAI())("gpt-4.1");
 * await serve(fromAiSdk({ model, instructions, tools }, { name: "support", description: "Answers about orders." }));
 */
export function fromAiSdk<
  Tools extends ToolSet,
  Input extends Schema | undefined = undefined,
  Result extends Schema | undefined = undefined,
>(
  settings: AiSdkSettings<Tools> | ((context: AgentContext) => AiSdkSettings<Tools> | Promise<AiSdkSettings<Tools>>),
  definition: AdapterDefinition<Input, Result>,
): AdaptedAgent<Input, Result> {
  if (typeof settings !== "function" && !settings?.model) {
    throw new TypeError("fromAiSdk() takes the settings of a ToolLoopAgent, such as { model, instructions, tools }.");
  }
  return defineAdapter(definition, async (prompt, context) => {
    const given = (typeof settings === "function" ? await settings(context) : settings) as unknown as Settings;
    const steps = new Steps(context);
    const agent = new ToolLoopAgent({
      ...withDefaults(given),
      prepareCall: async (call) =>
        stepped(((await given.prepareCall?.(call)) ?? call) as Settings, steps, context.emit),
    });
    const transcript = await openTranscript(prompt, context, MESSAGES);
    const replies: ModelMessage[] = [];
    for (;;) {
      const result = await agent.stream({
        messages: [...transcript.messages, ...replies],
        abortSignal: context.signal,
      });
      const requests = [];
      const unanswered = new Set<string>();
      for await (const part of result.fullStream) {
        if (part.type === "error") throw withoutPrompt(modelFailure(part.error));
        if (part.type === "tool-call") unanswered.add(part.toolCallId);
        else if ("toolCallId" in part) unanswered.delete(part.toolCallId);
        // AI SDK 7 also reports the approvals that its own rules have decided.
        if (part.type === "tool-approval-request" && !Object(part).isAutomatic) requests.push(part);
      }
      // In AI SDK 7, `response` has only the last step's messages.
      replies.push(...((await Object(result).responseMessages) ?? (await result.response).messages));
      for (const { approvalId, toolCall } of requests) {
        const { toolCallId: id, toolName: name, input, providerExecuted } = toolCall;
        const approved = await steps.approve({ id, name, input });
        const answer = { approvalId, approved, providerExecuted, ...(!approved && { reason: DENIED }) };
        const content = [{ type: "tool-approval-response" as const, ...answer }];
        // The SDK acts on the answers in the last message only.
        const last = replies.at(-1);
        if (last?.role === "tool") replies[replies.length - 1] = { ...last, content: [...last.content, ...content] };
        else replies.push({ role: "tool", content });
      }
      if (requests.length > 0) continue;

      const reason = await result.finishReason;
      const wasStopped = reason === "tool-calls" && given.stopWhen && unanswered.size === 0;
      if (reason !== "stop" && !wasStopped) throw incomplete(reason);
      transcript.save(replies);
      return given.output && (await (given.output as Output.Output).responseFormat)?.type === "json"
        ? result.output
        : undefined;
    }
  });
}

function withDefaults({ providerOptions = {}, ...settings }: Settings): Settings {
  return {
    // The SDK's default prints the error, and the whole conversation with it.
    ...{ onError() {} },
    // The SDK would fetch a caller's URL, from inside the agent's network, for a model that cannot.
    experimental_download: async (urls) => urls.map(() => null),
    ...settings,
    // The host keeps the conversation. Otherwise earlier replies are sent as ids, which the model's service must know.
    providerOptions: {
      ...providerOptions,
      openai: { store: false, ...providerOptions.openai },
      ...(providerOptions.azure && { azure: { store: false, ...providerOptions.azure } }),
    },
  };
}

/** The SDK's errors carry the request and the reply, which a logger would print. */
function withoutPrompt(error: unknown): unknown {
  if (!AISDKError.isInstance(error)) return error;
  const { name, message, stack, statusCode } = Object(error);
  return Object.assign(new Error(message), { name, stack, statusCode });
}
