// What a run's log holds: format 1. The engine stores what is typed by `Shapes` without looking inside.
import type { ErrorSource } from "../host/errors.js";
import type { RunOutcome } from "../host/lifecycle/workload.js";
import type { StoredSpan } from "../telemetry/turn-trace.js";

/** The types that a driver puts into its runs. All but `local` are JSON. */
export interface Shapes {
  /** What the caller sent for a turn. A copy is known by its `message`. */
  request: { message?: unknown };
  /** What only the process that received the request has, such as its socket. It is never stored. */
  local: unknown;
  output: unknown;
  question: unknown;
  result: unknown;
}

/** The first entry of a log. */
export interface Start {
  type: "start";
  /** Random. Callers who are known only by call id share addresses, but never this. */
  runId: string;
  /** The version of the agent that began the run. */
  version: string | undefined;
  durable: boolean;
}

/** A caller's message: the input, or an answer. */
export interface TurnStart<T extends Shapes = Shapes> {
  type: "turn";
  /** The protocol's name for it: a response, invocation or message id. */
  id: string;
  at: number;
  /** A hash of the message and of what it names, if it came with a retry key. */
  keyDigest?: string | undefined;
  /** The id of the question that it answers. */
  answers?: string | undefined;
  /** For an answer: the length of its request as JSON. */
  size?: number | undefined;
  /** The conversation in which an unnamed message answers the run's question. */
  conversation?: string | undefined;
  correlationId: string | undefined;
  sessionId: string | undefined;
  request: T["request"];
  /** The span of the turn's first attempt, if traces are recorded. */
  span?: StoredSpan | undefined;
}

/** Another worker goes on with the turn. The turn's output so far is withdrawn. */
export interface Takeover {
  type: "takeover";
  /** Whether the worker before it went without a word. */
  afterCrash: boolean;
  span?: StoredSpan | undefined;
}

/** The worker has given up its lease, so another can take over at once. */
export interface HandBack {
  type: "hand_back";
}

export interface Output<T extends Shapes = Shapes> {
  type: "output";
  value: T["output"];
  /** The id of the step in which it was made. */
  step?: string | undefined;
}

/** A step's outcome. */
export interface Step {
  type: "step";
  name: string;
  /** How many steps of this name came before it. */
  occurrence: number;
  value?: unknown;
  error?: Record<string, unknown>;
  /** The approvals that it has used up, which a replay must not hand out again. */
  approvals?: { name: string; input: unknown }[];
}

/** Ends a turn, and leaves the run waiting for an answer. */
export interface Question<T extends Shapes = Shapes> {
  type: "question";
  id: string;
  at: number;
  body: T["question"];
  /** The size of the run's output so far. */
  outputBytes: number;
}

/** A failure as the caller may read it. */
export interface Failure {
  code: string;
  message: string;
  status: number;
  source: ErrorSource;
}

/** Ends the run: its one commit point. */
export interface End<T extends Shapes = Shapes> {
  type: "end";
  at: number;
  outcome: RunOutcome;
  result?: T["result"];
  error?: Failure | undefined;
  /** Set when it was not the worker that wrote it, so the worker's last output may be missing before it. */
  isCutOff?: boolean;
  /** Set when the cause is that the protocol's record of the turn was deleted. */
  lacksRecord?: boolean;
}

/** A tombstone: it stands in place of each page of a deleted run. */
export interface Deleted {
  type: "deleted";
  /** The id of the question that the run was canceled at. */
  question?: string | undefined;
  /** Whether the run ended as canceled, as one does that is deleted before its end. */
  isCanceled: boolean;
}

/** The only entry at an address that is another name for a run: an answer's retry key, or a turn's id. */
export interface Link {
  type: "link";
  /** The run's address, or the id of one of its questions. */
  to: string;
  runId?: string | undefined;
  keyDigest?: string | undefined;
}

export type TurnEnd<T extends Shapes = Shapes> = Question<T> | End<T>;

export type Entry<T extends Shapes = Shapes> =
  Start | TurnStart<T> | Takeover | HandBack | Output<T> | Step | TurnEnd<T> | Deleted | Link;

export function endsTurn<T extends Shapes>(entry: Entry<T>): entry is TurnEnd<T> {
  return entry.type === "question" || entry.type === "end";
}

/** Whether the worker that wrote the entries before this one may write no more. */
export function endsAttempt(entry: Entry): boolean {
  return endsTurn(entry) || entry.type === "takeover" || entry.type === "hand_back" || entry.type === "deleted";
}

export function isSameMessage(one: Pick<TurnStart, "request">, other: Pick<TurnStart, "request">): boolean {
  return JSON.stringify(one.request.message) === JSON.stringify(other.request.message);
}

export function outcomeOf(end: TurnEnd): RunOutcome {
  return end.type === "question" ? "paused" : end.outcome;
}

export function endOf(outcome: RunOutcome, error?: Failure): End<never> {
  return { type: "end", at: Date.now(), outcome, error };
}

/** A question's id starts with its run's address, so that an answer needs nothing else to find the run. */
export function addressIn(questionId: string): string {
  return questionId.split(".", 1)[0] as string;
}
