// The turns of a context, read from its tasks.
import { ListTasksRequest, type Task, TaskState } from "@a2a-js/sdk";
import type { ServerCallContext, TaskStore } from "@a2a-js/sdk/server";
import { nanosecondsOf } from "../stores/timestamp.js";
import { isPaused } from "../task/states.js";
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
