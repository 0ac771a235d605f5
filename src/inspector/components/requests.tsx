import type { JSX } from "preact";
import { useCall } from "../emulator.js";
import { clockTime, duration } from "../format.js";
import type { CallView, Overview } from "../view.js";
import { CallPanel } from "./call-panel.js";
import { Empty } from "./empty.js";

interface Props {
  overview: Overview;
  /** Without one, the latest call is shown. */
  callId: string | undefined;
  onCall(id: string | undefined): void;
}

export function Requests({ overview: { calls, revision }, callId, onCall }: Props): JSX.Element {
  const chosen = calls.find(({ id }) => id === callId) ?? calls[0];
  const call = useCall(chosen?.id, revision);
  return (
    <section class="requests" aria-label="Requests">
      <div class="bar">
        <h2>Requests</h2>
        <span class="spacer" />
        {callId && (
          <button type="button" class="link" onClick={() => onCall(undefined)}>
            Follow the latest
          </button>
        )}
      </div>
      {calls.length === 0 ? (
        <Empty title="No requests yet">
          Calls from this page and from any other client show here, with their traces.
        </Empty>
      ) : (
        <fieldset class="calls" aria-label="Request">
          {calls.map((each) => (
            <Row key={each.id} call={each} chosen={each === chosen} onChoose={() => onCall(each.id)} />
          ))}
        </fieldset>
      )}
      {call && <CallPanel call={call} />}
    </section>
  );
}

function Row({ call, chosen, onChoose }: { call: CallView; chosen: boolean; onChoose(): void }): JSX.Element {
  const { status, problem, label, user, durationMs, startedAt } = call;
  return (
    <label>
      <input type="radio" name="call" checked={chosen} onChange={onChoose} />
      <span class={`code ${problem ? "bad" : durationMs === undefined ? "busy" : "good"}`}>{status ?? "···"}</span>
      <span class="label">
        {label} {problem && <small class="bad">{problem}</small>}
      </span>
      <small>{user}</small>
      <small class="number">{durationMs === undefined ? "open" : duration(durationMs)}</small>
      <small class="number">{clockTime(startedAt)}</small>
    </label>
  );
}
