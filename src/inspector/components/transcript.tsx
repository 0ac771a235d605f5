import { Fragment, type JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { PROTOCOL_LABELS } from "../format.js";
import { Empty } from "./empty.js";
import { type TurnActions, TurnView } from "./turn.js";

const NEAR_END_PIXELS = 60;

export function Transcript(props: TurnActions): JSX.Element {
  const { conversation, overview } = props;
  const { turns, protocol } = conversation;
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
      {turns.map((turn, index) => (
        <Fragment key={turn.id}>
          <TurnView turn={turn} {...props} />
          {turn.instance !== (turns[index + 1] ?? overview).instance && (
            <p class="divider">The emulator was restarted. The agent starts afresh from here.</p>
          )}
        </Fragment>
      ))}
    </div>
  );
}
