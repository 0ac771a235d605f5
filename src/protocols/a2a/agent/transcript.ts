import { Role, type Task, TaskState } from "@a2a-js/sdk";
import type { HistoryEntry } from "../../../agent/context.js";
import { textOf } from "../../../agent/input/input.js";
import { sentIn } from "./input.js";

/** What was said in a task, oldest first. The first message and each answer are the caller's, whatever role they name. */
export function transcriptOf({ history, artifacts, status }: Task): HistoryEntry[] {
  let isCallersTurn = true;
  const entries = history.map((message): HistoryEntry => {
    const isCallers = isCallersTurn || message.role !== Role.ROLE_AGENT;
    isCallersTurn = !isCallers && message.metadata?.questionId !== undefined;
    const [part] = message.parts;
    if (!isCallers && part?.content?.$case === "data") return part.content.value;
    return { role: isCallers ? "user" : "assistant", content: textOf(sentIn(message)) };
  });
  if (status?.state !== TaskState.TASK_STATE_COMPLETED) return entries;
  const parts = artifacts.flatMap((artifact) => artifact.parts);
  const content = parts.map((part) => (part.content?.$case === "text" ? part.content.value : "")).join("");
  return [...entries, { role: "assistant", content }];
}
