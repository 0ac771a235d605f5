// In a session or a conversation, an answer that names nothing goes to whichever question is open by then. So `call`
// remembers the question that it has shown there, and names that one.
import { mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { AGAIN } from "../../agent/message.js";
import { readStateRoot } from "../../host/config.js";
import { jsonIn, textAt } from "../../host/fields.js";
import type { ProtocolName } from "../../inspector/view.js";
import { digestOf } from "../../runs/log.js";
import type { Target } from "../remote/target.js";
import type { Turn } from "../remote/turn.js";
import { note } from "../terminal.js";
import type { Sent } from "./send.js";

/** A message, and the protocol that was asked for. */
export type Message = Pick<Turn, "text" | "contextId" | "taskId" | "questionId"> & {
  protocol: ProtocolName | undefined;
};

/** Makes a message that names only its context the answer to the question that was last shown there, if there is one. */
export async function namingShownQuestion(target: Target, message: Message): Promise<Message> {
  const { text, contextId, taskId, questionId } = message;
  if (!contextId || taskId || questionId) return message;
  const shown = jsonIn(await readFile(fileFor(target, contextId), "utf8").catch(() => ""));
  const protocol = textAt(shown, "protocol") as ProtocolName | undefined;
  if (!protocol || protocol !== (message.protocol ?? target.named ?? protocol)) return message;
  // A repeated command must not answer the next question. Unnamed, it gets that question again.
  if (textAt(shown, "after") === digestOf(text)) return { ...message, protocol };
  const name = { [protocol === "responses" ? "taskId" : "questionId"]: textAt(shown, "id") };
  return { ...message, protocol, ...name, text: text.replace(AGAIN, "") };
}

/** Keeps the id of the question that a turn has ended with, or forgets the context's if it has ended otherwise. */
export async function rememberQuestion(target: Target, { text }: Message, sent: Sent): Promise<void> {
  const { protocol, contextId, taskId, question } = sent;
  // On A2A a message with no task is never an answer.
  if (!contextId || protocol === "a2a") return;
  const id = protocol === "responses" ? question && taskId : question?.id;
  if (!id) return forgetQuestion(target, contextId);
  const file = fileFor(target, contextId);
  try {
    await mkdir(dirname(file), { recursive: true, mode: 0o700 });
    await writeFile(file, JSON.stringify({ protocol, id, after: digestOf(text) }), { mode: 0o600 });
  } catch {
    note(`The question cannot be remembered in ${dirname(file)}, so answer with all of the flags below.`);
  }
}

export function forgetQuestion(target: Target, contextId: string): Promise<void> {
  return rm(fileFor(target, contextId)).catch(() => {});
}

function fileFor({ routes }: Target, contextId: string): string {
  const [agent] = routes.invocations.split("?");
  return join(readStateRoot(), "questions", digestOf([agent, contextId]));
}
