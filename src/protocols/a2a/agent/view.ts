// A run as an A2A caller sees it: a task, and the events that lead to it. Both are functions of the log alone.
import { Artifact, Message, type StreamResponse, type Task, TaskState, type TaskStatus } from "@a2a-js/sdk";
import type { ServerCallContext } from "@a2a-js/sdk/server";
import { envelopeOf } from "../../../agent/errors.js";
import { ofType, type StoredFile, type StoredOutput, textIn, usageIn } from "../../../agent/output.js";
import { questionText } from "../../../agent/questions.js";
import { type AgentShapes, resultText } from "../../../agent/shapes.js";
import { currentScope } from "../../../host/context.js";
import { timestampNow, timestampOf } from "../../../host/time.js";
import type { End, Entry, TurnEnd } from "../../../runs/entries.js";
import type { Turn } from "../../../runs/run.js";
import type { Caller } from "../rpc/call.js";
import { isStorageOutage, StorageFailure } from "../rpc/errors.js";
import { statusUpdate, type TaskIds } from "../task/states.js";

/** What a turn's request holds of A2A. */
export interface TaskData extends TaskIds {
  /** What the turn adds to the task's history, in wire form. For an adopted task it is all of that, up to the question. */
  messages: unknown[];
  isAdopted?: boolean;
  /** Whether the caller takes a JSON result as a data part too. */
  wantsData: boolean;
  /** Whose task it is, for a process that has not seen the request. */
  owner: { caller: Caller; userName: string; tenant: string | undefined };
}

export interface TaskLocal {
  context: ServerCallContext;
  /** The version of the stored task, as far as it is known. */
  version?: string | undefined;
  /** What somebody else has stored in place of this turn's end. */
  overruledBy?: Task;
}

export type Shapes = AgentShapes<TaskData, TaskLocal>;
export type TaskTurn = Turn<Shapes>;

const RESULT = "result";
const STATES = {
  completed: TaskState.TASK_STATE_COMPLETED,
  paused: TaskState.TASK_STATE_COMPLETED,
  failed: TaskState.TASK_STATE_FAILED,
  rejected: TaskState.TASK_STATE_REJECTED,
  canceled: TaskState.TASK_STATE_CANCELED,
};

/** The task as of this turn, with this end and this output of the turn. */
export function taskOf(turn: TaskTurn, end: TurnEnd<Shapes> | undefined, outputs = turn.outputs): Task {
  if (end && end === turn.end) throwIfUnstored(turn);
  const { id, contextId } = turn.start.request.data;
  const turns = [...turn.run.turns.slice(0, turn.index), turn];
  const status = statusOf(turn, end);
  const messagesByTurn: Message[][] = [];
  const filesByTurn: Artifact[][] = [];
  const all: StoredOutput[][] = [];
  let text: Artifact | undefined;
  for (const each of turns) {
    const { messages, isAdopted } = each.start.request.data;
    // Output past the limit is of no use to anybody.
    const own =
      each !== turn ? each.outputs : end?.type === "end" && end.error?.code === "OUTPUT_TOO_LARGE" ? [] : outputs;
    const tools = own.filter(isToolEvent).map((event, count) => toolMessage(each, event, count));
    const question =
      each.end?.type === "question" && each.end !== end && !isAdopted && statusOf(each, each.end).message;
    messagesByTurn.push([
      ...messages.map((message) => Message.fromJSON(message)),
      ...tools,
      ...(question ? [question] : []),
    ]);
    filesByTurn.push(ofType(own, "file").map((file, count) => fileArtifact(each, file, count)));
    if (textIn(own)) text = resultArtifact([textPart(textIn(own))]);
    all.push(own);
  }
  const [history, files] = [messagesByTurn.flat(), filesByTurn.flat()];
  if (end?.type === "end" && end.result) text = resultArtifact(resultParts(turn, end, resultText(end.result, outputs)));
  if (status.message && status.message.messageId !== history.at(-1)?.messageId) history.push(status.message);
  const usage = usageIn(all.flat());
  const metadata = { correlationId: turn.start.correlationId ?? "", ...(usage && { usage }) };
  return { id, contextId, status, history, artifacts: text ? [text, ...files] : files, metadata };
}

/** A task is shown as failed only if it is stored so. */
export function throwIfUnstored({ isUnstored, cause, start }: TaskTurn): void {
  if (isUnstored) throw new StorageFailure(start.request.data.id, currentScope(), isStorageOutage(cause));
}

/** The task of a run as it is now. */
export function currentTask({ run }: Pick<TaskTurn, "run">): Task {
  return taskOf(run.lastTurn, run.end ?? run.lastTurn.end);
}

function statusOf(turn: TaskTurn, end: TurnEnd<Shapes> | undefined): TaskStatus {
  const timestamp = timestampOf(end?.at ?? turn.start.at);
  if (!end) return { state: TaskState.TASK_STATE_WORKING, message: undefined, timestamp };
  if (end.type === "question") {
    const { schema, approval, consent } = end.body;
    const { isAdopted, messages } = turn.start.request.data;
    const metadata = JSON.parse(JSON.stringify({ questionId: end.id, schema, approval, consent }));
    const message = isAdopted
      ? Message.fromJSON(messages.at(-1))
      : messageOf(turn, "question", { text: questionText(end.body) }, metadata);
    return {
      state: consent ? TaskState.TASK_STATE_AUTH_REQUIRED : TaskState.TASK_STATE_INPUT_REQUIRED,
      message,
      timestamp,
    };
  }
  const envelope = end.error && JSON.stringify(envelopeOf(end.error, turn.start.correlationId));
  const text = end.outcome === "canceled" ? "The task was canceled." : envelope;
  return { state: STATES[end.outcome], message: text ? messageOf(turn, "end", { text }) : undefined, timestamp };
}

/** Turns a run's entries into the events of one stream. */
export class TaskEvents {
  #turn: TaskTurn;
  #hasText: boolean;
  #files: number;
  #tools: number;
  #statuses = 0;

  /** @param seen The turn's output that the stream's first event has shown. */
  constructor(turn: TaskTurn, seen: StoredOutput[]) {
    this.#turn = turn;
    this.#hasText = textIn(seen) !== "";
    this.#files = ofType(seen, "file").length;
    this.#tools = seen.filter(isToolEvent).length;
  }

  of(entry: Entry<Shapes>): StreamResponse[] {
    if (entry.type === "output") return this.#ofOutput(entry.value);
    if (entry.type === "question" || entry.type === "end") return this.#ofEnd(entry);
    if (entry.type !== "turn" && entry.type !== "takeover") return [];
    const hadText = this.#hasText;
    [this.#hasText, this.#files, this.#tools] = [false, 0, 0];
    if (entry.type === "takeover") return hadText ? [this.#text([textPart("")], false)] : [];
    if (entry === this.#turn.start) return [];
    this.#turn = this.#turn.run.turns[this.#turn.index + 1] as TaskTurn;
    return [this.#status(statusOf(this.#turn, undefined))];
  }

  #ofOutput(output: StoredOutput): StreamResponse[] {
    if (typeof output === "string") return [this.#text([textPart(output)], false)];
    if (output.type === "file") return [this.#artifact(fileArtifact(this.#turn, output, this.#files++), false, true)];
    let message: Message;
    if (isToolEvent(output)) message = toolMessage(this.#turn, output, this.#tools++);
    else if (output.type === "progress" || output.type === "reasoning") {
      const name = `${Date.now()}-${this.#statuses++}`;
      message = messageOf(
        this.#turn,
        name,
        { text: output.text },
        output.type === "reasoning" ? { type: "reasoning" } : undefined,
      );
    } else return [];
    return [this.#status({ state: TaskState.TASK_STATE_WORKING, message, timestamp: timestampNow() })];
  }

  #ofEnd(end: TurnEnd<Shapes>): StreamResponse[] {
    const turn = this.#turn;
    const usage = usageIn(turn.run.turns.slice(0, turn.index + 1).flatMap(({ outputs }) => outputs));
    const status = this.#status(statusOf(turn, end), usage && { usage });
    if (end.type === "question") return this.#hasText ? [this.#text([textPart("")], true), status] : [status];
    if (!end.result) return [status];
    // A result other than the streamed text replaces that.
    if (end.result.text !== undefined) this.#hasText = false;
    return [this.#text(resultParts(turn, end, end.result.text ?? ""), true), status];
  }

  #text(parts: Artifact["parts"], lastChunk: boolean): StreamResponse {
    const append = this.#hasText;
    this.#hasText = true;
    return this.#artifact(resultArtifact(parts), append, lastChunk);
  }

  #artifact(artifact: Artifact, append: boolean, lastChunk: boolean): StreamResponse {
    const { id: taskId, contextId } = this.#turn.start.request.data;
    return {
      payload: {
        $case: "artifactUpdate",
        value: { taskId, contextId, artifact, append, lastChunk, metadata: undefined },
      },
    };
  }

  #status(status: TaskStatus, metadata?: Task["metadata"]): StreamResponse {
    return {
      payload: { $case: "statusUpdate", value: { ...statusUpdate(this.#turn.start.request.data, status), metadata } },
    };
  }
}

function isToolEvent(output: StoredOutput): boolean {
  return typeof output !== "string" && (output.type === "tool_call" || output.type === "tool_result");
}

function toolMessage(turn: TaskTurn, event: StoredOutput, count: number): Message {
  return messageOf(turn, `tool-${count}`, { data: event, mediaType: "application/json" });
}

/** Its id is the same in every process that shows it. */
function messageOf({ run, index, start }: TaskTurn, name: string, part: object, metadata?: object): Message {
  const { id: taskId, contextId } = start.request.data;
  const messageId = `${run.runId}-${index}-${name}`;
  return Message.fromJSON({ messageId, taskId, contextId, role: "ROLE_AGENT", parts: [part], metadata });
}

function textPart(value: string): Artifact["parts"][number] {
  return { content: { $case: "text", value }, mediaType: "text/plain", filename: "", metadata: undefined };
}

function resultParts(turn: TaskTurn, { result }: End<Shapes>, text: string): Artifact["parts"] {
  if (!turn.start.request.data.wantsData || !result?.isJson || text === "null") return [textPart(text)];
  const content = { $case: "data" as const, value: JSON.parse(text) };
  return [textPart(text), { content, mediaType: "application/json", filename: "", metadata: undefined }];
}

function resultArtifact(parts: Artifact["parts"]): Artifact {
  return { artifactId: RESULT, name: RESULT, description: "", parts, metadata: undefined, extensions: [] };
}

function fileArtifact({ index }: TaskTurn, { name, mediaType, base64, url }: StoredFile, count: number): Artifact {
  const content = base64 === undefined ? { url } : { raw: base64 };
  return Artifact.fromJSON({
    artifactId: `file-${index}-${count}`,
    name,
    parts: [{ ...content, mediaType, filename: name }],
  });
}
