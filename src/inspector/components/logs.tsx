import type { JSX } from "preact";
import { textAt } from "../../host/fields.js";
import { isJsonObject } from "../../host/json.js";
import { duration } from "../format.js";
import type { CallDetail, LogView } from "../view.js";
import { Facts } from "./facts.js";
import { Panel } from "./panel.js";

const TONES = new Map(Object.entries({ warn: "warn", error: "bad", fatal: "bad" }));

export function Logs({ call: { logs, startedAt } }: { call: CallDetail }): JSX.Element {
  return (
    <Panel title="Logs">
      {logs.length === 0 && <p class="hint">The agent wrote nothing for this request.</p>}
      <div class="logs">
        {logs.map((log, index) => (
          <Log key={index} log={log} startedAt={startedAt} />
        ))}
      </div>
    </Panel>
  );
}

function Log({ log: { time, level, message, fields }, startedAt }: { log: LogView; startedAt: number }): JSX.Element {
  const line = (
    <>
      <small class="number">{duration(time - startedAt)}</small>
      <small class={TONES.get(level)}>{level}</small>
      <span>{message}</span>
    </>
  );
  if (Object.keys(fields).length === 0) return <div class="line">{line}</div>;
  const stack = textAt(fields, "err", "stack");
  return (
    <details open={stack !== undefined}>
      <summary class="line">{line}</summary>
      {stack ? <pre>{stack}</pre> : <Facts facts={fields} />}
    </details>
  );
}

/** A `defineAgent` agent logs one record a turn, unless it has an audit function of its own. */
export function Audit({ call }: { call: CallDetail }): JSX.Element | null {
  const record = call.logs.map(({ fields }) => fields.audit).findLast(isJsonObject);
  if (!record) return null;
  return (
    <Panel title="Audit record">
      <Facts facts={record} />
    </Panel>
  );
}
