import { randomUUID } from "node:crypto";
import {
  type Artifact,
  type Message,
  type Part,
  Role,
  roleFromJSON,
  TaskState,
  type TaskStatus,
  taskStateFromJSON,
} from "@a2a-js/sdk";
import type { AgentExecutionEvent } from "@a2a-js/sdk/server";
import { timestampNow } from "../../../host/time.js";
import { nanosecondsOf } from "../stores/timestamp.js";
import { copyArtifact, copyMessage, copyMetadata, copyStatus, copyTask } from "../task/copy.js";
import type { TaskIds } from "../task/states.js";

/**
 * The host's own copy of what an executor published, with the task's ids on it. Executors reuse their objects, and
 * nothing may enter a task that could not be stored or sent. Throws a `TypeError` that says what is wrong.
 */
export function checkedEvent(event: AgentExecutionEvent, { id, contextId }: TaskIds): AgentExecutionEvent {
  switch (event?.kind) {
    case "message":
      return { kind: "message", data: checkedMessage(copyMessage(event.data), contextId) };
    case "task": {
      const task = copyTask(event.data);
      task.artifacts.forEach(checkedArtifact);
      for (const message of task.history) checkedMessage(message, contextId);
      const status = task.status?.state ? checkedStatus(task.status, contextId) : undefined;
      return { kind: "task", data: Object.assign(task, { id, contextId, status }) };
    }
    case "statusUpdate": {
      if (!event.data.status) throw new TypeError("A status update needs a status.");
      const status = checkedStatus(copyStatus(event.data.status), contextId);
      return {
        kind: "statusUpdate",
        data: { taskId: id, contextId, status, metadata: copyMetadata(event.data.metadata) },
      };
    }
    case "artifactUpdate": {
      const { artifact, append = false, lastChunk = false, metadata } = event.data;
      if (!artifact) throw new TypeError("An artifact update needs an artifact.");
      const copy = checkedArtifact(copyArtifact(artifact));
      const data = { taskId: id, contextId, artifact: copy, append, lastChunk, metadata: copyMetadata(metadata) };
      return { kind: "artifactUpdate", data };
    }
    default:
      throw new TypeError("An event must be made with AgentEvent.task, .message, .statusUpdate or .artifactUpdate.");
  }
}

let lastValidTimestamp = timestampNow();

function checkedStatus(status: TaskStatus, contextId: string): TaskStatus {
  status.state = taskStateFromJSON(status.state);
  if (status.state <= TaskState.TASK_STATE_UNSPECIFIED) throw new TypeError("A status needs a state from TaskState.");
  if (status.message) checkedMessage(status.message, contextId);
  // Listings are ordered by this time, so a status without a usable one gets the present.
  const { timestamp } = status;
  const isValid = timestamp === lastValidTimestamp || (typeof timestamp === "string" && nanosecondsOf(timestamp));
  status.timestamp = lastValidTimestamp = isValid ? (timestamp as string) : timestampNow();
  return status;
}

function checkedMessage(message: Message, contextId: string): Message {
  message.role = roleFromJSON(message.role);
  if (message.role === Role.UNRECOGNIZED) throw new TypeError("A message needs a role from Role, such as ROLE_AGENT.");
  message.messageId ||= randomUUID();
  message.contextId ||= contextId;
  requireText("A message's ids", message.messageId, message.contextId, message.taskId);
  message.parts.forEach(checkPart);
  return message;
}

function checkedArtifact(artifact: Artifact): Artifact {
  requireText("An artifact's id, name and description", artifact.artifactId, artifact.name, artifact.description);
  artifact.parts.forEach(checkPart);
  return artifact;
}

function checkPart({ content, filename, mediaType }: Part): void {
  if (!content) throw new TypeError('A part needs content, such as { content: { $case: "text", value: "Hi" } }.');
  const text = content.$case === "text" || content.$case === "url" ? content.value : "";
  requireText("A part's text, URL, file name and media type", text, filename, mediaType);
}

function requireText(what: string, a: unknown, b: unknown, c: unknown): void {
  const areText = typeof a === "string" && typeof b === "string" && typeof c === "string";
  if (!areText) throw new TypeError(`${what} must be strings.`);
}
