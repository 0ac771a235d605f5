// An agent's past on A2A: its task's earlier turns, and the other tasks of its context.
import { type Task, TaskState } from "@a2a-js/sdk";
import type { EarlierRun } from "../../../agent/context.js";
import { newestEntries } from "../../../agent/history.js";
import type { Past } from "../../../agent/turn-context.js";
import { isPaused, isRunning, isTerminal } from "../task/states.js";
import type { TaskFinder } from "./finder.js";
import { contextOf, hostFieldsOf } from "./stored-tasks.js";
import { transcriptOf } from "./transcript.js";
import { type TaskTurn, taskOf } from "./view.js";

export function pastOf(turn: TaskTurn, tasks: TaskFinder): Past {
  const context = contextOf(turn);
  const before = turn.previous;
  const { data } = turn.start.request;
  const others = () => (isOnlyTask ? [] : tasks.others(data, context, isSuccessful));
  const entriesOf = async (task: Task) =>
    hostFieldsOf(task)?.transcript ?? transcriptOf(await tasks.whole(task, context));
  // Code that recalls nothing often asks for the history next.
  let isOnlyTask = false;
  async function* turns() {
    if (before) yield transcriptOf(taskOf(before, before.end));
    for await (const task of others()) yield entriesOf(task);
  }
  return {
    turnIds: [data.id],
    history: (options) => newestEntries(turns(), options),
    async runs(limit, known, running) {
      const runs: EarlierRun[] = [];
      // In the first turn no clocks are compared, since they may be those of two machines.
      const startedAt = before ? (turn.run.turns[0] as TaskTurn).start.at : Number.POSITIVE_INFINITY;
      const isWanted = (task: Task) =>
        (isSuccessful(task) || (running && isRunning(task.status))) && known.meet(task.id) !== "skip";
      for await (const task of isOnlyTask && !running ? [] : tasks.others(data, context, isWanted)) {
        if (known.meet(task.id) === "stop") break;
        if ((hostFieldsOf(task)?.startedAt ?? 0) > startedAt) continue;
        const ended = isSuccessful(task) && {
          entries: await entriesOf(task),
          remembered: await tasks.rememberedBy(task),
        };
        runs.push({ turnIds: [task.id], entries: [], ...ended, ...(!isTerminal(task.status) && { isOpen: true }) });
        if (runs.length >= limit) break;
      }
      return runs;
    },
    async recall() {
      for await (const task of others()) return tasks.rememberedBy(task);
      isOnlyTask = true;
      return undefined;
    },
  };
}

function isSuccessful({ status }: Task): boolean {
  return status?.state === TaskState.TASK_STATE_COMPLETED || isPaused(status);
}
