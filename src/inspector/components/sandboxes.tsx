import type { JSX } from "preact";
import { act } from "../emulator.js";
import { shortId } from "../format.js";
import type { SandboxView } from "../view.js";
import { Panel } from "./panel.js";
import { State } from "./state.js";

const STOPPED_SHOWN = 5;

export function Sandboxes({ sandboxes, limit }: { sandboxes: SandboxView[]; limit: number }): JSX.Element {
  const live = sandboxes.filter(({ pid }) => pid);
  const stopped = sandboxes.filter(({ pid }) => !pid).toSorted((a, b) => b.lastUsedAt - a.lastUsedAt);
  // In their own order, so that a row stays where it is when it stops.
  const shown = sandboxes.filter((sandbox) => sandbox.pid || stopped.indexOf(sandbox) < STOPPED_SHOWN);
  return (
    <Panel title="Sandboxes" extra={<small>{`${live.length} of ${limit} running`}</small>}>
      {sandboxes.length === 0 && <p class="hint">Each session gets a process of its own, at its first request.</p>}
      <ul class="items">
        {shown.map((sandbox) => (
          <Sandbox key={sandbox.sessionId} {...sandbox} />
        ))}
      </ul>
      {sandboxes.length > shown.length && <p class="hint">{sandboxes.length - shown.length} more have stopped.</p>}
    </Panel>
  );
}

function Sandbox({ sessionId, user, purpose, status, reason, pid }: SandboxView): JSX.Element {
  const kill = () => act(`sandboxes/${encodeURIComponent(sessionId)}/kill`);
  return (
    <li>
      <div class="row">
        <span class="id" title={sessionId}>
          {shortId(sessionId)}
        </span>
        <span class="spacer" />
        <State state={status} />
      </div>
      <div class="row">
        <small class="spacer">{[user, purpose].filter(Boolean).join(" · ")}</small>
        {pid && (
          <button
            type="button"
            class="link bad"
            aria-label={`Kill sandbox ${shortId(sessionId)}`}
            title={`Send SIGKILL to process ${pid}`}
            onClick={kill}
          >
            Kill
          </button>
        )}
      </div>
      {!pid && reason && <small class={status === "failed" ? "bad" : ""}>{reason}</small>}
    </li>
  );
}
