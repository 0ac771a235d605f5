import { isDeepStrictEqual } from "node:util";
import { type Artifact, type Message, type Part, Role, type StreamResponse, type Task } from "@a2a-js/sdk";
import { isSameStatus, statusUpdate } from "./states.js";

/** What a stream carries after its first event. */
export type Update = Extract<StreamResponse["payload"], { $case: "statusUpdate" | "artifactUpdate" }>;

/** The updates that take a subscriber from one snapshot of a task to a later one. */
export function changesBetween(before: Task, after: Task): Update[] {
  const known = new Map(before.artifacts.map((artifact) => [artifact.artifactId, artifact]));
  const updates: Update[] = [];
  for (const artifact of after.artifacts) {
    const added = partsAdded(known.get(artifact.artifactId), artifact);
    if (added?.length === 0) continue;
    const change = { artifact: { ...artifact, parts: added ?? artifact.parts }, append: added !== undefined };
    const value = { taskId: after.id, contextId: after.contextId, ...change, lastChunk: false, metadata: undefined };
    updates.push({ $case: "artifactUpdate", value });
  }
  if (!isSameStatus(before.status, after.status)) {
    const metadata = isDeepStrictEqual(before.metadata, after.metadata) ? undefined : after.metadata;
    updates.push({ $case: "statusUpdate", value: { ...statusUpdate(after, after.status), metadata } });
  }
  return updates;
}

/** What was appended to the artifact, or `undefined` if it is new or was replaced. */
function partsAdded(before: Artifact | undefined, after: Artifact): Part[] | undefined {
  if (!before || before.parts.length > after.parts.length) return undefined;
  const added = after.parts.slice(before.parts.length);
  const changed = before.parts.findIndex(
    (part, index) => !isDeepStrictEqual(part.content, after.parts[index]?.content),
  );
  if (changed < 0) return added;
  // Merged text grows in its last part.
  const [was, is] = [before.parts[changed]?.content, after.parts[changed] as Part];
  if (changed < before.parts.length - 1 || was?.$case !== "text" || is.content?.$case !== "text") return undefined;
  if (!is.content.value.startsWith(was.value)) return undefined;
  return [{ ...is, content: { $case: "text", value: is.content.value.slice(was.value.length) } }, ...added];
}

/** Each turn adds to the history, which makes it the one way to order snapshots from different processes. */
export function isAhead(task: Task, other: Task): boolean {
  return task.history.length > other.history.length;
}

/** Whether a caller has sent the task a message besides these. */
export function hasMessageBesides(task: Task, known: Message[]): boolean {
  const ids = new Set(known.map(({ messageId }) => messageId));
  return task.history.some(({ role, messageId }) => role === Role.ROLE_USER && !ids.has(messageId));
}

/** About how many bytes a value takes, without serialising it. */
export function weigh(value: unknown): number {
  if (typeof value === "string" || value instanceof Uint8Array) return value.length;
  if (typeof value !== "object" || value === null) return 4;
  let bytes = 16;
  for (const key in value) bytes += weigh(value[key as keyof typeof value]);
  return bytes;
}
