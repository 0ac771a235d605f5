import type { StandardSchemaV1 as Schema } from "@standard-schema/spec";
import type { JsonLimits } from "../host/json.js";
import { pacer } from "../host/time.js";
import type { AgentContext } from "./context.js";
import type { Agent } from "./define.js";
import { toJsonText } from "./input/json-value.js";
import { describeIssues, isText, validateText } from "./input/schema.js";
import { NeedsInput } from "./needs-input.js";

export interface Result {
  value: unknown;
  /** The value if it is a string, else its JSON. For a pause, it is what the agent streamed first. */
  text: string;
  /** Whether all of the text has gone to `onText`. */
  streamed: boolean;
}

/** The value as it was when the turn ended. The agent's own object may have been changed since, by another turn. */
export function snapshotOf({ value, text }: Result): unknown {
  return typeof value === "string" ? value : JSON.parse(text);
}

export interface Execution {
  limits: JsonLimits;
  onText?: ((text: string) => void) | undefined;
}

/** Calls `run`, reads its stream if it has one, and checks the result. */
export async function execute(
  agent: Agent,
  input: unknown,
  context: AgentContext,
  { limits, onText }: Execution,
): Promise<Result> {
  const { output } = agent;
  const returned = await agent.run(input as never, context);
  if (returned instanceof NeedsInput) return { value: returned, text: "", streamed: false };
  if (!isStream(returned)) return resultOf(output ? valid(await output["~standard"].validate(returned)) : returned);

  // Sent text cannot be taken back, and the check may remove a fence or a field.
  const isHeldBack = output && !(isText(output, "input") && isText(output, "output"));
  const onChunk = isHeldBack ? undefined : onText;
  const { text, pause } = await readStream(returned, context.signal, onChunk);
  const streamed = onChunk !== undefined && text !== "";
  if (pause) return { value: pause, text, streamed };
  if (isHeldBack) return resultOf(valid(await validateText(output, text, limits)));
  if (output) valid(await output["~standard"].validate(text));
  return { value: text, text, streamed };
}

function isStream(value: unknown): value is AsyncIterable<unknown> {
  return typeof value === "object" && value !== null && Symbol.asyncIterator in value;
}

async function readStream(
  stream: AsyncIterable<unknown>,
  signal: AbortSignal,
  onChunk: Execution["onText"],
): Promise<{ text: string; pause: NeedsInput | undefined }> {
  let end: unknown;
  // A for-await loop alone would lose what a generator returns.
  async function* chunks(): AsyncGenerator<unknown> {
    end = yield* stream;
  }
  const pace = pacer();
  let text = "";
  for await (const chunk of chunks()) {
    signal.throwIfAborted();
    if (typeof chunk !== "string") throw new TypeError(`An agent's stream must yield text, not ${typeof chunk}.`);
    text += chunk;
    if (chunk) onChunk?.(chunk);
    await pace();
  }
  if (end === undefined || end instanceof NeedsInput) return { text, pause: end };
  throw new TypeError("An agent's generator yields its result. It may return only needsInput().");
}

/** The messages are left out, because schema libraries quote the value and this goes to the log. */
function valid(result: Schema.Result<unknown>): unknown {
  if (!result.issues) return result.value;
  throw new Error(`The agent's result does not match its output schema at: ${describeIssues(result.issues, false)}`);
}

function resultOf(value: unknown): Result {
  return { value, text: typeof value === "string" ? value : toJsonText(value, "An agent's result"), streamed: false };
}
