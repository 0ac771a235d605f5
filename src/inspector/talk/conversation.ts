// What the page keeps of a conversation. All of it can be stored in the browser.
import type { Failure } from "../../client/failure.js";
import type { Reply } from "../../client/reply.js";
import { isPaused, isRunning, type ProtocolName } from "../view.js";

/** Who talks to whom, and how. */
export interface Parties {
  agent: string;
  protocol: ProtocolName;
  user: string;
}

export interface Conversation extends Parties {
  id: string;
  draft: string;
  /** Those that will go with the draft. */
  files: File[];
  isBackground: boolean;
  /** The A2A context, the Invocations session or the Responses conversation, and the emulator that knows it. */
  remote?: { id: string; instance: string };
  usedAt: number;
  turns: Turn[];
}

/** One message and its answer. */
export interface Turn {
  id: string;
  conversationId: string;
  /** The emulator that it was sent to. */
  instance: string;
  sentAt: number;
  sent: string;
  files: File[];
  isBackground: boolean;
  /** A2A's names are used on every protocol. `lost` is a turn whose end never arrived. */
  state: string;
  /** All that the agent has said, once it has said anything. */
  reply?: Reply;
  /** Why the request was refused. */
  refusal?: Failure;
  /** The message was not taken, so the question before it is still open. */
  wasNotTaken?: boolean;
  /** What the page itself has to say about it. */
  remark?: string | undefined;
  isCanceling?: boolean;
  /** The page has closed the connection, which ends a turn unless its run is durable. */
  hasHungUp?: boolean;
  callId?: string | undefined;
  sessionId?: string | undefined;
  /** When the process that runs it was started. */
  processStartedAt?: number | undefined;
  /** Each time that its sandbox stopped under it. */
  interruptions: { at: number; reason: string }[];
  /** What its trace and its logs have shown. */
  trace?: TurnTrace;
}

export interface TurnTrace {
  steps: { name: string; isReplayed: boolean; isStopped: boolean; failed: boolean; at: number; durationMs: number }[];
  /** The last error that was logged, and its causes. */
  causes: string[];
  /** When the agent was last heard of. */
  activeAt: number;
}

export function newConversation({ agent, protocol, user }: Parties): Conversation {
  const blank = { draft: "", files: [], isBackground: false, turns: [] };
  return { id: crypto.randomUUID(), agent, protocol, user, ...blank, usedAt: Date.now() };
}

export function isBlank({ turns, draft, files }: Conversation): boolean {
  return turns.length === 0 && draft === "" && files.length === 0;
}

/** The latest turn that this emulator took, unless it is being canceled. */
function liveTurn({ turns }: Conversation, instance: string): Turn | undefined {
  const turn = turns.findLast(({ wasNotTaken }) => !wasNotTaken);
  return turn?.instance === instance && !turn.isCanceling ? turn : undefined;
}

/** The turn that keeps the conversation from taking another message. */
export function runningTurn(conversation: Conversation, instance: string): Turn | undefined {
  const turn = liveTurn(conversation, instance);
  return isRunning(turn?.state) ? turn : undefined;
}

/** The turn whose question the next message answers. */
export function askingTurn(conversation: Conversation, instance: string): Turn | undefined {
  const turn = liveTurn(conversation, instance);
  return isPaused(turn?.state) ? turn : undefined;
}

/** A turn's reply without what an A2A task repeats of its earlier turns, and with the tool calls that those began. */
export function ownReply({ turns, protocol }: Conversation, turn: Turn): Reply | undefined {
  const { reply } = turn;
  const before = turns.slice(0, turns.indexOf(turn)).findLast(({ wasNotTaken }) => !wasNotTaken)?.reply;
  if (!reply || !before?.question) return reply;
  const isSameTask = protocol === "a2a" && before.taskId === reply.taskId;
  const parts = reply.parts.flatMap((part) => {
    const earlier = before.parts.find(({ type, id }) => type === part.type && id === part.id);
    if (part.type === "tool" && !part.name && earlier?.type === "tool") return { ...earlier, output: part.output };
    const isResult = part.type === "text" && reply.state === "completed";
    return isSameTask && earlier && !isResult && JSON.stringify(earlier) === JSON.stringify(part) ? [] : part;
  });
  if (!isSameTask || !reply.usage || !before.usage) return { ...reply, parts };
  const inputTokens = reply.usage.inputTokens - before.usage.inputTokens;
  const outputTokens = reply.usage.outputTokens - before.usage.outputTokens;
  return { ...reply, parts, usage: inputTokens + outputTokens > 0 ? { inputTokens, outputTokens } : undefined };
}
