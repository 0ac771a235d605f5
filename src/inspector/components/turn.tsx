import type { JSX } from "preact";
import { useContext, useEffect } from "preact/hooks";
import { textsOf } from "../../client/reply.js";
import { act, canSkipTime, sandboxOf, useRead } from "../emulator.js";
import { shortId } from "../format.js";
import { askingTurn, type Conversation, ownReply, type Turn } from "../talk/conversation.js";
import { traceOf } from "../talk/trace.js";
import { type CallDetail, isOpen, isPaused, isRunning, type Overview } from "../view.js";
import { CopyButton } from "./copy-button.js";
import { Attachments } from "./files.js";
import { Causes } from "./logs.js";
import { Message } from "./message.js";
import { Output, QuestionView, Steps } from "./output.js";
import { killSandbox } from "./sandboxes.js";
import { IsStale, State } from "./state.js";

export interface TurnActions {
  overview: Overview;
  conversation: Conversation;
  /** The call that is shown. */
  callId: string | undefined;
  onCall(id: string): void;
  onAnswer(text: string): void;
  /** Puts a message into the box. */
  onFill(text: string, files?: File[]): void;
  onFollow(turn: Turn): void;
  onChange(turn: Turn): void;
}

type Props = TurnActions & { turn: Turn };

export function TurnView(props: Props): JSX.Element {
  const { turn, conversation, overview, onAnswer, onFill, onFollow, onChange } = props;
  const isLive = !useContext(IsStale) && turn.instance === overview.instance;
  const reply = ownReply(conversation, turn);
  const failure = turn.refusal ?? (turn.state === "canceled" ? undefined : reply?.failure);

  // The turn keeps what its trace shows, since the emulator forgets its call.
  const attachments = overview.calls.find(({ id }) => id === turn.callId)?.attachments;
  const call = useRead<CallDetail>(attachments ? `calls/${turn.callId}` : undefined, attachments);
  useEffect(() => {
    if (call) onChange(Object.assign(turn, { trace: traceOf(call) }));
  }, [call]);

  return (
    <article class={`turn ${turn.instance === overview.instance ? "" : "old"}`}>
      {turn.sent && <Message look="sent" text={turn.sent} />}
      <Attachments files={turn.files} />
      <div class="received" aria-busy={isLive && isRunning(turn.state)}>
        <Steps turn={turn} />
        {reply?.parts.map((part) => (
          <Output key={`${part.type} ${part.id}`} part={part} />
        ))}
        {reply?.question && (
          <QuestionView
            question={reply.question}
            isOpen={isLive && turn === askingTurn(conversation, overview.instance)}
            onAnswer={onAnswer}
            onFill={onFill}
          />
        )}
        {failure && <Message look="problem" text={[failure.code, failure.message].filter(Boolean).join("\n")} />}
        {(failure || turn.state === "lost") && <Causes causes={turn.trace?.causes ?? []} />}
        {isRunning(turn.state) && !isInterrupted(turn) && reply?.progress && <p class="aside">{reply.progress}</p>}
        {turn.remark && <p class="aside">{turn.remark}</p>}
        {isLive && isInterrupted(turn) && (
          <div class="note">
            When its lease lapses, a durable run resumes and any other fails.
            {canSkipTime(overview) && (
              <button type="button" onClick={() => act("clock/skip").then(() => onFollow(turn))}>
                Skip the wait
              </button>
            )}
          </div>
        )}
        <Footer {...props} isLive={isLive} />
      </div>
    </article>
  );
}

function Footer(props: Props & { isLive: boolean }): JSX.Element {
  const { turn, conversation, overview, isLive, callId, onCall, onFill, onFollow } = props;
  const { sent, files, state } = turn;
  const reply = ownReply(conversation, turn);
  const answer = reply ? textsOf(reply).join("\n\n") : "";
  const isOld = turn.instance !== overview.instance;
  const sandbox = sandboxOf(overview, conversation.agent, turn.sessionId);
  const recall = () =>
    onFill([conversation.draft, sent].filter(Boolean).join("\n"), [...new Set([...conversation.files, ...files])]);
  return (
    <footer>
      <State state={shownState(conversation, turn)} isOld={isOld} />
      {isOld && <small>old</small>}
      {turn.isBackground && <small>background</small>}
      {reply?.usage && <small>{`${reply.usage.inputTokens} tokens in, ${reply.usage.outputTokens} out`}</small>}
      {turn.callId && !isOld && (
        <button
          type="button"
          class="link"
          aria-pressed={turn.callId === callId}
          onClick={() => onCall(turn.callId as string)}
        >
          Inspect
        </button>
      )}
      {answer && !isRunning(state) && <CopyButton look="link" label="Copy" text={() => answer} />}
      {(["failed", "rejected", "lost", "canceled"].includes(state) || (isOld && isRunning(state))) && (
        <button type="button" class="link" title="Put this message into the box" onClick={recall}>
          Edit
        </button>
      )}
      {isLive && state === "lost" && reply?.taskId && (
        <button type="button" class="link" onClick={() => onFollow(turn)}>
          Check again
        </button>
      )}
      {isLive && isRunning(state) && sandbox?.pid && !isInterrupted(turn) && (
        <button
          type="button"
          class="link bad"
          title={`Sandbox ${shortId(sandbox.sessionId)}`}
          onClick={() => killSandbox(sandbox)}
        >
          Kill its sandbox
        </button>
      )}
    </footer>
  );
}

/** Whether its sandbox has stopped, and nothing has been heard of the turn since. */
function isInterrupted({ state, interruptions, trace }: Turn): boolean {
  return (isRunning(state) || state === "lost") && (interruptions.at(-1)?.at ?? 0) > (trace?.activeAt ?? 0);
}

function shownState({ turns }: Conversation, turn: Turn): string {
  const { state, instance } = turn;
  if (turn.isCanceling && isOpen(state)) return "canceling";
  if (isRunning(state) && isInterrupted(turn)) return "interrupted";
  const isAnswer = (later: Turn) => later.instance === instance && !later.wasNotTaken;
  return isPaused(state) && turns.slice(turns.indexOf(turn) + 1).some(isAnswer) ? "answered" : state;
}
