import type { JSX } from "preact";
import { useContext, useEffect, useLayoutEffect, useRef } from "preact/hooks";
import { copyOf } from "../files.js";
import type { Conversations } from "../talk/conversations.js";
import { Attachments } from "./files.js";
import { IsStale } from "./state.js";

const BOX_ID = "message";
// The name travels as a bearer token.
const USER_NAME = /^ *[^\s\p{Cc}]\P{Cc}*$/u;

interface Props {
  conversations: Conversations;
  isRunning: boolean;
  isAsked: boolean;
  onSend(text: string, files: File[]): void;
  onCancel(): void;
}

export function focusMessageBox(): void {
  document.getElementById(BOX_ID)?.focus({ preventScroll: true });
}

export function Composer({ conversations, isRunning, isAsked, onSend, onCancel }: Props): JSX.Element {
  const { current } = conversations;
  const { draft, files, turns, user, isBackground } = current;
  const picker = useRef<HTMLInputElement>(null);
  const isStale = useContext(IsStale);
  const hasUser = USER_NAME.test(user);
  const canSend = hasUser && !isStale && !isRunning && (draft.trim() !== "" || files.length > 0);
  useEffect(focusMessageBox, []);

  // On the whole page, so that Esc works from anywhere and a file that misses the box does not replace the page.
  useLayoutEffect(() => {
    const listening = new AbortController();
    const { signal } = listening;
    const hasFiles = (event: DragEvent) => event.dataTransfer?.types.includes("Files");
    addEventListener("keydown", (event) => event.key === "Escape" && !event.isComposing && isRunning && cancel(), {
      signal,
    });
    addEventListener("dragover", (event) => hasFiles(event) && event.preventDefault(), { signal });
    addEventListener("drop", (event) => attach(event, event.dataTransfer?.files), { signal });
    addEventListener("paste", (event) => attach(event, event.clipboardData?.files), { signal });
    return () => listening.abort();
  });

  function submit(event: Event): void {
    event.preventDefault();
    // The draft is read anew, since a second Enter can come before the page is drawn again.
    if (!canSend || (current.draft.trim() === "" && current.files.length === 0)) return;
    onSend(current.draft, current.files);
    conversations.edit({ draft: "", files: [] });
  }

  function cancel(): void {
    if (!isStale) onCancel();
    focusMessageBox();
  }

  async function attach(event: Event, added: FileList | null | undefined): Promise<void> {
    if (!added?.length) return;
    event.preventDefault();
    // A dropped folder cannot be read.
    const copies = await Promise.all([...added].map((file) => copyOf(file).catch(() => [])));
    conversations.edit({ files: [...current.files, ...copies.flat()] }, current);
    if (picker.current) picker.current.value = "";
    focusMessageBox();
  }

  function onKeyDown(event: KeyboardEvent): void {
    const last = turns.at(-1);
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing) submit(event);
    if (event.key === "ArrowUp" && draft === "" && last) {
      event.preventDefault();
      conversations.edit({ draft: last.sent, files: files.length > 0 ? files : last.files });
    }
  }

  /** A click that lands beside the controls, as the second of a double click on Cancel does, leaves the focus in the box. */
  function keepFocus(event: MouseEvent): void {
    if ((event.target as Element).closest("textarea, button, label")) return;
    event.preventDefault();
    focusMessageBox();
  }

  return (
    <>
      <form class="composer" onSubmit={submit} onMouseDown={keepFocus}>
        <Attachments
          files={files}
          onRemove={(file) => conversations.edit({ files: files.filter((each) => each !== file) })}
        />
        <textarea
          id={BOX_ID}
          aria-label="Message"
          placeholder={isAsked ? "Answer the agent's question" : "Text, JSON or files. Shift+Enter adds a line."}
          value={draft}
          onInput={(event) => conversations.edit({ draft: event.currentTarget.value })}
          onKeyDown={onKeyDown}
        />
        <div class="row">
          <input
            ref={picker}
            type="file"
            multiple
            hidden
            onChange={(event) => attach(event, event.currentTarget.files)}
          />
          <button type="button" onClick={() => picker.current?.click()}>
            Attach
          </button>
          <label class="check">
            <input
              type="checkbox"
              checked={isBackground}
              onChange={() => conversations.edit({ isBackground: !isBackground })}
            />
            In the background
          </label>
          <span class="spacer" />
          {(isRunning || isAsked) && !isStale && (
            <button type="button" onClick={cancel}>
              Cancel
            </button>
          )}
          <button type="submit" class="primary send" disabled={!canSend}>
            {isAsked ? "Answer" : "Send"}
          </button>
        </div>
      </form>
      <div class="row hints">
        {hasUser ? (
          <small>{isRunning ? "Esc cancels" : "Enter sends · ↑ recalls"}</small>
        ) : (
          <small class="bad">Give the user a name.</small>
        )}
        <span class="spacer" />
        {turns.length > 0 && (
          <button
            type="button"
            class="link"
            onClick={() => {
              conversations.begin();
              focusMessageBox();
            }}
          >
            New conversation
          </button>
        )}
      </div>
    </>
  );
}
