import type { AgentFile } from "./context.js";
import type { Sent } from "./input/input.js";
import { base64Of } from "./output.js";

/** A caller's message as JSON. It is kept as it was sent, because the parsed form need not be JSON. */
export interface StoredMessage {
  parts: Sent["parts"];
  files: (Omit<AgentFile, "bytes"> & { base64?: string | undefined })[];
}

export function storedMessage({ parts, files }: Sent): StoredMessage {
  return { parts, files: files.map(({ bytes, ...file }) => ({ ...file, base64: bytes && base64Of(bytes) })) };
}

export function filesIn(messages: StoredMessage[]): AgentFile[] {
  const files: AgentFile[] = [];
  for (const message of messages) {
    for (const { base64, ...file } of message.files) {
      files.push(base64 === undefined ? file : { ...file, bytes: Buffer.from(base64, "base64") });
    }
  }
  return files;
}

/** The prefix that gives the same answer on purpose. */
export const AGAIN: RegExp = /^(\s*again\s*:\s*)+/i;

/** The prefix `again:` makes a message differ from the one before it, and is no part of the answer. */
export function withoutAgain(message: StoredMessage): StoredMessage {
  const [first, ...rest] = message.parts;
  const text = first && ("text" in first ? first.text : first.data);
  if (typeof text !== "string" || !AGAIN.test(text)) return message;
  return { ...message, parts: [{ text: text.replace(AGAIN, "") }, ...rest] };
}

/** A pause as release 0.1 stored it: format 1. There, data took the place of text. */
export function readReleasedPause(value: object): { message: StoredMessage; question: string } {
  const { texts, data, files, question } = value as StoredMessage & {
    texts: string[];
    data: unknown[];
    question: string;
  };
  const parts = data.length > 0 ? data.map((part) => ({ data: part })) : texts.map((text) => ({ text }));
  return { message: { parts, files }, question };
}
