// A run as an Invocations caller sees it: a body, a status or events.
import { envelopeOf } from "../../agent/errors.js";
import { ofType, type StoredOutput, textIn, usageIn } from "../../agent/output.js";
import { questionText } from "../../agent/questions.js";
import { type AgentShapes, outputsUpTo, resultText } from "../../agent/shapes.js";
import { sseFrame } from "../../host/http/sse.js";
import type { End, Entry, Failure, Question } from "../../runs/entries.js";
import type { Turn } from "../../runs/run.js";

export type Shapes = AgentShapes<undefined, undefined>;

const CANCELED: Failure = { code: "CANCELED", message: "The run was canceled.", status: 409, source: "user" };
const DONE = "data: [DONE]\n\n";

export function failureIn(end: End<Shapes>): Failure | undefined {
  return end.outcome === "canceled" ? CANCELED : end.error;
}

export function resultOf(turn: Turn<Shapes>, { result = {} }: End<Shapes>): unknown {
  return result.isJson ? JSON.parse(result.text as string) : (result.text ?? resultText(result, turn.outputs));
}

export function pauseOf(turn: Turn<Shapes>, { id, body }: Question<Shapes>, isCopy = false): object {
  const { schema, approval, consent } = body;
  const text = textIn(turn.outputs) || undefined;
  return {
    status: "input_required",
    question: questionText(body, isCopy),
    questionId: id,
    schema,
    approval,
    consent,
    text,
  };
}

/** The answer to GET and cancel. Any invocation id of a run names all of it. */
export function statusOf({ run, start: { id } }: Turn<Shapes>): object {
  const { lastTurn: turn, end, question } = run;
  const outputs = outputsUpTo(turn);
  const files = ofType(outputs, "file").map(({ type: _type, ...file }) => file);
  const made = { files: files.length > 0 ? files : undefined, usage: usageIn(outputs) };
  if (question) return { id, ...pauseOf(turn, question), ...made };
  if (!end) return { id, status: "in_progress", ...made };
  if (end.outcome === "canceled") return { id, status: "cancelled", ...made };
  if (end.error) return { id, status: "failed", error: envelopeOf(end.error, turn.start.correlationId), ...made };
  return { id, status: "completed", result: resultOf(turn, end), ...made };
}

/** `azd` prints each data line, stops at `[DONE]`, and takes an `error` object for a failure. */
export function frameOf(turn: Turn<Shapes>, entry: Entry<Shapes>, isCopy: boolean): string {
  if (entry.type === "output") return outputFrame(entry.value);
  if (entry.type === "takeover") return sseFrame({}, "reset");
  if (entry.type === "question") return sseFrame(pauseOf(turn, entry, isCopy), "input_required") + DONE;
  if (entry.type !== "end") return "";
  const failure = failureIn(entry);
  if (failure) return errorFrame(failure, turn.start.correlationId);
  return entry.result?.text === undefined ? DONE : sseFrame(resultOf(turn, entry), "result") + DONE;
}

export function errorFrame(failure: Failure, correlationId: string | undefined): string {
  const { code, message } = failure;
  return sseFrame({ ...envelopeOf(failure, correlationId), error: { code, message } }, "error");
}

export function isShown(output: StoredOutput): boolean {
  return typeof output === "string" || (output.type !== "draft" && output.type !== "memory");
}

function outputFrame(output: StoredOutput): string {
  if (typeof output === "string") return sseFrame(output, "delta");
  if (output.type === "progress") return sseFrame(output.text, "progress");
  return isShown(output) ? sseFrame(output, output.type) : "";
}
