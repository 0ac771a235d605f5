import type { StandardSchemaV1 as Schema } from "@standard-schema/spec";
import { checkAgent } from "./check.js";
import type { AgentContext } from "./context.js";
import type { NeedsInput } from "./needs-input.js";
import type { AgentOutput } from "./output.js";

/** Something that the agent can do, as its Agent Card lists it. */
export interface AgentSkill {
  id: string;
  name: string;
  description: string;
  tags?: readonly string[];
  /** Inputs that show the skill. */
  examples?: readonly string[];
}

interface Description {
  name: string;
  /** What the agent takes, what it returns and when to choose it. Other agents route by this. */
  description: string;
  /** Default: `FOUNDRY_AGENT_VERSION`, else `1.0.0`. */
  version?: string;
  /** Default: one skill made of the name and the description. */
  skills?: readonly AgentSkill[];
  /** The media types of the files that the agent takes, such as `image/*`. Default: none, so a file is refused. */
  fileTypes?: readonly string[];
  /** After a crash `run` is entered again, and gets its finished steps from the log. Default: the run fails. */
  durable?: boolean;
}

type JsonValue = string | number | boolean | null | (object & { [Symbol.asyncIterator]?: never; then?: never });
// biome-ignore lint/suspicious/noConfusingVoidType: a generator without a return statement returns void
type OutputStream = AsyncIterable<AgentOutput, NeedsInput | void>;
// `Returned` is inferred as const, or `{ decision: "approve" }` would widen to a string. That makes arrays readonly.
type Frozen<Value> = Value extends (...args: never) => unknown
  ? Value
  : Value extends object
    ? { readonly [Key in keyof Value]: Frozen<Value[Key]> }
    : Value;
type Returnable<Output> =
  (Output extends Schema ? Frozen<Schema.InferInput<Output>> : JsonValue) | OutputStream | NeedsInput;

/** What `defineAgent()` takes. */
export interface AgentDefinition<Input extends Schema | undefined, Output extends Schema | undefined, Returned>
  extends Description {
  /** Any Standard Schema. Without one, the input is text. */
  input?: Input;
  /** Checks what `run` returns. The caller gets the schema's output. */
  output?: Output;
  /** Returns text, a JSON value, a stream of output or `needsInput()`. */
  run: (
    input: Input extends Schema ? Schema.InferOutput<Input> : string,
    context: AgentContext,
  ) => Returned | Promise<Returned>;
}

/** What `defineAgent()` returns. `Sent` is what a caller sends, and `Result` what it gets. */
export interface Agent<Sent = unknown, Result = unknown> extends Readonly<Description> {
  readonly input?: Schema | undefined;
  readonly output?: Schema | undefined;
  readonly run: (input: never, context: AgentContext) => unknown;
  /** For the compiler only. */
  readonly "~types"?: { sent: Sent; result: Result };
}

type ResultOf<Returned, Output> = Returned extends NeedsInput
  ? NeedsInput
  : Returned extends AsyncIterable<AgentOutput, infer End>
    ? Checked<string, Output> | (unknown extends End ? never : Extract<End, NeedsInput>)
    : Checked<Returned, Output>;
type Checked<Value, Output> = Output extends Schema ? Schema.InferOutput<Output> : Value;

/**
 * Describes an agent once, for all three protocols.
 *
 * @example
 * const agent = defineAgent({
 *   name: "adder",
 *   description: "Adds two numbers.",
 *   input: z.object({ a: z.number(), b: z.number() }),
 *   run: ({ a, b }) => ({ sum: a + b }),
 * });
 */
export function defineAgent<
  Input extends Schema | undefined = undefined,
  Output extends Schema | undefined = undefined,
  const Returned extends Returnable<Output> = Returnable<Output>,
>(
  definition: AgentDefinition<Input, Output, Returned>,
): Agent<Input extends Schema ? Schema.InferInput<Input> : string, ResultOf<Returned, Output>> {
  checkAgent(definition);
  return Object.freeze({ ...definition });
}

export function skillsOf({ name, description, skills }: Agent): readonly AgentSkill[] {
  return skills?.length ? skills : [{ id: name, name, description }];
}

export function versionOf(agent: Agent, deployedVersion: string | undefined): string {
  return agent.version ?? deployedVersion ?? "1.0.0";
}
