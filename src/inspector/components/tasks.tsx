import type { JSX } from "preact";
import { useContext, useState } from "preact/hooks";
import { act, canSkipTime, hasWorker } from "../emulator.js";
import { shortId } from "../format.js";
import { rpcRequest } from "../talk/a2a.js";
import { callGateway } from "../talk/gateway.js";
import { type AgentView, isOpen, isRunning, type Overview, type TaskView } from "../view.js";
import { Panel } from "./panel.js";
import { IsStale, State } from "./state.js";

interface Props {
  overview: Overview;
  onCall(id: string | undefined): void;
}

export function Tasks({ overview, onCall }: Props): JSX.Element {
  const { tasks, dropped } = overview;
  return (
    <Panel title="Tasks">
      {tasks.length === 0 && <p class="hint">A2A tasks show here, from any caller.</p>}
      <ul class="items">
        {tasks.map((task) => (
          <Task key={`${task.agent} ${task.user} ${task.id}`} task={task} overview={overview} onCall={onCall} />
        ))}
      </ul>
      {dropped.tasks > 0 && <p class="hint">{`The list is cut: ${dropped.tasks} older tasks were dropped.`}</p>}
    </Panel>
  );
}

function Task({ task, overview, onCall }: Props & { task: TaskView }): JSX.Element {
  const { id, user, state, sessionId } = task;
  const agent = overview.agents.find(({ name }) => name === task.agent) as AgentView;
  const isLive = !useContext(IsStale);
  const [isCanceling, setCanceling] = useState(false);
  const isWatched = task.isStored || overview.calls.some((call) => call.turnId === id && call.durationMs === undefined);
  const isOrphaned = agent.a2a === "native" && isRunning(state) && !hasWorker(overview, task);

  /** The reply, or its error, shows among the requests. */
  async function call(method: "GetTask" | "CancelTask"): Promise<void> {
    setCanceling(method === "CancelTask");
    const response = await callGateway({ agent, user }, "a2a", { ...rpcRequest(method, { id }), sessionId }).catch(
      () => {},
    );
    onCall(response?.headers.get("apim-request-id") ?? undefined);
    setCanceling(false);
  }

  return (
    <li>
      <div class="row">
        <button type="button" class="link id" title={id} onClick={() => onCall(task.callId)}>
          {shortId(id)}
        </button>
        <span class="spacer" />
        <State
          state={isCanceling && isOpen(state) ? "canceling" : state}
          isOld={isRunning(state) && (isOrphaned || !isWatched)}
        />
      </div>
      <div class="row">
        <small class="spacer" title={sessionId}>
          {[overview.agents.length > 1 && agent.name, user, sessionId && `sandbox ${shortId(sessionId)}`]
            .filter(Boolean)
            .join(" · ")}
        </small>
        {isLive && (
          <button type="button" class="link" title="Send GetTask" onClick={() => call("GetTask")}>
            Get
          </button>
        )}
        {isLive && isOpen(state) && (
          <button type="button" class="link" title="Send CancelTask" onClick={() => call("CancelTask")}>
            Cancel
          </button>
        )}
      </div>
      {isLive && isOrphaned && (
        <div class="note">
          Its process is gone. When its lease lapses, a durable run resumes and any other fails at the next Get.
          {canSkipTime(overview) && (
            <button type="button" onClick={() => act("clock/skip").then(() => call("GetTask"))}>
              Skip 2 minutes and get it
            </button>
          )}
        </div>
      )}
    </li>
  );
}
