import type { JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { PROTOCOL_LABELS } from "../format.js";
import { isPaused, isRunning, type Turn } from "../talk/turn.js";
import type { ProtocolName } from "../view.js";
import { Empty } from "./empty.js";
import { Message } from "./message.js";
import { State } from "./state.js";

const NEAR_END_PIXELS = 60;

interface Selection {
  callId: string | undefined;
  onCall(id: string | undefined): void;
}

export function Transcript({
  turns,
  protocol,
  ...selection
}: Selection & { turns: Turn[]; protocol: ProtocolName }): JSX.Element {
  const log = useRef<HTMLDivElement>(null);
  // It follows new text, unless the reader has scrolled up.
  const follows = useRef(true);
  useLayoutEffect(() => {
    if (follows.current || turns.at(-1)?.state === "sending") log.current?.scrollTo(0, log.current.scrollHeight);
  });
  function noteScroll({ currentTarget: box }: { currentTarget: HTMLElement }): void {
    follows.current = box.scrollHeight - box.scrollTop - box.clientHeight < NEAR_END_PIXELS;
  }

  return (
    <div class="transcript" role="log" ref={log} onScroll={noteScroll}>
      {turns.length === 0 && (
        <Empty title={`Talk to the agent over ${PROTOCOL_LABELS[protocol]}`}>
          Each message goes through the gateway, as a real caller's would. The first one starts a sandbox.
        </Empty>
      )}
      {turns.map((turn) => (
        <TurnView key={turn.id} turn={turn} {...selection} />
      ))}
    </div>
  );
}

function TurnView({ turn, callId, onCall }: Selection & { turn: Turn }): JSX.Element {
  const { sent, answer, remark, state } = turn;
  const isAside = isRunning(state) || state === "lost";
  const isError = !isAside && !isPaused(state) && state !== "completed" && state !== "canceled";
  return (
    <article class="turn">
      <Message look="sent" text={sent} />
      <div class="received" aria-busy={isRunning(state)}>
        {answer.trim() && <Message look="answer" text={answer.trim()} />}
        {remark && <Message look={isError ? "problem" : isAside ? "aside" : "answer"} text={remark} />}
        <footer>
          <State state={state} />
          {turn.callId && (
            <button
              type="button"
              class="link"
              aria-pressed={turn.callId === callId}
              onClick={() => onCall(turn.callId)}
            >
              Inspect
            </button>
          )}
        </footer>
      </div>
    </article>
  );
}
