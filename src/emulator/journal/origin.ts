// Which call a span or a line of output belongs to. Calls can share a sandbox, a trace or a correlation id.
import type { CallView, SandboxView } from "../../inspector/view.js";

/** Output comes through a pipe, so it can arrive just after the reply that it led to. */
const LATE_MILLISECONDS = 250;

/** All that a span or a line says of where it comes from. */
export interface Clues extends Pick<SandboxView, "agent" | "sessionId"> {
  traceId?: string | undefined;
  correlationId?: string | undefined;
  /** An invocation's or a response's id. */
  turnId?: string | undefined;
}

/** The calls that it may belong to, and whether it is certain to belong to the one that is given. */
export function originOf<Call extends CallView>(clues: Clues, all: Call[]): { calls: Call[]; isCertain: boolean } {
  const { agent, sessionId, traceId, correlationId, turnId } = clues;
  const own = all.filter((call) => call.agent === agent && call.sessionId !== undefined);
  const isHere = (call: Call) => call.sessionId === sessionId;
  if (traceId === undefined && correlationId === undefined) return byTime(own.filter(isHere));

  // A run that is resumed has a new trace and maybe another sandbox, but keeps its correlation id.
  let calls = own.filter((call) => call.traceId === traceId || call.correlationId === correlationId);
  const tests = [
    (call: Call) => call.correlationId === correlationId,
    (call: Call) => call.traceId === traceId,
    isHere,
    (call: Call) => turnId === undefined || call.turnId === undefined || call.turnId === turnId,
  ];
  for (const test of tests) if (calls.some(test)) calls = calls.filter(test);
  return { calls, isCertain: calls.length === 1 };
}

/** What names no request belongs to the only one that is at work. With none at work it is shown with the latest. */
function byTime<Call extends CallView>(calls: Call[]): { calls: Call[]; isCertain: boolean } {
  const turnIds = new Set(calls.flatMap(({ isWorking, turnId }) => (isWorking && turnId) || []));
  const isFollowing = ({ isTurn, turnId = "" }: Call) => !isTurn && turnIds.has(turnId);
  const busy = calls.filter((call) => call.isWorking || (call.durationMs === undefined && !isFollowing(call)));
  if (busy.length > 0) return { calls: busy, isCertain: busy.length === 1 };
  const ended = calls.filter((call) => Date.now() - call.startedAt - (call.durationMs ?? 0) < LATE_MILLISECONDS);
  return { calls: ended.length > 0 ? ended : calls.slice(-1), isCertain: ended.length === 1 };
}
