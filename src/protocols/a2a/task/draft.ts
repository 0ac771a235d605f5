import type { Artifact, Task, TaskArtifactUpdateEvent, TaskStatusUpdateEvent } from "@a2a-js/sdk";

/**
 * A task's state as a function of its events, with no I/O. Each event costs its own size, not the task's: the draft
 * adds to lists and metadata of its own, and shares the parts and messages, which nothing changes.
 */
export class TaskDraft {
  readonly #task: Task;
  readonly #artifacts = new Map<string, Artifact>();
  #messageIds: Set<string> | undefined;

  constructor(task: Task) {
    this.#task = { ...task, history: [...task.history], metadata: merged(undefined, task.metadata) };
    for (const artifact of task.artifacts) this.#put(artifact);
  }

  /** The task as it is now. Later events do not change it. */
  snapshot(): Task {
    const artifacts: Artifact[] = [];
    for (const artifact of this.#artifacts.values()) {
      artifacts.push({
        ...artifact,
        parts: [...artifact.parts],
        metadata: artifact.metadata && { ...artifact.metadata },
      });
    }
    const { history, metadata } = this.#task;
    return { ...this.#task, artifacts, history: [...history], metadata: metadata && { ...metadata } };
  }

  get status(): Task["status"] {
    return this.#task.status;
  }

  applyStatus({ status, metadata }: TaskStatusUpdateEvent): void {
    this.#task.status = status;
    this.#addMetadata(metadata);
    if (status?.message) this.#remember(status.message);
  }

  applyArtifact({ artifact, append, metadata }: TaskArtifactUpdateEvent): void {
    this.#addMetadata(metadata);
    if (!artifact) return;
    const known = append ? this.#artifacts.get(artifact.artifactId) : undefined;
    if (!known) {
      this.#put(artifact);
      return;
    }
    for (const part of artifact.parts) known.parts.push(part);
    known.name = artifact.name || known.name;
    known.description = artifact.description || known.description;
    known.metadata = merged(known.metadata, artifact.metadata);
  }

  /** Takes in all of a Task event but its status. It adds to what is known, and removes nothing. */
  applyTask({ artifacts, history, metadata }: Task): void {
    for (const artifact of artifacts) this.#put(artifact);
    for (const message of history) this.#remember(message);
    this.#addMetadata(metadata);
  }

  #put(artifact: Artifact): void {
    const metadata = merged(undefined, artifact.metadata);
    this.#artifacts.set(artifact.artifactId, { ...artifact, parts: [...artifact.parts], metadata });
  }

  #remember(message: Task["history"][number]): void {
    this.#messageIds ??= new Set(this.#task.history.map(({ messageId }) => messageId));
    if (this.#messageIds.has(message.messageId)) return;
    this.#messageIds.add(message.messageId);
    this.#task.history.push(message);
  }

  #addMetadata(metadata: Task["metadata"]): void {
    this.#task.metadata = merged(this.#task.metadata, metadata);
  }
}

/** Adds to the draft's own object in place. It has no prototype, so that "__proto__" is a key like any other. */
function merged(own: Task["metadata"], added: Task["metadata"]): Task["metadata"] {
  return added ? Object.assign(own ?? Object.create(null), added) : own;
}
