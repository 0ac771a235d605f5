import { type Task, TaskState } from "@a2a-js/sdk";
import { Interruption } from "../../../host/errors.js";
import { awaitsAuth } from "../task/states.js";
import type { Execution } from "./execution.js";
import type { LiveTasks } from "./live.js";
import { findTask } from "./lookup.js";
import { Turn } from "./turn.js";

/** Finds a turn for what an executor publishes after AUTH_REQUIRED, unless the task has moved on without it. */
export async function reopen(live: LiveTasks, ended: Turn, execution: Execution): Promise<void> {
  const { key, context } = ended.plan;
  const { scope } = execution;

  async function open(): Promise<void> {
    if (live.turn(key)?.isOpen === false) await live.turn(key)?.publisher.ended();
    const found = await findTask(live, ended.id, context);
    if (found?.turn || !found || !awaitsAuth(found.task.status)) {
      execution.moveTo(found?.turn);
      if (!found?.turn) scope.abort(reasonToStop(found?.task));
      return;
    }
    const turn = new Turn(live, { key, context, scope, task: found.task, paused: found.record });
    live.addRun(turn);
    execution.moveTo(turn);
    live.rejoin(turn);
    turn.publisher.resume();
    turn.supervisor.settled();
  }

  try {
    await scope.run(() => live.exclusively(key, open));
  } catch (error) {
    scope.log.error({ err: error, taskId: ended.id }, "Events after AUTH_REQUIRED were lost. The task stays paused.");
    execution.moveTo(undefined);
  }
}

function reasonToStop(task: Task | undefined): Interruption {
  return task?.status?.state === TaskState.TASK_STATE_CANCELED
    ? new Interruption("canceled", "The task was canceled.")
    : new Interruption("abandoned", "The task has moved on without this call of the executor.");
}
