import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";
import type { Talk } from "../talk/threads.js";

// The name travels as a bearer token.
const USER_NAME = /^ *[\x21-\x7e][\x20-\x7e]*$/;

interface Props {
  talk: Talk;
  /** An A2A message waits for the card, which says whether to stream. */
  ready: boolean;
  user: string;
  draft: string;
  onDraft(text: string): void;
}

export function Composer({ talk, ready, user, draft, onDraft }: Props): JSX.Element {
  const { running, paused } = talk;
  const box = useRef<HTMLTextAreaElement>(null);
  const hasUser = USER_NAME.test(user);
  const canSend = ready && hasUser && !running && draft.trim() !== "";
  const canCancel = Boolean(running ?? paused?.taskId);
  useEffect(() => box.current?.focus({ preventScroll: true }), [draft]);

  function submit(event: Event): void {
    event.preventDefault();
    if (!canSend) return;
    talk.send(draft);
    onDraft("");
  }

  function onKeyDown(event: KeyboardEvent): void {
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing) submit(event);
    if (event.key === "Escape" && running) talk.cancel();
  }

  const keys = running ? "Esc cancels" : ready ? "Enter sends" : "Reading the card…";
  return (
    <form class="composer" onSubmit={submit}>
      <textarea
        ref={box}
        aria-label="Message"
        placeholder={paused ? "Answer the agent's question" : "Text or JSON. Shift+Enter adds a line."}
        value={draft}
        onInput={(event) => onDraft(event.currentTarget.value)}
        onKeyDown={onKeyDown}
      />
      <div class="row">
        {hasUser ? <small>{keys}</small> : <small class="bad">Give the user a name in ASCII characters.</small>}
        <span class="spacer" />
        {talk.turns.length > 0 && !running && (
          <button type="button" onClick={talk.restart}>
            New conversation
          </button>
        )}
        {canCancel && (
          <button type="button" onClick={talk.cancel}>
            Cancel
          </button>
        )}
        <button type="submit" class="primary" disabled={!canSend}>
          {paused ? "Answer" : "Send"}
        </button>
      </div>
    </form>
  );
}
