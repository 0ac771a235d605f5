import { randomUUID } from "node:crypto";
import { type Message, type SendMessageRequest, type Task, TaskState } from "@a2a-js/sdk";
import { RequestMalformedError, UnsupportedOperationError } from "@a2a-js/sdk/errors";
import { RequestContext, type ServerCallContext } from "@a2a-js/sdk/server";
import { callOf } from "../rpc/call.js";
import { inConversation } from "../rpc/tracing.js";
import { TaskTooLarge } from "../stores/versioned.js";
import { copyMessage, copyTask } from "../task/copy.js";
import { hostStatus, isPaused, isTerminal } from "../task/states.js";
import { Execution } from "./execution.js";
import type { LiveTasks } from "./live.js";
import { findTask, requireTask, taskKey } from "./lookup.js";
import { reopen } from "./reopen.js";
import type { Sender } from "./sender.js";
import { Turn, type TurnPlan } from "./turn.js";

/** A message on its way to the executor. */
export interface Sent {
  request: SendMessageRequest & { message: Message };
  context: ServerCallContext;
  sender: Sender;
  referenceTasks?: Task[];
}

/** Starts the turn for a message, and returns the sender's answer. */
export function send(live: LiveTasks, sent: Sent): Promise<Task | Message> {
  const { taskId, referenceTaskIds } = sent.request.message;
  if (referenceTaskIds.length > 0 && !sent.referenceTasks) {
    return loadReferences(live, sent).then((referenceTasks) => send(live, { ...sent, referenceTasks }));
  }
  if (taskId) {
    const key = taskKey(taskId, sent.context);
    return live.exclusively(key, () => continueTask(live, sent, key)).then(() => sent.sender.answer);
  }
  return startTask(live, sent);
}

/** A task that the caller cannot see is left out. */
async function loadReferences(live: LiveTasks, { request, context }: Sent): Promise<Task[]> {
  const ids = [...new Set(request.message.referenceTaskIds)];
  const found = await Promise.all(ids.map((id) => findTask(live, id, context)));
  return found.flatMap((reference) => (reference ? [copyTask(reference.task)] : []));
}

async function startTask(live: LiveTasks, sent: Sent): Promise<Task | Message> {
  const ids = { id: randomUUID(), contextId: sent.request.message.contextId || randomUUID() };
  const status = hostStatus(ids, TaskState.TASK_STATE_SUBMITTED);
  const task = withMessage({ status, history: [], artifacts: [], metadata: undefined, ...ids }, sent);
  if (live.versioned.admit) await live.versioned.admit(task, sent.context).catch(blameMessage);
  execute(live, sent, openTurn(live, sent, task));
  return sent.sender.answer;
}

async function continueTask(live: LiveTasks, sent: Sent, key: string): Promise<void> {
  const { taskId, contextId } = sent.request.message;
  // The caller can have seen a pause in the store before the write's reply got back to us.
  if (live.turn(key)?.isOpen === false) await live.turn(key)?.publisher.ended();
  const { task, record, turn: running } = await requireTask(live, taskId, sent.context);
  if (isTerminal(task.status))
    throw new UnsupportedOperationError(`Task ${taskId} has ended, and takes no more messages.`);
  if (contextId && contextId !== task.contextId) {
    throw new RequestMalformedError(`message.contextId is not the context of task ${taskId}.`);
  }
  if (running || !isPaused(task.status)) {
    throw new UnsupportedOperationError(`Task ${taskId} is running. It takes a message only when it asks for one.`);
  }
  const resumed = withMessage({ ...task, status: hostStatus(task, TaskState.TASK_STATE_WORKING) }, sent);
  await live.versioned.admit?.(resumed, sent.context).catch(blameMessage);
  const turn = openTurn(live, sent, resumed, record);
  turn.publisher.claim(() => {
    live.rejoin(turn);
    execute(live, sent, turn);
  });
}

function withMessage(task: Task, { request }: Sent): Task {
  request.message.taskId = task.id;
  request.message.contextId = task.contextId;
  return { ...task, history: [...task.history, copyMessage(request.message)] };
}

function blameMessage(error: unknown): never {
  throw error instanceof TaskTooLarge ? new RequestMalformedError(`The message is too large. ${error.message}`) : error;
}

function openTurn(live: LiveTasks, { context, sender }: Sent, task: Task, paused?: TurnPlan["paused"]): Turn {
  const scope = callOf(context).exchange.scope.fork();
  const turn = new Turn(live, { key: taskKey(task.id, context), context, scope, task, paused, sender });
  live.addRun(turn);
  return turn;
}

function execute(live: LiveTasks, { request, context, sender, referenceTasks }: Sent, turn: Turn): void {
  const { task, paused } = turn.plan;
  // Not through the constructor, which clones the request at great cost. Nothing else holds this one.
  const requestContext: RequestContext = Object.assign(Object.create(RequestContext.prototype), {
    request,
    taskId: task.id,
    contextId: task.contextId,
    context,
    task: paused && copyTask({ ...task, status: paused.task.status }),
    referenceTasks,
  });
  const execution = new Execution(turn, (ended) => void reopen(live, ended, execution));
  if (sender.subscriber) sender.subscriber.waitsForMore = () => execution.isActive;
  void execution.call((bus) => inConversation(task.contextId, () => live.executor.execute(requestContext, bus)));
}
