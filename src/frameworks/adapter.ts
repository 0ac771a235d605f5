// What the adapters share. Like them, it uses only the package's public API.
import type { StandardSchemaV1 as Schema } from "@standard-schema/spec";
import {
  type Agent,
  type AgentContext,
  type AgentDefinition,
  AgentError,
  defineAgent,
  toolboxRequiresApproval,
} from "../index.js";

/** What an adapter takes: `defineAgent()`'s definition without `run`, and two options. */
export interface AdapterDefinition<Input extends Schema | undefined, Output extends Schema | undefined>
  extends Omit<AgentDefinition<Input, Output, unknown>, "run"> {
  /** `false` keeps tool calls and results from callers. An approval still shows its call. Default: `true`. */
  showTools?: boolean | undefined;
  /** How many of the conversation's earlier messages the model gets. A turn is two, with its tools. Default: 40. */
  historyLimit?: number | undefined;
}

/** What an adapter returns. Without an `output` schema the result is text, or the framework's structured output. */
export type AdaptedAgent<Input extends Schema | undefined, Output extends Schema | undefined> = Agent<
  Input extends Schema ? Schema.InferInput<Input> : string,
  Output extends Schema ? Schema.InferOutput<Output> : unknown
>;

/** The context of an adapter's run. Its `emit` hides tool details if the definition says so. */
export interface AdapterContext extends AgentContext {
  readonly historyLimit: number;
}

/**
 * Makes an agent of a framework's loop.
 *
 * @param run Gets the input as a prompt, which is JSON for a schema's value. It returns structured output, or nothing.
 */
export function defineAdapter<Input extends Schema | undefined, Output extends Schema | undefined>(
  { showTools = true, historyLimit = 40, ...definition }: AdapterDefinition<Input, Output>,
  run: (prompt: string, context: AdapterContext) => Promise<unknown>,
): AdaptedAgent<Input, Output> {
  if (typeof showTools !== "boolean") throw new TypeError("showTools must be true or false.");
  if (!Number.isInteger(historyLimit) || historyLimit < 0) throw new TypeError("historyLimit must be a whole number.");
  return defineAgent({
    ...definition,
    async run(input: unknown, context: AgentContext) {
      const emit: AgentContext["emit"] = (output) => {
        const isTool = typeof output !== "string" && (output.type === "tool_call" || output.type === "tool_result");
        context.emit(isTool && !showTools ? { ...output, hidden: true } : output);
      };
      const prompt = typeof input === "string" ? input : JSON.stringify(input);
      return (await run(prompt, { ...context, emit, historyLimit })) as never;
    },
  }) as AdaptedAgent<Input, Output>;
}

/** A model's 429 as an error that the caller may read. Any other error is given back as it is. */
export function modelFailure(error: unknown): unknown {
  const { status, statusCode, lastError = error } = Object(error);
  const isBusy = (status ?? statusCode ?? Object(lastError).statusCode) === 429;
  if (!isBusy || error instanceof AgentError) return error;
  return new AgentError("MODEL_RATE_LIMITED", "The model's rate limit was reached. Try again shortly.", {
    status: 429,
  });
}

/** The model has stopped before its answer was whole. */
export function incomplete(reason: string): AgentError {
  return new AgentError("REPLY_INCOMPLETE", `The model stopped before its answer was whole (${reason}).`, {
    status: 502,
  });
}

/** Whether an MCP tool, as `tools/list` gives it, needs an approval. A Foundry toolbox marks it, but runs it anyway. */
export function requiresApproval(name: string, tool: object): boolean {
  return Object(tool)._meta?.tool_configuration?.require_approval === "always" || toolboxRequiresApproval(name);
}

const CONSENT_REQUIRED = -32006;

/** A toolbox's consent error is no failure, and its link acts for the user. */
export function logToolFailure(log: AgentContext["log"], tool: string, error: unknown): void {
  if (Object(error).code !== CONSENT_REQUIRED) log.warn({ err: error, tool }, "A tool failed.");
}

/** What the model is told of a call that was not approved. */
export const DENIED = "The user did not approve this call, so it was not made.";

/** A tool's input from its JSON. A model can write arguments that are not JSON. */
export function inputOf(json = "{}"): unknown {
  try {
    return JSON.parse(json);
  } catch {
    return json;
  }
}
