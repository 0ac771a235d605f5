import type { JSX } from "preact";
import { act } from "../emulator.js";
import { shortId } from "../format.js";
import { callTask } from "../talk/a2a.js";
import { isPaused, isRunning } from "../talk/turn.js";
import type { AgentView, SandboxView, TaskView } from "../view.js";
import { Panel } from "./panel.js";
import { State } from "./state.js";

interface Props {
  agent: AgentView;
  tasks: TaskView[];
  sandboxes: SandboxView[];
  onCall(id: string | undefined): void;
}

export function Tasks({ agent, tasks, sandboxes, onCall }: Props): JSX.Element {
  const hasWorker = ({ sessionId, updatedAt }: TaskView) =>
    sandboxes.some((sandbox) => sandbox.sessionId === sessionId && sandbox.pid && sandbox.startedAt <= updatedAt);
  const running = tasks.filter(({ state }) => isRunning(state));
  // The skip would lapse a living worker's lease too.
  const canSkip = !running.some(hasWorker);

  function call({ id, user }: TaskView, method: "GetTask" | "CancelTask"): void {
    onCall(undefined);
    // The reply, or its error, shows as the latest request.
    callTask({ agent, user }, method, id).catch(() => {});
  }

  return (
    <Panel title="Tasks">
      {tasks.length === 0 && <p class="hint">A2A tasks show here as they pass the gateway.</p>}
      <ul class="items">
        {tasks.map((task) => (
          <li key={`${task.user} ${task.id}`}>
            <div class="row">
              <button type="button" class="link id" title={task.id} onClick={() => onCall(task.callId)}>
                {shortId(task.id)}
              </button>
              <span class="spacer" />
              <State state={task.state} />
            </div>
            <div class="row">
              <small class="spacer">{task.user}</small>
              <button type="button" class="link" title="Send GetTask" onClick={() => call(task, "GetTask")}>
                Get
              </button>
              {(isRunning(task.state) || isPaused(task.state)) && (
                <button type="button" class="link" title="Send CancelTask" onClick={() => call(task, "CancelTask")}>
                  Cancel
                </button>
              )}
            </div>
            {agent.a2a === "native" && isRunning(task.state) && !hasWorker(task) && (
              <Orphaned canSkip={canSkip} onSkip={() => act("clock/skip").then(() => call(task, "GetTask"))} />
            )}
          </li>
        ))}
      </ul>
    </Panel>
  );
}

function Orphaned({ canSkip, onSkip }: { canSkip: boolean; onSkip(): void }): JSX.Element {
  return (
    <div class="note">
      Its sandbox is gone. In Foundry's store it fails at the first Get after its lease has lapsed.
      {canSkip && (
        <button type="button" onClick={onSkip}>
          Skip 2 minutes and get it
        </button>
      )}
    </div>
  );
}
