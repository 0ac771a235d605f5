import { type Task, TaskState } from "@a2a-js/sdk";
import { TaskNotCancelableError } from "@a2a-js/sdk/errors";
import type { ServerCallContext } from "@a2a-js/sdk/server";
import { callOf } from "../rpc/call.js";
import { canceledStatus, isPaused, isTerminal } from "../task/states.js";
import type { LiveTasks } from "./live.js";
import { ATTEMPTS, endStoredTask, requireTask, taskKey } from "./lookup.js";
import type { TurnEnd } from "./publisher.js";
import { Turn } from "./turn.js";

/** Cancels a task wherever it runs. It starts over when the task pauses or is claimed at the same moment. */
export async function cancelTask(live: LiveTasks, taskId: string, context: ServerCallContext): Promise<Task> {
  const key = taskKey(taskId, context);

  async function begin(): Promise<Turn | TurnEnd> {
    let { task, record, turn } = await requireTask(live, taskId, context);
    if (isTerminal(task.status)) return { task };
    // It runs in another process, whose worker will find the state and stop.
    if (!turn && !isPaused(task.status))
      return { task: await endStoredTask(live, record, canceledStatus(task), context) };
    if (!turn) {
      // The executor may hold something for a paused task, so it gets a turn to hear of the cancel.
      turn = new Turn(live, { key, context, scope: callOf(context).exchange.scope.fork(), task, paused: record });
      live.add(turn);
      live.rejoin(turn);
    }
    void turn.supervisor.cancel();
    return turn;
  }

  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const begun = await live.exclusively(key, begin);
    const { task, error } = begun instanceof Turn ? await begun.publisher.ended() : begun;
    if (task?.status?.state === TaskState.TASK_STATE_CANCELED) return task;
    if (isTerminal(task?.status)) throw new TaskNotCancelableError(`Task ${taskId} has already ended.`);
    if (error && !task) throw error;
  }
  throw new Error(`Task ${taskId} kept changing while it was being canceled.`);
}
