import { causesOf } from "../format.js";
import type { CallDetail } from "../view.js";
import type { TurnTrace } from "./conversation.js";

/** How Node and Python print the exception that ends a program. */
const PRINTED_ERROR = /^[\w.]*(Error|Exception)\b.*: /;

/** What a call's own spans and logs tell of its turn. */
export function traceOf(call: CallDetail): TurnTrace {
  const spans = call.spans.filter(({ source, isUncertain }) => source === "agent" && !isUncertain);
  const logs = call.logs.filter(({ isUncertain }) => !isUncertain);
  const steps = spans.flatMap(({ step, failed, start, end = start }) =>
    step ? { ...step, failed, at: start, durationMs: end - start } : [],
  );
  const failure = logs.findLast(({ level, fields }) => fields.err && (level === "error" || level === "fatal"));
  const crash = logs.findLast(({ level, message }) => level === "output" && PRINTED_ERROR.test(message));
  return {
    steps: steps.toSorted((a, b) => a.at - b.at),
    causes: causesOf(failure?.fields.err ?? crash?.message),
    activeAt: Math.max(0, ...spans.map(({ start }) => start), ...logs.map(({ time }) => time)),
  };
}
