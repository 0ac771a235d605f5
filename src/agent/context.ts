import type { StandardSchemaV1 as Schema } from "@standard-schema/spec";
import type { RequestContext } from "../host/context.js";
import type { Approvals } from "./approvals.js";
import type { NeedsInput } from "./needs-input.js";
import type { AgentOutput, ToolCall, ToolResult } from "./output.js";
import type { Approval } from "./questions.js";

/** A file from the caller. It has `bytes` or a `url`; the host never fetches a URL. */
export interface AgentFile {
  /** The caller's name for it. Do not use it as a path. */
  readonly name?: string;
  /** As the caller declared it, in lower case and without parameters. */
  readonly mediaType: string;
  readonly bytes?: Uint8Array;
  readonly url?: string;
}

/** One side of an earlier turn, in the form that model clients take. */
export interface HistoryMessage {
  role: "user" | "assistant";
  content: string;
}

/** One entry of `history({ tools: true })`. */
export type HistoryEntry = HistoryMessage | ToolCall | ToolResult;

/** What `history()` takes. */
export interface HistoryOptions {
  /** Gives only the newest messages, and reads no more than it needs. Tool calls and results do not count. */
  limit?: number | undefined;
  /** Includes earlier tool calls and results. */
  tools?: boolean | undefined;
}

/** One of a conversation's earlier runs. */
export interface EarlierRun {
  /** Messages that a caller has sent along have none. */
  turnIds?: string[] | undefined;
  /** Its part of `history({ tools: true })`. */
  entries: HistoryEntry[];
  /** What it last gave to `remember()`, unless one of its responses has been deleted. */
  remembered?: unknown;
  /** Set if it can still end, and remember something, under these ids. */
  isOpen?: boolean | undefined;
}

/** What `earlierRuns()` takes. */
export interface EarlierRunsOptions {
  limit: number;
  /** The ids of turns that are known already. They are not read, and it looks no further back than `limit` of them. */
  except?: readonly string[] | undefined;
  /** Includes the runs that are still running, without their entries. */
  running?: boolean | undefined;
}

/** What a step's function is given. */
export interface StepContext {
  readonly signal: AbortSignal;
  /** The same whenever this step runs, and different for any other: an idempotency key for what the step calls. */
  readonly key: string;
}

/** What `step()` takes. */
export interface StepOptions {
  /** How often to call the function again after it throws, with growing waits. Default: 0. */
  retries?: number | undefined;
}

/** A value as JSON gives it back, so a `Date` is a string. */
export type AsJson<Value> = Value extends { toJSON(): infer Json }
  ? Json
  : Value extends object
    ? { [Key in keyof Value]: AsJson<Value[Key]> }
    : Value;

/** The second argument of `run`: the request context, and what belongs to the run. */
export interface AgentContext extends RequestContext {
  readonly correlationId: string;
  /** The same in every turn of a conversation. Callers choose it, so it does not tell users apart. */
  readonly conversationId: string;
  /** The same in every turn and attempt of a run. */
  readonly runId: string;
  /** The files that came with the input and with the answers to it. Only `fileTypes` lets any in. */
  readonly files: readonly AgentFile[];
  /** What a Responses caller sent as `instructions`, or as system and developer messages. It is a caller's text. */
  readonly instructions: string | undefined;
  /** Set once the caller has answered `needsInput()`. */
  readonly resumed: { readonly question: string; readonly answer: string } | undefined;
  /** This caller's earlier successful turns in the conversation, oldest first. */
  history(options?: HistoryOptions & { tools?: false | undefined }): Promise<HistoryMessage[]>;
  history(options: HistoryOptions): Promise<HistoryEntry[]>;
  /** Keeps a JSON value for `recall()` in the conversation's next run. No caller sees it. */
  remember(value: unknown): void;
  /** What the conversation's latest successful turn gave to `remember()`. Messages that a caller sends along have none. */
  recall(): Promise<unknown>;
  /** The newest `limit` runs that began before this one, oldest first, so that each need remember only its own part. */
  earlierRuns(options: EarlierRunsOptions): Promise<EarlierRun[]>;
  /** The ids of this run's turns so far. Remember them beside what the run adds to a recalled value. */
  readonly turnIds: readonly string[];
  /** Those of these earlier turns that their caller has deleted, so that a recalled value can lose their words too. */
  deletedTurns(turnIds: readonly string[]): Promise<string[]>;
  /** Whether the host keeps the conversation's earlier turns. On Invocations it does not. */
  readonly keepsHistory: boolean;
  /** Tells a caller who is listening what the agent is doing. It is no part of the result. */
  progress(text: string): void;
  /** Sends text, a tool call or its result, usage, reasoning or a file to the caller. */
  emit(output: AgentOutput): void;
  /**
   * Calls `fn` and stores its JSON value, or its error. When `run` is entered again, the step gives what is stored.
   *
   * @example
   * const receipt = await step("pay", ({ key }) => pay(amount, { idempotencyKey: key }), { retries: 2 });
   */
  step<Value>(
    name: string,
    fn: (step: StepContext) => Value | Promise<Value>,
    options?: StepOptions,
  ): Promise<AsJson<Value>>;
  /**
   * Pauses until the caller answers, and gives the text or the schema's output. No process waits: `run` is entered again.
   *
   * @example
   * const { budget } = await ask("What is the budget?", { schema: z.object({ budget: z.number() }) });
   */
  ask(question: string, options?: { schema?: undefined }): Promise<string>;
  ask<Answer extends Schema>(question: string, options: { schema: Answer }): Promise<Schema.InferOutput<Answer>>;
  /**
   * Asks whether a tool may be called, and pauses as `ask()` does.
   *
   * @example
   * if (!(await approve({ name: "refund", input: { order } }))) return "Nothing was refunded.";
   */
  approve(call: Approval): Promise<boolean>;
  /** The yeses to `approve()`. Only they let a call through to a toolbox's tool that needs approval. */
  readonly approvals: Approvals;
  /** Return this to pause until the caller answers. */
  needsInput(question: string): NeedsInput;
}
