import type { Failure } from "../runs/entries.js";
import type { Turn } from "../runs/run.js";
import type { StoredMessage } from "./message.js";
import { ofType, type StoredOutput, textIn } from "./output.js";
import type { StoredQuestion } from "./questions.js";

/** What an agent puts into its runs. `Data` and `Local` are the protocol's own parts of a request. */
export interface AgentShapes<Data = unknown, Local = unknown> {
  request: {
    message: StoredMessage;
    conversationId: string;
    instructions?: string | undefined;
    /** Whether a copy of the message would have been taken for a retry, so that `again:` is a prefix. */
    takesAgain?: boolean | undefined;
    /** Set on a message that was refused before the agent could see it. It still has a turn, and an audit record. */
    refusal?: Failure | undefined;
    data: Data;
  };
  local: Local;
  output: StoredOutput;
  question: StoredQuestion;
  result: StoredResult;
}

export interface StoredResult {
  /** A string result, or the JSON of any other. It is left out when it is the text that the turn streamed. */
  text?: string | undefined;
  isJson?: boolean;
}

/** A completed turn's result as text. */
export function resultText({ text }: StoredResult, outputs: StoredOutput[]): string {
  return text ?? textIn(outputs);
}

/** The output of a run, up to and with this turn. */
export function outputsUpTo<T extends AgentShapes>({ run, index, outputs }: Turn<T>): StoredOutput[] {
  return index === 0 ? outputs : run.turns.slice(0, index + 1).flatMap((turn) => turn.outputs);
}

/** What the run has last given to `remember()`. */
export function memoryOf<T extends AgentShapes>(turn: Turn<T>): unknown {
  return ofType(outputsUpTo(turn), "memory").at(-1)?.value;
}

/** That of the run's input. A run that was adopted may know it only from its answer. */
export function conversationOf<T extends AgentShapes>({ run }: Turn<T>): string {
  return run.turns.find(({ start }) => start.request.conversationId)?.start.request.conversationId ?? "";
}
