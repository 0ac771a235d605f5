import { ListTasksRequest, type Message, type Part, Role, type Task, TaskState } from "@a2a-js/sdk";
import type { RequestContext, TaskStore } from "@a2a-js/sdk/server";
import type { HistoryMessage } from "../../../agent/context.js";
import { fileOf } from "../../../agent/input/files.js";
import { type Sent, textOf } from "../../../agent/input/input.js";
import type { Pause } from "../../../agent/pause.js";
import { DATA_SOURCE } from "../rpc/exact-data.js";

export function sentIn({ parts }: { parts: Part[] }): Sent {
  const sent: Sent = { parts: [], files: [] };
  for (const { content, mediaType, filename, metadata } of parts) {
    if (content?.$case === "text") sent.parts.push({ text: content.value });
    else if (content?.$case === "data") sent.parts.push({ data: content.value, ...sourceIn(metadata) });
    else if (content) sent.files.push(fileOf(content.value, mediaType, filename));
  }
  return sent;
}

function sourceIn(metadata: Part["metadata"]): { source?: string } {
  const source: unknown = metadata?.[DATA_SOURCE];
  return typeof source === "string" ? { source } : {};
}

/** The pause that a message answers: its task's first message, with the files of the answers since. */
export function pauseOf({ task }: RequestContext): Pause | undefined {
  const question = task?.status?.message;
  const [first, ...answers] = untilQuestion(task).filter(isFromUser).map(sentIn);
  if (!question || !first) return undefined;
  const files = [first, ...answers].flatMap((sent) => sent.files);
  return { sent: { ...first, files }, question: textOf(sentIn(question)) };
}

/** The caller's other tasks in the context that have a result or a question, and then this task's earlier turns. */
export async function historyOf(request: RequestContext, store: TaskStore): Promise<HistoryMessage[]> {
  const { contextId, context } = request;
  const query = ListTasksRequest.fromJSON({ contextId, pageSize: 100, includeArtifacts: true });
  const tasks: Task[] = [];
  let pageToken = "";
  do {
    const page = await store.list({ ...query, pageToken }, context);
    tasks.push(...page.tasks.filter(({ id }) => id !== request.taskId));
    pageToken = page.nextPageToken;
  } while (pageToken);
  // A listing starts with the newest.
  return [...tasks.reverse().flatMap(successfulTurns), ...untilQuestion(request.task).map(said)];
}

function successfulTurns(task: Task): HistoryMessage[] {
  if (task.status?.state === TaskState.TASK_STATE_INPUT_REQUIRED) return task.history.map(said);
  if (task.status?.state !== TaskState.TASK_STATE_COMPLETED) return [];
  const parts = task.artifacts.flatMap((artifact) => artifact.parts);
  const texts = parts.map(({ content }) => (content?.$case === "text" ? content.value : ""));
  return [...task.history.map(said), { role: "assistant", content: texts.join("") }];
}

/** A task's messages without the answer that has just arrived. */
function untilQuestion(task: Task | undefined): Message[] {
  return task?.history.slice(0, task.history.findLastIndex((message) => !isFromUser(message)) + 1) ?? [];
}

function isFromUser({ role }: Message): boolean {
  return role === Role.ROLE_USER;
}

function said(message: Message): HistoryMessage {
  return { role: isFromUser(message) ? "user" : "assistant", content: textOf(sentIn(message)) };
}
