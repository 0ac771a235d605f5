import { type Task, TaskState, type TaskStatus } from "@a2a-js/sdk";
import type { AgentExecutor } from "@a2a-js/sdk/server";
import { KeyedQueue } from "../../../foundry/keyed-queue.js";
import type { Scope } from "../../../host/context.js";
import type { Workload } from "../../../host/lifecycle/workload.js";
import type { HostServices } from "../../../host/protocol.js";
import type { VersionedTaskStore } from "../stores/versioned.js";
import { awaitsAuth, hostStatus, type TaskIds } from "../task/states.js";
import type { Execution } from "./execution.js";
import type { TaskStyle } from "./style.js";
import { Subscribers } from "./subscribers.js";
import type { Turn } from "./turn.js";

export interface TaskSettings {
  executor: AgentExecutor;
  versioned: VersionedTaskStore;
  leaseSeconds: number;
  style: TaskStyle;
}

/** What this process holds of tasks, by caller and task id. Nothing stays here once a task is at rest. */
export class LiveTasks {
  readonly executor: AgentExecutor;
  readonly versioned: VersionedTaskStore;
  readonly leaseSeconds: number;
  readonly style: TaskStyle;
  readonly retrySeconds: number;
  readonly silenceSeconds: number;
  readonly subscribers: Subscribers;
  readonly #runs: Workload;
  readonly #turns = new Map<string, Turn>();
  /** Calls of the executor that are still running, while their task awaits auth. */
  readonly #waiting = new Map<string, Execution[]>();
  readonly #queue = new KeyedQueue();

  constructor(settings: TaskSettings, host: HostServices) {
    this.executor = settings.executor;
    this.versioned = settings.versioned;
    this.leaseSeconds = settings.leaseSeconds;
    this.style = settings.style;
    this.retrySeconds = host.limits.writeRetrySeconds;
    this.silenceSeconds = host.limits.silenceSeconds;
    this.subscribers = new Subscribers(host.stopping);
    this.#runs = host.runs;
  }

  failedStatus(task: TaskIds, cause: string, scope: Scope): TaskStatus {
    return hostStatus(task, TaskState.TASK_STATE_FAILED, this.style.explain(cause, scope.ids.correlationId ?? ""));
  }

  turn(key: string): Turn | undefined {
    return this.#turns.get(key);
  }

  /** Adds a turn that runs the agent. Throws when the host is full. */
  addRun(turn: Turn): void {
    turn.publisher.run = turn.scope.run(() => this.#runs.begin("a2a", (reason) => turn.interrupt(reason)));
    this.add(turn);
  }

  add(turn: Turn): void {
    const { key, paused } = turn.plan;
    this.#turns.set(key, turn);
    if (paused) for (const subscriber of this.subscribers.of(key)) subscriber.join(paused.task);
  }

  /** Hands the calls that were waiting for auth to the turn that continues their task. */
  rejoin(turn: Turn): void {
    const executions = this.#waiting.get(turn.plan.key) ?? [];
    this.#waiting.delete(turn.plan.key);
    for (const execution of executions) execution.moveTo(turn);
  }

  /** @param task What the turn left in the store. */
  remove(key: string, task: Task | undefined): void {
    const running = awaitsAuth(task?.status) ? this.#turns.get(key)?.supervisor.running() : undefined;
    this.#turns.delete(key);
    if (task) this.subscribers.release(key, task);
    if (!running?.length) return;
    this.#waiting.set(key, running);
    for (const execution of running) {
      execution.onSettled = () => {
        if (!this.#waiting.get(key)?.some((other) => other.running)) this.#waiting.delete(key);
      };
    }
  }

  /** Runs `work` after earlier work on this task, so that reading it and starting its next turn are one step. */
  exclusively<T>(key: string, work: () => Promise<T>): Promise<T> {
    return this.#queue.run(key, work);
  }
}
