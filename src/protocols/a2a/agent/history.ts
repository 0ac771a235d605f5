// The turns of a context, read from its tasks.
import { ListTasksRequest, type Message, Role, type Task, TaskState } from "@a2a-js/sdk";
import type { ServerCallContext, TaskStore } from "@a2a-js/sdk/server";
import type { HistoryEntry } from "../../../agent/context.js";
import { textOf } from "../../../agent/input/input.js";
import { nanosecondsOf } from "../stores/timestamp.js";
import { isPaused } from "../task/states.js";
import { sentIn } from "./input.js";
import { hostFieldsOf } from "./stored-tasks.js";

export function isSuccessful({ status }: Task): boolean {
  return status?.state === TaskState.TASK_STATE_COMPLETED || isPaused(status);
}

/** A store of the user's lists by the time of the latest status, so all of the context is read and sorted. */
export async function* listedTasks(
  store: TaskStore,
  contextId: string,
  context: ServerCallContext,
): AsyncGenerator<Task> {
  const query = ListTasksRequest.fromJSON({ contextId, pageSize: 100, includeArtifacts: true });
  const tasks: Task[] = [];
  let pageToken = "";
  do {
    const page = await store.list({ ...query, pageToken }, context);
    tasks.push(...page.tasks.filter(isSuccessful));
    pageToken = page.nextPageToken;
  } while (pageToken);
  const started = tasks.map((task) => ({
    task,
    at: hostFieldsOf(task)?.startedAt ?? Number(nanosecondsOf(task.status?.timestamp) ?? 0) / 1e6,
  }));
  for (const { task } of started.sort((one, other) => other.at - one.at)) yield task;
}

/** What was said in a task, oldest first. Its first message is the caller's, whatever role that names. */
export function entriesOf({ history, artifacts, status }: Task): HistoryEntry[] {
  const entries = history.map((message, index): HistoryEntry => {
    const isCallers = index === 0 || !isFromAgent(message, history[index - 1]);
    const [part] = message.parts;
    if (!isCallers && part?.content?.$case === "data") return part.content.value;
    return { role: isCallers ? "user" : "assistant", content: textOf(sentIn(message)) };
  });
  if (status?.state !== TaskState.TASK_STATE_COMPLETED) return entries;
  const parts = artifacts.flatMap((artifact) => artifact.parts);
  const content = parts.map((part) => (part.content?.$case === "text" ? part.content.value : "")).join("");
  return [...entries, { role: "assistant", content }];
}

/** What follows a question is its answer, whatever role that names. */
function isFromAgent({ role }: Message, before: Message | undefined): boolean {
  return role === Role.ROLE_AGENT && before?.metadata?.questionId === undefined;
}
