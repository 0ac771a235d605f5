// An agent on the run engine, as one protocol of one host serves it.
import { currentScope } from "../host/context.js";
import { HostError } from "../host/errors.js";
import type { HostServices } from "../host/protocol.js";
import { timestampOf } from "../host/time.js";
import type { Attempt, Ending, Projection } from "../runs/driver.js";
import { newAddress } from "../runs/engine.js";
import { outcomeOf, type TurnEnd } from "../runs/entries.js";
import { RunError } from "../runs/errors.js";
import type { PageStore } from "../runs/log.js";
import type { Turn } from "../runs/run.js";
import { type Pause, Runs, type Submission, turnStart } from "../runs/runs.js";
import { type Audit, type AuditRecord, logAhead, recordTurn } from "./audit.js";
import { type Agent, versionOf } from "./define.js";
import { AgentError, failureOf } from "./errors.js";
import { execute } from "./execute.js";
import { decodeInput, textOf } from "./input/input.js";
import { readReleasedPause, type StoredMessage } from "./message.js";
import type { AgentOptions } from "./options.js";
import { usageIn } from "./output.js";
import { type AgentShapes, conversationOf } from "./shapes.js";
import { agentSpans } from "./tracing.js";
import type { Past } from "./turn-context.js";

export interface AgentRunsOptions<T extends AgentShapes> {
  host: HostServices;
  agent: Agent;
  audit: Audit | undefined;
  protocol: string;
  leaseSeconds: number | undefined;
  pages?: PageStore | undefined;
  projection?: Projection<T>;
  findsTurns?: boolean;
  pastOf(turn: Turn<T>): Past;
  /** The id that the audit record gives to a turn. Default: the turn's own. */
  turnIdOf?(turn: Turn<T>): string;
  spanAttributesOf?(turn: Turn<T>): Record<string, string | undefined>;
  /** The request of a run that release 0.1 paused in this conversation. */
  releasedRequest?(message: StoredMessage, conversation: string): T["request"];
  /** Runs when the agent has come to its result or question, before that is stored. */
  beforeEnd?(attempt: Attempt<T>, ending: Ending<T>): Promise<void> | undefined;
}

export class AgentRuns<T extends AgentShapes> extends Runs<T> {
  constructor(options: AgentRunsOptions<T>) {
    const { host, agent, protocol, pages, projection, findsTurns, releasedRequest } = options;
    super(host, {
      agent: agent.name,
      version: versionOf(agent, host.config.agentVersion),
      protocol,
      durable: agent.durable ?? false,
      leaseSeconds: leaseSecondsOf(options),
      pages,
      projection,
      findsTurns,
      spans: agentSpans(agent, options.spanAttributesOf),
      execute: (attempt) => takeTurn(options, attempt),
      ending: (turn, end) => logAhead(recordOf(options, turn, end)),
      ended: (turn, end) => recordTurn(recordOf(options, turn, end), options.audit),
      isAnsweredByCopy: ({ kind }) => kind === "consent",
      readPause(value, conversation) {
        const { message, question } = readReleasedPause(value);
        return returnedPause(releasedRequest?.(message, conversation) as T["request"], question, conversation);
      },
    });
  }

  /** Gives a message that cannot be run a turn of its own that fails, so that it is answered and audited as any other. */
  async refuse(
    submission: Pick<Submission<T>, "id" | "request" | "local" | "terms">,
    error: unknown,
  ): Promise<Turn<T>> {
    const { id, local, terms } = submission;
    const request = { ...submission.request, message: NO_MESSAGE, refusal: failureOf(error) };
    const start = turnStart<T>({ id, request });
    return (await this.engine.begin(newAddress(), { start, local, terms })) as Turn<T>;
  }
}

/** A durable run is resumed when its lease lapses, so its lease is short. */
export function leaseSecondsOf({ agent, leaseSeconds }: Pick<AgentOptions, "agent" | "leaseSeconds">): number {
  return leaseSeconds ?? (agent.durable ? 20 : 120);
}

export const NO_MESSAGE: StoredMessage = { parts: [], files: [] };

/** Whether an error is about the message that a caller sent, and not about the host or its storage. */
export function isRefusal(error: unknown): boolean {
  return error instanceof AgentError || error instanceof RunError || failureOf(error).source === "user";
}

/** A run that waits at `needsInput()`. */
export function returnedPause<T extends AgentShapes>(
  request: T["request"],
  text: string,
  conversation?: string,
): Pause<T> {
  return { turn: { id: "", request, conversation }, question: { kind: "returned", text } };
}

async function takeTurn<T extends AgentShapes>(options: AgentRunsOptions<T>, attempt: Attempt<T>): Promise<Ending<T>> {
  const { agent, host, pastOf, beforeEnd } = options;
  const { turn, scope } = attempt;
  const { message, refusal } = (turn.run.turns[0] as Turn<T>).start.request;
  if (refusal) return { type: "end", outcome: "rejected", error: refusal };
  let stage: "reading" | "running" = "reading";
  try {
    const sent = { parts: message.parts, files: [] };
    const input = agent.input ? await decodeInput(agent.input, sent, host.limits) : textOf(sent);
    stage = "running";
    if (scope.isAborted) scope.signal.throwIfAborted();
    const executed = await execute({ agent, attempt, input, past: pastOf(turn), limits: host.limits });
    const ending: Ending<T> =
      "asked" in executed
        ? {
            type: "question",
            ...executed.asked,
            stops: executed.asked.body.kind === "returned" ? undefined : "The run has paused.",
          }
        : { type: "end", outcome: "completed", result: executed.result };
    const preparing = beforeEnd?.(attempt, ending);
    if (preparing) await preparing;
    return ending;
  } catch (error) {
    const failure = failureOf(error);
    const outcome = stage === "reading" && failure.status < 500 ? "rejected" : "failed";
    if (attempt.isOpen) {
      turn.cause = error;
      logFailure(error);
    }
    return { type: "end", outcome, error: failure, stops: "The run has failed." };
  }
}

/** What the caller is told can quote the input, so it stays out of the log. */
function logFailure(error: unknown): void {
  if (error instanceof HostError) return;
  const unseen = error instanceof AgentError ? error.cause : (error ?? "undefined");
  if (unseen !== undefined) currentScope().log.error({ err: unseen }, "The agent failed.");
}

function recordOf<T extends AgentShapes>(options: AgentRunsOptions<T>, turn: Turn<T>, end: TurnEnd<T>): AuditRecord {
  const { id, at, correlationId = "", sessionId } = turn.start;
  const outcome = outcomeOf(end);
  const errorCode = end.type === "end" ? end.error?.code : undefined;
  return {
    startedAt: timestampOf(at),
    agent: options.agent.name,
    protocol: options.protocol,
    correlationId,
    conversationId: conversationOf(turn),
    turnId: options.turnIdOf?.(turn) ?? id,
    runId: turn.run.runId,
    sessionId,
    userId: currentScope().ids.userId,
    outcome,
    errorCode,
    usage: usageIn(turn.outputs),
    durationMs: Date.now() - at,
  };
}
