// The conversation as a model gets it. Each run remembers it for the next one in the framework's own messages, which
// hold what `history()` does not: hidden tool calls, files and a provider's reasoning.
import type { AgentFile, HistoryEntry } from "../index.js";
import type { AdapterContext } from "./adapter.js";

/** The oldest turns go when a transcript's JSON is longer than this, after their files. No model takes as much text. */
const MOST_CHARACTERS = 8 * 1024 * 1024;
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

/** Gives the earlier turns and this run's input, and a function that remembers them with the run's own messages. */
export async function openTranscript<Message>(
  prompt: string,
  context: AdapterContext,
  format: MessageFormat<Message>,
): Promise<{ messages: Message[]; save(replies: Message[]): void }> {
  const mostTurns = Math.floor(context.historyLimit / 2);
  // A step, because other turns can end before this run is entered again.
  const earlier = (await context.step("history", async () =>
    mostTurns > 0 ? (await earlierTurns(context, format)).slice(-mostTurns) : [],
  )) as Turn<Message>[];
  const said = [...(prompt || context.files.length === 0 ? [{ text: prompt }] : []), ...context.files.map(partOf)];
  return {
    messages: [...earlier, { said, replies: [] }].flatMap((turn) =>
      turn.said.length > 0 ? [format.user(turn.said), ...turn.replies] : turn.replies,
    ),
    save(replies) {
      if (mostTurns > 0) context.remember({ [format.name]: fitted([...earlier, { said, replies }].slice(-mostTurns)) });
    },
  };
}

/** Nothing is remembered if the caller brought the conversation along, or if other code answered its last turn. */
async function earlierTurns<Message>(
  context: AdapterContext,
  format: MessageFormat<Message>,
): Promise<Turn<Message>[]> {
  const remembered = Object(await context.recall())[format.name];
  if (remembered) return remembered;
  const turns: Turn<Message>[] = [];
  const toolNames = new Map<string, string>();
  for (const entry of await context.history({ limit: context.historyLimit, tools: true })) {
    if ("name" in entry) toolNames.set(entry.id, entry.name);
    if ("role" in entry && entry.role === "user") turns.push({ said: [{ text: entry.content }], replies: [] });
    else {
      if (turns.length === 0) turns.push({ said: [], replies: [] });
      turns.at(-1)?.replies.push(format.fromHistory(entry, ("id" in entry && toolNames.get(entry.id)) || ""));
    }
  }
  return turns;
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
