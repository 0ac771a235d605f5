import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { curlCommand } from "../curl.js";
import type { CallDetail } from "../view.js";
import { Choice } from "./choice.js";
import { CopyButton } from "./copy-button.js";
import { Audit, Logs } from "./logs.js";
import { RawReply, RawRequest } from "./raw.js";
import { Waterfall } from "./waterfall.js";

const TABS = [
  { value: "trace", label: "Trace" },
  { value: "request", label: "Request" },
  { value: "reply", label: "Reply" },
];

export function CallPanel({ call }: { call: CallDetail }): JSX.Element {
  const [tab, setTab] = useState("trace");
  return (
    <>
      <div class="bar">
        <Choice label="View" look="tabs" options={TABS} value={tab} onChange={setTab} />
        <span class="spacer" />
        <CopyButton label="Copy as curl" text={() => curlCommand(call)} />
      </div>
      <div class="detail" key={call.id}>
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
        {tab === "request" && <RawRequest call={call} />}
        {tab === "reply" && <RawReply call={call} />}
      </div>
    </>
  );
}
