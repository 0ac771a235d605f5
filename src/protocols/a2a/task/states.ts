import { randomUUID } from "node:crypto";
import { Role, TaskState, type TaskStatus, type TaskStatusUpdateEvent } from "@a2a-js/sdk";
import type { RunOutcome } from "../../../host/lifecycle/workload.js";
import { timestampNow } from "../../../host/time.js";
import { nanosecondsOf } from "../stores/timestamp.js";

const OUTCOMES: Partial<Record<TaskState, RunOutcome>> = {
  [TaskState.TASK_STATE_COMPLETED]: "completed",
  [TaskState.TASK_STATE_FAILED]: "failed",
  [TaskState.TASK_STATE_CANCELED]: "canceled",
  [TaskState.TASK_STATE_REJECTED]: "rejected",
  [TaskState.TASK_STATE_INPUT_REQUIRED]: "paused",
  [TaskState.TASK_STATE_AUTH_REQUIRED]: "paused",
};

/** How a turn that ends in this status went, or `undefined` if the status does not end a turn. */
export function outcomeOf(status: TaskStatus | undefined): RunOutcome | undefined {
  return status && OUTCOMES[status.state];
}

export function isRunning(status: TaskStatus | undefined): boolean {
  return outcomeOf(status) === undefined;
}

export function isPaused(status: TaskStatus | undefined): boolean {
  return outcomeOf(status) === "paused";
}

export function isTerminal(status: TaskStatus | undefined): boolean {
  return !isRunning(status) && !isPaused(status);
}

export function awaitsAuth(status: TaskStatus | undefined): boolean {
  return status?.state === TaskState.TASK_STATE_AUTH_REQUIRED;
}

export function isSameStatus(a: TaskStatus | undefined, b: TaskStatus | undefined): boolean {
  if (a?.state !== b?.state || a?.message?.messageId !== b?.message?.messageId) return false;
  // A store may spell the same time in another way.
  return a?.timestamp === b?.timestamp || nanosecondsOf(a?.timestamp) === nanosecondsOf(b?.timestamp);
}

export interface TaskIds {
  id: string;
  contextId: string;
}

/** A status that the host sets itself, with the cause as its message. */
export function hostStatus(task: TaskIds, state: TaskState, cause?: string): TaskStatus {
  const message = cause && {
    messageId: randomUUID(),
    taskId: task.id,
    contextId: task.contextId,
    role: Role.ROLE_AGENT,
    parts: [{ content: { $case: "text" as const, value: cause }, mediaType: "", filename: "", metadata: undefined }],
    metadata: undefined,
    extensions: [],
    referenceTaskIds: [],
  };
  return { state, message: message || undefined, timestamp: timestampNow() };
}

export function canceledStatus(task: TaskIds): TaskStatus {
  return hostStatus(task, TaskState.TASK_STATE_CANCELED, "The task was canceled.");
}

export function statusUpdate(task: TaskIds, status: TaskStatus | undefined): TaskStatusUpdateEvent {
  return { taskId: task.id, contextId: task.contextId, status, metadata: undefined };
}
