import type { Failure } from "../../client/failure.js";
import { type Reply, textsOf } from "../../client/reply.js";
import { type AgentView, type ProtocolName, taskState } from "../view.js";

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
  /** The A2A task. */
  taskId?: string | undefined;
  /** All that the agent has said, once it has said anything. */
  reply?: Reply | undefined;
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
  /** The paused reply that this turn answers. */
  answers: Reply | undefined;
  /** Whether the card offers streaming. */
  streams: boolean;
  signal: AbortSignal;
  changed(): void;
}

/** Shows a reply as far as it has been read. */
export function showReply({ turn, protocol, changed }: Exchange, reply: Reply): void {
  const { state, question, failure, progress } = reply;
  const files = reply.parts.flatMap((part) => (part.type === "file" ? `[file ${part.name ?? part.url ?? ""}]` : []));
  turn.reply = reply;
  turn.state = taskState(state);
  turn.answer = [...textsOf(reply), ...files].join("\n\n");
  turn.remark = question?.text ?? (failure && failureText(failure)) ?? progress ?? "";
  if (protocol === "a2a") turn.taskId = reply.taskId;
  changed();
}

export function failureText({ code, message }: Failure): string {
  return code ? `${code}\n${message}` : message;
}

export function isPaused(state: string | undefined): boolean {
  return state === "input-required" || state === "auth-required";
}

export function isRunning(state: string | undefined): boolean {
  return state === "sending" || state === "submitted" || state === "working";
}
