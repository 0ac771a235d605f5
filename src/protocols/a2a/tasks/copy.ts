// Deep copies that know the A2A types, because `structuredClone` costs more than the rest of a call.
// They also fill in the fields that an executor written in JavaScript leaves out.
import { type Artifact, type Message, type Part, Role, type Task, type TaskStatus } from "@a2a-js/sdk";

export function copyTask(task: Task): Task {
  return {
    id: task.id,
    contextId: task.contextId ?? "",
    status: task.status && copyStatus(task.status),
    artifacts: task.artifacts?.map(copyArtifact) ?? [],
    history: task.history?.map(copyMessage) ?? [],
    metadata: copyJson(task.metadata),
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
    metadata: copyJson(message.metadata),
    extensions: message.extensions?.slice() ?? [],
    referenceTaskIds: message.referenceTaskIds?.slice() ?? [],
  };
}

export function copyArtifact(artifact: Artifact): Artifact {
  return {
    artifactId: artifact.artifactId ?? "",
    name: artifact.name ?? "",
    description: artifact.description ?? "",
    parts: artifact.parts?.map(copyPart) ?? [],
    metadata: copyJson(artifact.metadata),
    extensions: artifact.extensions?.slice() ?? [],
  };
}

function copyPart({ content, metadata, filename = "", mediaType = "" }: Part): Part {
  return { content: copyContent(content), metadata: copyJson(metadata), filename, mediaType };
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

/** Copies the value as it will be sent, so that one which cannot be sent throws here and not in a later read. */
export function copyJson<T>(value: T): T | undefined {
  return value === undefined || value === null ? undefined : JSON.parse(JSON.stringify(value));
}
