// Deep copies that know the A2A types, because `structuredClone` costs more than the rest of a call.
// They also fill in the fields that an executor written in JavaScript leaves out.
import { type Artifact, type Message, type Part, Role, type Task, type TaskStatus } from "@a2a-js/sdk";
import { isJsonObject } from "../../../host/json.js";

export function copyTask(task: Task): Task {
  return {
    id: task.id,
    contextId: task.contextId ?? "",
    status: task.status && copyStatus(task.status),
    artifacts: task.artifacts?.map(copyArtifact) ?? [],
    history: task.history?.map(copyMessage) ?? [],
    metadata: copyMetadata(task.metadata),
  };
}

export function copyStatus({ state, message, timestamp }: TaskStatus): TaskStatus {
  return { state, message: message ? copyMessage(message) : undefined, timestamp };
}

export function copyMessage(message: Message): Message {
  return {
    messageId: message.messageId ?? "",
    contextId: message.contextId ?? "",
    taskId: message.taskId ?? "",
    role: message.role ?? Role.ROLE_AGENT,
    parts: message.parts?.map(copyPart) ?? [],
    metadata: copyMetadata(message.metadata),
    extensions: copyTexts(message.extensions),
    referenceTaskIds: copyTexts(message.referenceTaskIds),
  };
}

export function copyArtifact(artifact: Artifact): Artifact {
  return {
    artifactId: artifact.artifactId ?? "",
    name: artifact.name ?? "",
    description: artifact.description ?? "",
    parts: artifact.parts?.map(copyPart) ?? [],
    metadata: copyMetadata(artifact.metadata),
    extensions: copyTexts(artifact.extensions),
  };
}

function copyPart({ content, metadata, filename = "", mediaType = "" }: Part): Part {
  return { content: copyContent(content), metadata: copyMetadata(metadata), filename, mediaType };
}

function copyContent(content: Part["content"]): Part["content"] {
  switch (content?.$case) {
    case "text":
    case "url":
      return { $case: content.$case, value: content.value };
    case "raw":
      return { $case: "raw", value: Buffer.from(content.value) };
    case "data":
      return { $case: "data", value: copyJson(content.value) ?? null };
    default:
      return undefined;
  }
}

function copyTexts(texts: string[] | undefined): string[] {
  if (!texts) return [];
  if (Array.isArray(texts) && texts.every((text) => typeof text === "string")) return texts.slice();
  throw new TypeError("extensions and referenceTaskIds must be lists of strings.");
}

export function copyMetadata(metadata: Task["metadata"]): Task["metadata"] {
  const copy = copyJson(metadata);
  if (copy === undefined || isJsonObject(copy)) return copy;
  throw new TypeError("metadata must be an object.");
}

/** Copies the value as it will be sent, so that one which cannot be sent throws here and not in a later read. */
function copyJson<T>(value: T): T | undefined {
  return value === undefined || value === null ? undefined : JSON.parse(JSON.stringify(value));
}
