import type { JSX } from "preact";
import { useContext, useState } from "preact/hooks";
import { useRead } from "../emulator.js";
import { clockTime, duration } from "../format.js";
import type { CallDetail, CallView, Overview } from "../view.js";
import { CallPanel } from "./call-panel.js";
import { Empty } from "./empty.js";
import { IsStale } from "./state.js";

interface Props {
  overview: Overview;
  /** Without one, the latest call is shown. */
  callId: string | undefined;
  onCall(id: string | undefined): void;
}

export function Requests({ overview: { calls, revision, dropped, agents }, callId, onCall }: Props): JSX.Element {
  const [text, setText] = useState("");
  const [onlyFailed, setOnlyFailed] = useState(false);
  const [isTall, setTall] = useState(false);
  const wanted = text.trim();
  const found = useRead<string[]>(wanted ? `search?text=${encodeURIComponent(wanted)}` : undefined, revision);
  const isMatch = ({ id, problem }: CallView) => (!wanted || found?.includes(id)) && (!onlyFailed || problem);
  const matches = calls.filter(isMatch);
  const chosenId = callId ?? matches[0]?.id;
  const call = useRead<CallDetail>(chosenId && `calls/${chosenId}`, revision);
  // A call that has only just begun is not listed yet.
  const isGone = callId !== undefined && dropped.calls > 0 && !calls.some(({ id }) => id === callId);
  const rows = isGone && call && isMatch(call) ? [...matches, call] : matches;

  return (
    <section class="requests" aria-label="Requests">
      <div class="bar">
        <h2>Requests</h2>
        <input
          type="search"
          class="spacer search"
          aria-label="Search the requests"
          placeholder="Correlation id, user or text"
          maxLength={500}
          value={text}
          onInput={(event) => setText(event.currentTarget.value)}
        />
        <label class="check">
          <input type="checkbox" checked={onlyFailed} onChange={() => setOnlyFailed(!onlyFailed)} />
          Failed only
        </label>
        <button type="button" class="link" onClick={() => setTall(!isTall)}>
          {isTall ? "Shorter" : "Taller"}
        </button>
      </div>
      {calls.length === 0 ? (
        <Empty title="No requests yet">
          Calls from this page and from any other client show here, with their traces.
        </Empty>
      ) : (
        <fieldset key={isTall} class={`calls ${isTall ? "tall" : ""}`} aria-label="Request">
          {rows.map((each) => (
            <Row
              key={each.id}
              call={each}
              namesAgent={agents.length > 1}
              chosen={each.id === chosenId}
              onChoose={() => onCall(each.id)}
            />
          ))}
          {rows.length === 0 && (!wanted || found) && <p class="hint">No request matches.</p>}
        </fieldset>
      )}
      {dropped.calls > 0 && (
        <small class="cut">{`The list is cut: ${dropped.calls} older requests were dropped. Failures are kept longer.`}</small>
      )}
      {chosenId && <CallPanel call={call} isGone={isGone} onFollow={callId ? () => onCall(undefined) : undefined} />}
    </section>
  );
}

interface RowProps {
  call: CallView;
  namesAgent: boolean;
  chosen: boolean;
  onChoose(): void;
}

function Row({ call, namesAgent, chosen, onChoose }: RowProps): JSX.Element {
  const { status, problem, label, agent, user, durationMs, startedAt } = call;
  const isStale = useContext(IsStale);
  // A turn can end well after its reply has broken off.
  const hasFailed = ["failed", "rejected", undefined].includes(call.outcome);
  const tone = problem ? "bad" : durationMs !== undefined ? "good" : isStale ? "" : "busy";
  // A click on the row that is shown as the latest picks it too, which is no change to its radio button.
  return (
    <label title={problem}>
      <input type="radio" name="call" checked={chosen} onClick={onChoose} />
      <span class={`code ${tone}`}>{status ?? "···"}</span>
      <span class="label">
        {namesAgent && agent && <small>{agent} </small>}
        {label}
      </span>
      <small>{user}</small>
      <small class="number">{durationMs !== undefined ? duration(durationMs) : isStale ? "cut off" : "open"}</small>
      <small class="number">{clockTime(startedAt)}</small>
      {problem && <small class="bad failure">{hasFailed ? `Failed. ${problem}` : problem}</small>}
    </label>
  );
}
