import type { JSX } from "preact";
import { useContext, useState } from "preact/hooks";
import { curlCommand, isInline } from "../curl.js";
import type { CallDetail } from "../view.js";
import { Choice } from "./choice.js";
import { CopyButton } from "./copy-button.js";
import { Empty } from "./empty.js";
import { Audit, Logs } from "./logs.js";
import { RawReply, RawRequest } from "./raw.js";
import { IsStale } from "./state.js";
import { Waterfall } from "./waterfall.js";

const TABS = [
  { value: "trace", label: "Trace" },
  { value: "request", label: "Request" },
  { value: "reply", label: "Reply" },
];

interface Props {
  /** Absent until it has been read. */
  call: CallDetail | undefined;
  /** The emulator has dropped it. */
  isGone: boolean;
  /** Absent while the latest call is shown. */
  onFollow: (() => void) | undefined;
}

export function CallPanel({ call, isGone, onFollow }: Props): JSX.Element {
  const [tab, setTab] = useState("trace");
  const isKept = !useContext(IsStale) && !isGone;
  const bodyUrl = isKept && call?.hasBody ? `${location.origin}/inspector/calls/${call.id}/body` : undefined;
  return (
    <>
      <div class="bar">
        <Choice label="View" look="tabs" options={TABS} value={tab} onChange={setTab} />
        <span class="spacer" />
        {onFollow && (
          <button type="button" class="link" onClick={onFollow}>
            Follow the latest
          </button>
        )}
        {call &&
          (isInline(call) || bodyUrl ? (
            <CopyButton key={call.id} label="Copy as curl" text={() => curlCommand(call, bodyUrl ?? "")} />
          ) : (
            <small>Its body is not kept</small>
          ))}
      </div>
      {!call && !isKept && (
        <Empty title="No longer kept">
          {isGone ? "Newer requests have taken the place of this one." : "It went with the emulator."}
        </Empty>
      )}
      {call && (
        <div class="detail" key={call.id}>
          {isGone && <p class="note">No longer kept by the emulator. This is the request as it was last read.</p>}
          {call.problem && <p class="problem">{call.problem}</p>}
          {call.notes.map((note) => (
            <p class="note" key={note}>
              {note}
            </p>
          ))}
          {tab === "trace" && (
            <>
              <Waterfall call={call} />
              <Logs call={call} />
              <Audit call={call} />
            </>
          )}
          {tab === "request" && <RawRequest call={call} bodyUrl={bodyUrl} />}
          {tab === "reply" && <RawReply call={call} />}
        </div>
      )}
    </>
  );
}
