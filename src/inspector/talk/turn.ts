import type { AgentView, ProtocolName } from "../view.js";

/** One message and its answer. */
export interface Turn {
  id: string;
  sent: string;
  answer: string;
  /** What the agent says about its work, or why it ended as it did. */
  remark: string;
  /** A2A's names are used on every protocol. `lost` is a turn whose end never arrived. */
  state: string;
  callId?: string | undefined;
  taskId?: string | undefined;
}

/** One user's conversation on one protocol. */
export interface Thread {
  /** The A2A context, the Invocations session or the Responses conversation, once there is one. */
  id?: string | undefined;
  turns: Turn[];
}

export interface Caller {
  agent: AgentView;
  user: string;
}

/** What a protocol needs to take one turn. It writes to `turn` and `thread`, and then calls `changed`. */
export interface Exchange extends Caller {
  protocol: ProtocolName;
  thread: Thread;
  turn: Turn;
  /** The paused task that this turn answers. */
  answers: string | undefined;
  /** Whether the card offers streaming. */
  streams: boolean;
  signal: AbortSignal;
  changed(): void;
}

export function isPaused(state: string | undefined): boolean {
  return state === "input-required" || state === "auth-required";
}

export function isRunning(state: string | undefined): boolean {
  return state === "sending" || state === "submitted" || state === "working";
}
