import type { JSX } from "preact";
import { textAt } from "../../host/fields.js";
import { isJsonObject } from "../../host/json.js";
import { causesOf, duration } from "../format.js";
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

function Log({ log, startedAt }: { log: LogView; startedAt: number }): JSX.Element {
  const { time, level, message, fields, isUncertain } = log;
  const line = (
    <>
      <small class="number">{duration(time - startedAt)}</small>
      <small class={TONES.get(level)}>{level}</small>
      <span>
        {message}
        {isUncertain && <UnknownOrigin />}
      </span>
    </>
  );
  if (Object.keys(fields).length === 0) return <div class="line">{line}</div>;
  const { err, ...others } = fields;
  const stack = textAt(err, "stack");
  return (
    <details open={err !== undefined}>
      <summary class="line">{line}</summary>
      <div class="fields">
        <Causes causes={causesOf(err)} />
        {stack ? <pre>{stack}</pre> : <Facts facts={others} />}
      </div>
    </details>
  );
}

/** An error, and what caused it in turn. */
export function Causes({ causes }: { causes: string[] }): JSX.Element | null {
  if (causes.length === 0) return null;
  return <p class="causes">{causes.join("\nCaused by ")}</p>;
}

export function UnknownOrigin(): JSX.Element {
  return (
    <small class="warn" title="It comes from this sandbox, but does not say from which of its requests.">
      {" (origin unknown)"}
    </small>
  );
}

/** A `defineAgent` agent logs one record a turn, unless it has an audit function of its own. */
export function Audit({ call }: { call: CallDetail }): JSX.Element | null {
  const record = call.logs.map(({ fields, isUncertain }) => !isUncertain && fields.audit).findLast(isJsonObject);
  if (!record) return null;
  return (
    <Panel title="Audit record">
      <Facts facts={record} />
    </Panel>
  );
}
