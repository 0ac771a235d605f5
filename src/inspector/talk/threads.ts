import { useReducer, useRef } from "preact/hooks";
import type { ProtocolName, TaskView } from "../view.js";
import { callTask, sendA2A } from "./a2a.js";
import { Refused } from "./gateway.js";
import { sendInvocations } from "./invocations.js";
import { sendResponses } from "./responses.js";
import { type Caller, type Exchange, isPaused, isRunning, type Thread, type Turn } from "./turn.js";

const SENDERS = { a2a: sendA2A, responses: sendResponses, invocations: sendInvocations };

export interface TalkSettings extends Caller {
  protocol: ProtocolName;
  streams: boolean;
  tasks: TaskView[];
  /** Is told which call to show: a turn's, or `undefined` for the latest. */
  onCall(id: string | undefined): void;
}

export interface Talk {
  turns: Turn[];
  /** The latest turn, while its reply is open. */
  running: Turn | undefined;
  /** The latest turn, if it waits for an answer. */
  paused: Turn | undefined;
  send(text: string): void;
  cancel(): void;
  restart(): void;
}

/** The conversation of the chosen user on the chosen protocol. The others go on meanwhile. */
export function useTalk(settings: TalkSettings): Talk {
  const { protocol, user, tasks, onCall } = settings;
  const { threads, open } = useRef({
    threads: new Map<string, Thread>(),
    open: new Map<string, AbortController>(),
  }).current;
  const [, redraw] = useReducer<number, void>((count) => count + 1, 0);
  const key = `${protocol} ${user}`;
  const thread = threads.get(key) ?? { turns: [] };
  const last = thread.turns.at(-1);
  const running = last && open.has(last.id) ? last : undefined;
  const turns = thread.turns.map((turn) => (turn === last && !running ? withLaterEnd(turn, tasks) : turn));
  const paused = !running && isPaused(turns.at(-1)?.state) ? last : undefined;

  async function send(sent: string): Promise<void> {
    const turn: Turn = { id: crypto.randomUUID(), sent, answer: "", remark: "", state: "sending" };
    const controller = new AbortController();
    let shown: string | undefined;
    const changed = () => {
      if (turn.callId !== shown) onCall(turn.callId);
      shown = turn.callId;
      redraw();
    };
    thread.turns = [...turns, turn];
    threads.set(key, thread);
    open.set(turn.id, controller);
    onCall(undefined);
    redraw();
    await takeTurn({ ...settings, thread, turn, answers: paused?.reply, signal: controller.signal, changed });
    open.delete(turn.id);
    redraw();
  }

  /** A2A has a method for it. On the other protocols a turn ends when its caller leaves. */
  async function cancel(turn: Turn): Promise<void> {
    if (!turn.taskId) return open.get(turn.id)?.abort();
    await callTask(settings, "CancelTask", turn.taskId).catch((error: Error) => {
      turn.remark = `CancelTask failed. ${error.message}`;
      redraw();
    });
  }

  return {
    turns,
    running,
    paused,
    send: (text) => void send(text),
    cancel: () => void (last && cancel(last)),
    restart() {
      threads.delete(key);
      redraw();
    },
  };
}

async function takeTurn(exchange: Exchange): Promise<void> {
  const { turn, protocol, signal } = exchange;
  try {
    await SENDERS[protocol](exchange);
  } catch (error) {
    if (signal.aborted) Object.assign(turn, { state: "canceled", remark: "" });
    else if (error instanceof Refused) Object.assign(turn, { state: "failed", remark: error.message });
  }
  if (isRunning(turn.state))
    Object.assign(turn, { state: "lost", remark: "The reply broke off before the turn ended." });
}

/** A task that was paused or lost here can be ended by another call. */
function withLaterEnd(turn: Turn, tasks: TaskView[]): Turn {
  const state = tasks.find(({ id }) => id === turn.taskId)?.state;
  const hasEnded = state !== undefined && !isRunning(state) && !isPaused(state);
  return hasEnded && (turn.state === "lost" || isPaused(turn.state)) ? { ...turn, state } : turn;
}
