// Builds the context that `run` is given.
import type { StandardSchemaV1 as Schema } from "@standard-schema/spec";
import { cloneJson, type JsonLimits } from "../host/json.js";
import type { Attempt } from "../runs/driver.js";
import type { AgentContext, EarlierRun, EarlierRunsOptions, HistoryEntry, HistoryOptions } from "./context.js";
import { KnownTurns, usable } from "./history.js";
import { decodeInput, textOf } from "./input/input.js";
import { jsonSchemaOf } from "./input/schema.js";
import { filesIn } from "./message.js";
import { needsInput } from "./needs-input.js";
import { type AgentOutput, copyJson } from "./output.js";
import { type Approval, approvalQuestion, readApproval } from "./questions.js";
import type { Replay } from "./replay.js";
import { type AgentShapes, conversationOf } from "./shapes.js";

/** What only the protocol knows: the turns before this one. */
export interface Past {
  /** The ids by which a later run can name this one's turns. */
  turnIds: readonly string[];
  history(options: HistoryOptions): Promise<HistoryEntry[]>;
  recall(): Promise<unknown>;
  /** Newest first. It may give more than the limit. */
  runs(limit: number, known: KnownTurns, running: boolean): Promise<EarlierRun[]>;
  /** Only where callers can delete turns. */
  deleted?(turnIds: string[]): Promise<string[]>;
}

export const NO_PAST: Past = {
  turnIds: Object.freeze([]),
  history: async () => [],
  recall: async () => undefined,
  runs: async () => [],
};

export interface TurnParts {
  attempt: Attempt<AgentShapes>;
  replay: Replay;
  past: Past;
  limits: JsonLimits;
  emit(output: AgentOutput): void;
}

export function turnContext({ attempt, replay, past, limits, emit }: TurnParts): AgentContext {
  const { scope, turn } = attempt;
  const { run } = turn;
  const requests = run.turns.map(({ start }) => start.request);

  // In the scope, so that storage sees this caller even if another request's code is what calls. What is read can be
  // part of a run that is still in memory, so the code gets a copy.
  const fromPast = <Value>(read: () => Promise<Value>) => handled(scope.run(read).then(cloneJson));

  async function history(options: HistoryOptions = {}): Promise<HistoryEntry[]> {
    const { limit = 0 } = options;
    if (Number.isInteger(limit) && limit >= 0) return past.history(options);
    throw new TypeError("The limit of history() must be a whole number.");
  }

  async function earlierRuns({ limit, except, running = false }: EarlierRunsOptions): Promise<EarlierRun[]> {
    if (!Number.isInteger(limit) || limit < 0)
      throw new TypeError("The limit of earlierRuns() must be a whole number.");
    const newest = limit > 0 ? (await past.runs(limit, new KnownTurns(except, limit), running)).slice(0, limit) : [];
    return newest.reverse().map((run) => ({ ...run, entries: usable(run.entries) }));
  }

  async function ask(text: string, { schema }: { schema?: Schema | undefined } = {}): Promise<unknown> {
    if (typeof text !== "string" || !text.trim()) throw new TypeError("ask() needs the question as text.");
    if (schema && !schema["~standard"]) throw new TypeError("The schema of ask() must be a Standard Schema.");
    const question = { kind: "ask" as const, text, schema: schema && jsonSchemaOf(schema, "input") };
    return replay.ask(question, ({ parts }) => decodeInput(schema, { parts, files: [] }, limits));
  }

  async function approve({ name, input }: Approval): Promise<boolean> {
    if (typeof name !== "string" || !name) throw new TypeError("approve() takes { name, input }.");
    const approval = { name, input: copyJson(input, "The input of approve()") ?? {} };
    const isApproved = await replay.ask(approvalQuestion(approval), (answer) => readApproval(textOf(answer)));
    if (isApproved) replay.approvals.add(approval);
    return isApproved;
  }

  const { callId, userId, sessionId, correlationId = "", clientHeaders = {} } = scope.ids;
  return scope.withSignalAndLog({
    callId,
    userId,
    sessionId,
    correlationId,
    clientHeaders,
    platformHeaders: () => scope.context.platformHeaders(),
    conversationId: conversationOf(turn),
    runId: run.runId,
    files: filesIn(requests.map(({ message }) => message)),
    instructions: requests.findLast(({ instructions }) => instructions !== undefined)?.instructions,
    resumed: replay.returned && { question: replay.returned.question, answer: textOf(replay.returned.answer) },
    history: (options?: HistoryOptions) => fromPast(() => history(options)),
    recall: () => fromPast(async () => past.recall()),
    earlierRuns: (options: EarlierRunsOptions) => fromPast(() => earlierRuns(options)),
    turnIds: past.turnIds,
    deletedTurns: (ids) => fromPast(async () => (ids.length > 0 && past.deleted?.([...new Set(ids)])) || []),
    keepsHistory: past !== NO_PAST,
    remember: (value) => replay.emit({ type: "memory", value: copyJson(value, "The value of remember()") }),
    progress: (text) => replay.emit({ type: "progress", text: String(text) }),
    emit,
    step: (name, fn, options) => handled(replay.step(name, fn, options)),
    ask: (...question: Parameters<typeof ask>) => handled(ask(...question)),
    approve: (call) => handled(approve(call)),
    approvals: replay.approvals,
    needsInput,
  } as Omit<AgentContext, "signal" | "log">);
}

/** The code may await a promise later, or never. Its failure must not end the process meanwhile. */
function handled<Value>(promise: Promise<Value>): Promise<Value> {
  promise.catch(() => {});
  return promise;
}
