import type { Scope } from "../host/context.js";
import type { Message } from "../telemetry/messages.js";
import type { Tokens, TurnTrace } from "../telemetry/turn-trace.js";
import type { End, Question, Shapes, Step, TurnEnd } from "./entries.js";
import type { PageStore } from "./log.js";
import type { Turn } from "./run.js";

/** What a worker offers to the code of a turn. */
export interface Attempt<T extends Shapes> {
  readonly turn: Turn<T>;
  /** The current scope. Its signal aborts when the turn is ended from outside. */
  readonly scope: Scope;
  /** The attempt's spans, if anything records them. */
  readonly trace?: TurnTrace | undefined;
  /** False once the turn's end is decided. Nothing is taken from then on. */
  readonly isOpen: boolean;
  /** Counts output against `limits.outputBytes`. Past it the turn fails, and this gives false. */
  count(bytes: number): boolean;
  /** Shows output to followers at once, and stores it with the next page. */
  emit(value: T["output"], bytes: number, step?: string): void;
  /** Resolves once the outcome is stored, and rejects if the turn has ended. */
  record(step: Step): Promise<void>;
  /** Await this before acting on the world. It rejects if another process may have taken the run. */
  confirmLease(): Promise<void> | undefined;
  /** Makes the run write its log, because it now has something that a caller can come back for. */
  requireLog(): void;
}

/** How the code of a turn ends it. */
export type Ending<T extends Shapes> = (Pick<Question<T>, "type" | "id" | "body"> | Omit<End<T>, "at">) & {
  /** Aborts the signal with these words, because some of the code may still be running. */
  stops?: string | undefined;
};

/**
 * A protocol's own record of a run, such as a stored task. While a run has no log, this record stands in for it: its
 * start holds the first lease, and its end is the commit point. After that it is a copy, which any reader repairs.
 */
export interface Projection<T extends Shapes> {
  /** The name of the turn's record in `Contests`, or nothing if no process leaves a note for it. */
  contestNameOf(turn: Turn<T>): string | undefined;
  /**
   * Stores a turn's start, before the log has the turn. If it throws, nothing runs.
   *
   * @param end Of a turn whose start was deferred, and that has ended meanwhile.
   */
  begin(turn: Turn<T>, end?: End<T>): Promise<void>;
  /** Stores a turn's end. If somebody else has ended the record first, that wins, and it gives that end. */
  publish(turn: Turn<T>, end: TurnEnd<T>): Promise<End<T> | undefined>;
  /** The end that somebody else has given to the record of a running turn. */
  check(turn: Turn<T>): Promise<End<T> | undefined>;
}

/** What only a driver can read from a turn for its span. It is asked only while traces are recorded. */
export interface TurnSpans<T extends Shapes> {
  describe(turn: Turn<T>): { conversationId: string | undefined; attributes?: Record<string, string | undefined> };
  /** The code of a failure that the end's `error` does not hold. */
  errorCode?(end: End<T>): string | undefined;
  usage(turn: Turn<T>): Tokens | undefined;
  messages(turn: Turn<T>): { input: Message[]; output: Message[] };
}

/** What the engine runs: one agent or handler, on one protocol. */
export interface Driver<T extends Shapes> {
  agent: string;
  protocol: string;
  version?: string | undefined;
  /** Whether a turn's code may be entered again after its process has gone. */
  durable: boolean;
  leaseSeconds: number;
  /** Default: a `StateStore`. */
  pages?: PageStore | undefined;
  projection?: Projection<T> | undefined;
  spans: TurnSpans<T>;
  /** Runs a turn's code. It never rejects. */
  execute(attempt: Attempt<T>): Promise<Ending<T>>;
  /** Is told of a turn's end just before that is stored, since the process may not live to call `ended`. What it logs leaves first. */
  ending?(turn: Turn<T>, end: TurnEnd<T>): void;
  /** Is told once of each turn's stored outcome, before the caller. It never rejects. */
  ended?(turn: Turn<T>, end: TurnEnd<T>): Promise<void> | undefined;
}
