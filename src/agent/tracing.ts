// What an agent's turn shows in its trace.
import type { Attempt, TurnSpans } from "../runs/driver.js";
import type { TurnEnd } from "../runs/entries.js";
import type { Turn } from "../runs/run.js";
import { type Message, textMessages, toolValue } from "../telemetry/messages.js";
import { shortId } from "../telemetry/settings.js";
import type { Agent } from "./define.js";
import { textOf } from "./input/input.js";
import { ofType, type StoredOutput, type ToolCall, textIn, usageIn } from "./output.js";
import { type AgentShapes, conversationOf, outputsUpTo, resultText } from "./shapes.js";
import { storedError } from "./step-errors.js";

/** @param attributesOf The protocol's own attributes. */
export function agentSpans<T extends AgentShapes>(
  agent: Agent,
  attributesOf?: (turn: Turn<T>) => Record<string, string | undefined>,
): TurnSpans<T> {
  return {
    describe: (turn) => ({
      conversationId: conversationOf(turn) || turn.start.request.conversationId,
      attributes: { "gen_ai.agent.description": agent.description, ...attributesOf?.(turn) },
    }),
    usage: (turn) => usageIn(turn.outputs),
    messages: (turn) => ({ input: inputOf(turn), output: outputOf(turn) }),
  };
}

/** Makes spans of an attempt's output. It is given only what happens now, not what a replayed step once emitted. */
export function outputTracer({ trace, turn }: Attempt<AgentShapes>): ((output: StoredOutput) => void) | undefined {
  if (!trace) return undefined;
  let earlierCalls: Map<string, ToolCall> | undefined;
  const content = (name: string, value: unknown) =>
    trace.capturesContent ? { [`gen_ai.tool.call.${name}`]: JSON.stringify(toolValue(value)) } : {};
  const open = ({ id, name, input }: ToolCall, startTime?: number) =>
    trace.toolCall(id, name, content("arguments", input), startTime);

  return (output) => {
    if (typeof output === "string") return;
    if (output.type === "usage") trace.reportedUsage(output.model, output);
    if (output.type === "tool_call") open(output);
    if (output.type !== "tool_result") return;
    if (!trace.hasToolCall(output.id)) {
      // The call was made before a question or a crash.
      earlierCalls ??= new Map(ofType(outputsUpTo(turn), "tool_call").map((call) => [call.id, call]));
      const call = earlierCalls.get(output.id);
      if (call) open(call, trace.startedAt);
    }
    trace.toolResult(output.id, content("result", output.output));
  };
}

/** A code or a class name, never an exception's text. */
export function errorTypeOf({ errorCode, code, name }: Record<string, unknown>): string {
  return shortId(String(errorCode ?? code ?? name ?? "")) ?? "_OTHER";
}

export function thrownType(outcome: object | undefined): string | undefined {
  return outcome && "thrown" in outcome ? errorTypeOf(storedError(outcome.thrown)) : undefined;
}

/** An answer means little without the input and the questions before it. */
function inputOf({ run, index }: Turn<AgentShapes>): Message[] {
  const turns = run.turns.slice(0, index + 1);
  const instructions = turns.findLast(({ start }) => start.request.instructions)?.start.request.instructions;
  const said = turns.flatMap(({ start, end }, place) => [
    ...textMessages("user", textOf(start.request.message)),
    ...textMessages("assistant", place < index && end?.type === "question" ? end.body.text : undefined),
  ]);
  return [...textMessages("system", instructions), ...said];
}

function outputOf({ outputs, end }: Turn<AgentShapes>): Message[] {
  const tools = outputs.flatMap((output): Message[] => {
    if (typeof output === "string") return [];
    if (output.type === "tool_call") {
      const { type, id, name, input } = output;
      return [{ role: "assistant", parts: [{ type, id, name, arguments: toolValue(input) }] }];
    }
    if (output.type !== "tool_result") return [];
    return [
      { role: "tool", parts: [{ type: "tool_call_response", id: output.id, response: toolValue(output.output) }] },
    ];
  });
  return [...tools, ...textMessages("assistant", finalText(end, outputs))];
}

function finalText(end: TurnEnd<AgentShapes> | undefined, outputs: StoredOutput[]): string {
  if (end?.type !== "question") return resultText(end?.result ?? {}, outputs);
  // A consent link acts for its user, so it is no content to record.
  return [textIn(outputs), end.body.consent ? "" : end.body.text].filter(Boolean).join("\n\n");
}
