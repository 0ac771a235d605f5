// The conversation as a model gets it. Each run remembers its own part in the framework's messages, which hold what
// `history()` does not: hidden tool calls, files and a provider's reasoning.
import type { AgentFile, EarlierRun, HistoryEntry } from "../index.js";
import type { AdapterContext } from "./adapter.js";

/** The oldest turns go when a transcript's JSON is longer than this, after their files. No model takes as much text. */
const MOST_CHARACTERS = 8 * 1024 * 1024;
/** Stands for a turn of text alone, which the history has already. It is short enough to need no storage of its own. */
const PLAIN = "plain";
const TEXT_TYPE = /^text\/|^application\/(.+\+)?(json|xml|yaml)$/;

/** A piece of a user's message. A file's `url` is its caller's, or a data URL. */
export type UserPart = { text: string } | { name: string; mediaType: string; url: string };

/** How a framework writes messages. */
export interface MessageFormat<Message> {
  /** Tells one framework's remembered messages from another's. */
  name: string;
  user(parts: UserPart[]): Message;
  /** @param toolName That of the call which a result belongs to. */
  fromHistory(entry: HistoryEntry, toolName: string): Message;
}

interface Turn<Message> {
  said: UserPart[];
  replies: Message[];
}

/** Gives the earlier turns and this run's input, and a function that remembers the input and the run's replies. */
export async function openTranscript<Message>(
  prompt: string,
  context: AdapterContext,
  format: MessageFormat<Message>,
): Promise<{ messages: Message[]; save(replies: Message[]): void }> {
  const limit = Math.floor(context.historyLimit / 2);
  // Not in a step, which would store the earlier turns again with this run.
  const earlier = (await context.earlierRuns({ limit })).flatMap((run) => turnsOf(run, format)).slice(-limit);
  const said = userParts(prompt, context.files);
  return {
    messages: [...fitted(earlier), { said, replies: [] }].flatMap((turn) =>
      turn.said.length > 0 ? [format.user(turn.said), ...turn.replies] : turn.replies,
    ),
    save(replies) {
      if (limit === 0 || !context.keepsHistory) return;
      const isPlain = prompt.trim() && context.files.length === 0 && replies.length === 1 && isText(replies[0]);
      context.remember({ [format.name]: isPlain ? PLAIN : fitted([{ said, replies }])[0] });
    },
  };
}

function isText(message: unknown): boolean {
  const { content } = Object(message);
  return Array.isArray(content) && content.every(({ type, text }) => text?.trim() && /^(output_)?text$/.test(type));
}

/** A run has remembered nothing if its caller sent it along, or if other code answered it. */
function turnsOf<Message>({ entries, remembered }: EarlierRun, format: MessageFormat<Message>): Turn<Message>[] {
  const own = Object(remembered)[format.name];
  if (own && own !== PLAIN) return [own];
  const turns: Turn<Message>[] = [];
  const toolNames = new Map<string, string>();
  for (const entry of own ? withoutConsent(entries) : entries) {
    if ("name" in entry) toolNames.set(entry.id, entry.name);
    if ("role" in entry && entry.role === "user") turns.push({ said: [{ text: entry.content }], replies: [] });
    else {
      if (turns.length === 0) turns.push({ said: [], replies: [] });
      turns.at(-1)?.replies.push(format.fromHistory(entry, ("id" in entry && toolNames.get(entry.id)) || ""));
    }
  }
  return turns;
}

/** A plain run can have paused for consent between its input, which may be several messages, and its reply. */
function withoutConsent(entries: HistoryEntry[]): HistoryEntry[] {
  const asked = entries.findIndex((entry) => Object(entry).role === "assistant");
  return entries.filter((_, index) => index < asked || index === entries.length - 1);
}

/** A run's input as the parts of one message. */
export function userParts(prompt: string, files: readonly AgentFile[]): UserPart[] {
  return [...(prompt || files.length === 0 ? [{ text: prompt }] : []), ...files.map(partOf)];
}

/** Models take images and PDFs as files, and a file of text only as text. */
function partOf({ name = "file", mediaType, bytes, url }: AgentFile): UserPart {
  if (!bytes) return { name, mediaType, url: url as string };
  if (TEXT_TYPE.test(mediaType))
    return { text: `The file ${JSON.stringify(name)}:\n${new TextDecoder().decode(bytes)}` };
  return { name, mediaType, url: `data:${mediaType};base64,${Buffer.from(bytes).toString("base64")}` };
}

function fitted<Message>(turns: Turn<Message>[]): Turn<Message>[] {
  const kept: Turn<Message>[] = [];
  let room = MOST_CHARACTERS;
  for (let turn of turns.toReversed()) {
    let size = JSON.stringify(turn).length;
    // Half of the room is kept for text, so that one large file does not push out the turns before it.
    if (size > room - MOST_CHARACTERS / 2) {
      const said = turn.said.map((part) => ("url" in part ? { text: `(The file ${part.name} is left out.)` } : part));
      turn = { ...turn, said };
      size = JSON.stringify(turn).length;
    }
    if (size > room) break;
    room -= size;
    kept.unshift(turn);
  }
  return kept;
}
