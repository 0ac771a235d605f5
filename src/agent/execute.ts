// Enters an agent's `run` once, and gives the result or the question that it comes to.
import type { StandardSchemaV1 as Schema } from "@standard-schema/spec";
import type { JsonLimits } from "../host/json.js";
import { pacer } from "../host/time.js";
import type { Attempt } from "../runs/driver.js";
import type { AgentContext } from "./context.js";
import type { Agent } from "./define.js";
import { toJsonText } from "./input/json-value.js";
import { describeIssues, isText, validateText } from "./input/schema.js";
import { NeedsInput } from "./needs-input.js";
import { type AgentOutput, storedOutput } from "./output.js";
import { type Asked, Replay } from "./replay.js";
import type { AgentShapes, StoredResult } from "./shapes.js";
import { type Past, turnContext } from "./turn-context.js";

/** Output that goes on in one turn of the event loop after the turn has ended is an endless loop. */
const MOST_LATE_OUTPUTS = 1000;

export interface Execution {
  agent: Agent;
  attempt: Attempt<AgentShapes>;
  /** The first argument of `run`. */
  input: unknown;
  past: Past;
  limits: JsonLimits;
  /** Takes the place of the context's own members. */
  overrides?: Partial<AgentContext>;
}

export type Executed = { asked: Asked } | { value: unknown; result: StoredResult };

/** It rejects with what `run` throws. */
export function execute(execution: Execution): Promise<Executed> {
  return new Promise((resolve, reject) => {
    const replay = new Replay(execution.attempt, (asked) => resolve({ asked }));
    execution.attempt.scope.replay = replay;
    // Once a question is asked, neither a result nor an exception can undo the pause.
    enter(execution, replay).then(
      (executed) => replay.isPausing || resolve(executed),
      (error) => replay.isPausing || reject(error),
    );
  });
}

async function enter({ agent, attempt, input, past, limits, overrides }: Execution, replay: Replay): Promise<Executed> {
  const { output } = agent;
  // Sent text cannot be taken back, and the check may remove a fence or a field.
  const isHeldBack = output !== undefined && !(isText(output, "input") && isText(output, "output"));
  let lateOutputs = 0;
  function emit(given: AgentOutput): void {
    if (!attempt.isOpen && ++lateOutputs === 1) setImmediate(() => (lateOutputs = 0));
    if (lateOutputs > MOST_LATE_OUTPUTS) attempt.scope.signal.throwIfAborted();
    const stored = storedOutput(given);
    if (stored === "") return;
    replay.emit(isHeldBack && typeof stored === "string" ? { type: "draft", text: stored } : stored);
  }

  const context = turnContext({ attempt, replay, past, limits, emit });
  let returned = await agent.run(input as never, overrides ? { ...context, ...overrides } : context);
  const isStreamed = isStream(returned);
  if (isStream(returned)) returned = await readStream(returned, attempt, emit);
  if (returned instanceof NeedsInput) {
    if (isHeldBack && replay.wholeText) replay.emit(replay.wholeText);
    return replay.interrupt({ kind: "returned", text: returned.question });
  }
  if (!replay.isPausing) replay.unmute();
  const isAllText = returned === undefined && (isStreamed || replay.hasOutput);
  if (isAllText && !isHeldBack) {
    if (output) valid(await output["~standard"].validate(replay.wholeText));
    return { value: replay.sentText, result: replay.sentText ? {} : { text: "" } };
  }
  let value = returned;
  if (output && isAllText) value = valid(await validateText(output, replay.wholeText, limits));
  else if (output) value = valid(await output["~standard"].validate(returned));
  if (value !== "" && value === replay.sentText) return { value, result: {} };
  const text = typeof value === "string" ? value : toJsonText(value, "An agent's result");
  // A draft has been counted already.
  attempt.count(Math.max(0, Buffer.byteLength(text) - (isAllText ? Buffer.byteLength(replay.wholeText) : 0)));
  return { value, result: typeof value === "string" ? { text } : { text, isJson: true } };
}

function isStream(value: unknown): value is AsyncIterable<AgentOutput> {
  return typeof value === "object" && value !== null && Symbol.asyncIterator in value;
}

async function readStream(
  stream: AsyncIterable<AgentOutput>,
  attempt: Attempt<AgentShapes>,
  emit: (output: AgentOutput) => void,
): Promise<NeedsInput | undefined> {
  let end: unknown;
  // A for-await loop alone would lose what a generator returns.
  async function* outputs(): AsyncGenerator<AgentOutput> {
    end = yield* stream;
  }
  const pace = pacer();
  for await (const output of outputs()) {
    if (attempt.scope.isAborted) attempt.scope.signal.throwIfAborted();
    emit(output);
    await pace();
  }
  if (end === undefined || end instanceof NeedsInput) return end;
  throw new TypeError("An agent's generator yields its result. It may return only needsInput().");
}

/** The messages are left out, because schema libraries quote the value and this goes to the log. */
function valid(result: Schema.Result<unknown>): unknown {
  if (!result.issues) return result.value;
  throw new Error(`The agent's result does not match its output schema at: ${describeIssues(result.issues, false)}`);
}
