import type { JSX } from "preact";
import { useContext } from "preact/hooks";
import { act } from "../emulator.js";
import { shortId } from "../format.js";
import type { AgentView, Overview, SandboxView } from "../view.js";
import { Panel } from "./panel.js";
import { IsStale, State } from "./state.js";

const STOPPED_SHOWN = 5;

export function Sandboxes({ overview, agent }: { overview: Overview; agent: AgentView }): JSX.Element {
  const { sandboxes, agents } = overview;
  const isStale = useContext(IsStale);
  const live = sandboxes.filter(({ pid }) => pid);
  const limit = agent.maxSandboxes * agents.length;
  const stopped = sandboxes.filter(({ pid }) => !pid).toSorted((a, b) => b.lastUsedAt - a.lastUsedAt);
  // In their own order, so that a row stays where it is when it stops.
  const shown = sandboxes.filter((sandbox) => sandbox.pid || stopped.indexOf(sandbox) < STOPPED_SHOWN);
  return (
    <Panel title="Sandboxes" extra={!isStale && <small>{`${live.length} of ${limit} running`}</small>}>
      {sandboxes.length === 0 && <p class="hint">Each session gets a process of its own, at its first request.</p>}
      <ul class="items">
        {shown.map((sandbox) => (
          <Sandbox key={`${sandbox.agent} ${sandbox.sessionId}`} sandbox={sandbox} namesAgent={agents.length > 1} />
        ))}
      </ul>
      {sandboxes.length > shown.length && <p class="hint">{sandboxes.length - shown.length} more have stopped.</p>}
    </Panel>
  );
}

export function killSandbox({ agent, sessionId }: SandboxView): Promise<void> {
  return act(`sandboxes/${encodeURIComponent(sessionId)}/kill?agent=${encodeURIComponent(agent)}`);
}

function Sandbox({ sandbox, namesAgent }: { sandbox: SandboxView; namesAgent: boolean }): JSX.Element {
  const { agent, sessionId, user, purpose, status, reason, pid } = sandbox;
  const isStale = useContext(IsStale);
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
        <small class="spacer">{[namesAgent && agent, user, purpose].filter(Boolean).join(" · ")}</small>
        {pid && !isStale && (
          <button
            type="button"
            class="link bad"
            aria-label={`Kill sandbox ${shortId(sessionId)}`}
            title={`Send SIGKILL to process ${pid}`}
            onClick={() => killSandbox(sandbox)}
          >
            Kill
          </button>
        )}
      </div>
      {!pid && reason && <small class={status === "failed" ? "bad" : ""}>{reason}</small>}
    </li>
  );
}
