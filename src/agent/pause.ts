import type { AgentFile } from "./context.js";
import type { Sent } from "./input/input.js";

/** A question that waits for its answer. It holds the input as it was sent, because the parsed form need not be JSON. */
export interface Pause {
  sent: Sent;
  question: string;
}

/** Where one turn finds the pause that it answers, and leaves the pause that it makes. */
export interface PauseSlot {
  /** The pause that this turn answers, which no other turn can then have. */
  claim(): Promise<Pause | undefined>;
  /** The turn succeeded: the claimed pause is over, and `next` is the new one. */
  settle?(next: Pause | undefined): Promise<void>;
  /** The turn did not succeed: the claimed pause can be answered again. It never rejects. */
  release?(): Promise<void>;
}

/** A pause as JSON. */
export interface PauseValue {
  texts: string[];
  data: unknown[];
  question: string;
  files: (Omit<AgentFile, "bytes"> & { base64?: string | undefined })[];
}

export function encodePause({ sent, question }: Pause): PauseValue {
  const files = sent.files.map(({ bytes, ...file }) => ({
    ...file,
    base64: bytes && Buffer.from(bytes).toString("base64"),
  }));
  const texts = sent.parts.flatMap((part) => ("text" in part ? [part.text] : []));
  const data = sent.parts.flatMap((part) => ("data" in part ? [part.data] : []));
  return { texts, data, files, question };
}

export function decodePause({ question, texts, data, files }: PauseValue): Pause {
  const decoded = files.map(({ base64, ...file }) =>
    base64 === undefined ? file : { ...file, bytes: Buffer.from(base64, "base64") },
  );
  const parts = [...texts.map((text) => ({ text })), ...data.map((value) => ({ data: value }))];
  return { question, sent: { parts, files: decoded } };
}
