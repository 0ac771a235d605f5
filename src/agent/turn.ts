import { currentScope, type Scope } from "../host/context.js";
import { HostError, type Interruption } from "../host/errors.js";
import type { HostServices } from "../host/protocol.js";
import { finishesWithin } from "../host/time.js";
import { markFailed } from "../telemetry/ambient.js";
import { type Audit, recordTurn } from "./audit.js";
import type { AgentContext, HistoryMessage } from "./context.js";
import type { Agent } from "./define.js";
import { AgentError, type ErrorEnvelope, envelopeOf, publicError } from "./errors.js";
import { execute, type Result } from "./execute.js";
import { checkFiles } from "./input/files.js";
import { decodeInput, type Sent, textOf } from "./input/input.js";
import { NeedsInput, needsInput } from "./needs-input.js";
import type { PauseSlot } from "./pause.js";

/** An agent as one protocol of one host serves it. */
export interface ServedAgent {
  agent: Agent;
  audit: Audit | undefined;
  protocol: string;
  host: HostServices;
}

/** All that a protocol has to say about one turn. */
export interface TurnRequest {
  turnId: string;
  conversationId: string;
  read(): Sent | Promise<Sent>;
  pauses: PauseSlot;
  history(): Promise<HistoryMessage[]>;
  onText?(text: string): void;
  onProgress?(text: string): void;
}

export type TurnEnd =
  | ({ outcome: "completed" } & Result)
  | ({ outcome: "paused"; question: string } & Result)
  | { outcome: "rejected" | "failed" | "canceled"; envelope: ErrorEnvelope; status: number; cause: unknown };

// Less than the time that the protocols give a canceled run.
const GRACE_MILLISECONDS = 1000;

/** Runs one turn in the current scope, and audits it. It never rejects, and an abort ends it whatever the agent does. */
export function takeTurn(served: ServedAgent, request: TurnRequest): Promise<TurnEnd> {
  // A protocol ends an interrupted run at once, and the process must not exit before the record is written.
  return served.host.runs.waitFor(auditedTurn(served, request));
}

async function auditedTurn(served: ServedAgent, request: TurnRequest): Promise<TurnEnd> {
  const scope = currentScope();
  const startedAt = new Date().toISOString();
  const clock = performance.now();
  const end = await untilAborted(attempt(served, request, scope), scope);
  const errorCode = "envelope" in end && end.outcome !== "canceled" ? end.envelope.errorCode : undefined;
  if (errorCode && end.outcome === "failed") markFailed(errorCode);
  const { correlationId = "", sessionId, userId } = scope.ids;
  const { turnId, conversationId } = request;
  const ids = { correlationId, conversationId, turnId, sessionId, userId };
  const durationMs = Math.round((performance.now() - clock) * 10) / 10;
  const { agent, protocol, audit } = served;
  const record = { startedAt, agent: agent.name, protocol, ...ids, outcome: end.outcome, errorCode, durationMs };
  await recordTurn(record, audit, scope);
  return end;
}

async function attempt({ agent, host }: ServedAgent, request: TurnRequest, scope: Scope): Promise<TurnEnd> {
  const { signal } = scope;
  const { limits } = host;
  const { pauses, conversationId } = request;
  let stage: "reading" | "running" | "over" = "reading";
  const isLive = () => stage === "running" && !signal.aborted;
  try {
    const message = await request.read();
    checkFiles(agent, message.files);
    const pause = await pauses.claim();
    const sent = pause ? { ...pause.sent, files: [...pause.sent.files, ...message.files] } : message;
    const input = await decodeInput(agent.input, sent, limits);
    signal.throwIfAborted();
    stage = "running";
    const context = {
      ...scope.context,
      conversationId,
      files: sent.files,
      resumed: pause && { question: pause.question, answer: textOf(message) },
      history: () => scope.run(request.history),
      progress: (text) => void (isLive() && request.onProgress?.(String(text))),
      needsInput,
    } as AgentContext;
    const result = await execute(agent, input, context, { limits, onText: request.onText });
    signal.throwIfAborted();
    const question = result.value instanceof NeedsInput ? result.value.question : undefined;
    await pauses.settle?.(question ? { sent, question } : undefined);
    return question ? { outcome: "paused", question, ...result } : { outcome: "completed", ...result };
  } catch (error) {
    await pauses.release?.();
    if (signal.aborted) return interrupted(scope);
    logFailure(error, scope);
    return failure(stage === "reading" && publicError(error).status < 500 ? "rejected" : "failed", error, scope);
  } finally {
    stage = "over";
  }
}

/** Gives an aborted agent a moment to clean up, and then goes on without it. */
function untilAborted(work: Promise<TurnEnd>, scope: Scope): Promise<TurnEnd> {
  return new Promise((resolve) => {
    async function giveUp(): Promise<void> {
      if (await finishesWithin(work, GRACE_MILLISECONDS)) return;
      scope.log.warn("The agent is still running after its signal aborted. Its result will be discarded.");
      resolve(interrupted(scope));
    }
    if (scope.signal.aborted) void giveUp();
    else scope.signal.addEventListener("abort", giveUp);
    void work.then((end) => {
      scope.signal.removeEventListener("abort", giveUp);
      resolve(end);
    });
  });
}

function interrupted(scope: Scope): TurnEnd {
  const reason: Interruption = scope.signal.reason;
  if (reason.code === "shutdown") return failure("failed", new HostError("shutting_down", reason.message), scope);
  return failure(reason.code === "abandoned" ? "failed" : "canceled", reason, scope);
}

function failure(outcome: "rejected" | "failed" | "canceled", cause: unknown, scope: Scope): TurnEnd {
  const error = publicError(cause);
  return { outcome, envelope: envelopeOf(error, scope.ids.correlationId ?? ""), status: error.status, cause };
}

/** What the caller is told can quote the input, so it stays out of the log. */
function logFailure(error: unknown, scope: Scope): void {
  if (error instanceof HostError) return;
  const unseen = error instanceof AgentError ? error.cause : (error ?? "undefined");
  if (unseen !== undefined) scope.log.error({ err: unseen }, "The agent failed.");
}
