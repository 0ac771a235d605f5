import type { AgentExecutor } from "@a2a-js/sdk/server";
import { Interruption } from "../../../host/errors.js";
import { Execution } from "./execution.js";
import type { Turn } from "./turn.js";

const CANCEL_MILLISECONDS = 2000;

/** Watches the executor's calls for one turn, and ends the turn when they will not: after a cancel, or in silence. */
export class Supervisor {
  canceling = false;
  readonly #turn: Turn;
  readonly #executor: AgentExecutor;
  readonly #silenceSeconds: number;
  readonly #executions: Execution[] = [];
  #cancelTaskHasReturned = false;
  #timer: NodeJS.Timeout | undefined;

  constructor(turn: Turn, executor: AgentExecutor, silenceSeconds: number) {
    this.#turn = turn;
    this.#executor = executor;
    this.#silenceSeconds = silenceSeconds;
  }

  join(execution: Execution): void {
    if (!this.#executions.includes(execution)) this.#executions.push(execution);
  }

  running(): Execution[] {
    return this.#executions.filter(({ running }) => running);
  }

  heard(): void {
    if (!this.canceling) this.#timer?.refresh();
  }

  /** A call has returned or thrown. */
  settled(): void {
    if (!this.#turn.isOpen || this.running().length > 0) return;
    if (this.#cancelTaskHasReturned) this.#turn.endCanceled();
    else {
      const cause = `returned, and then did not end the task within ${this.#silenceSeconds} s (limits.silenceSeconds)`;
      this.#timer ??= setTimeout(() => this.#turn.invalid(cause), this.#silenceSeconds * 1000);
    }
  }

  async cancel(): Promise<void> {
    if (!this.#turn.isOpen || this.canceling) return;
    // Work that `execute` left running in the background gives no sign of having stopped, so it gets the full time.
    const isDetached = this.#executions.length > 0 && this.running().length === 0;
    this.stop();
    this.#timer = setTimeout(() => this.#turn.endCanceled(), CANCEL_MILLISECONDS);
    await this.tellCanceled();
    this.#cancelTaskHasReturned = !isDetached;
    this.settled();
  }

  /** Both ways of telling an executor: ours is the signal, and the SDK's is `cancelTask`. */
  async tellCanceled(): Promise<void> {
    if (this.canceling) return;
    this.canceling = true;
    const { bus, scope } = this.#executions.at(-1) ?? new Execution(this.#turn);
    this.abort(new Interruption("canceled", "The task was canceled."));
    try {
      await scope.run(() => this.#executor.cancelTask(this.#turn.id, bus));
    } catch (error) {
      scope.log.warn({ err: error }, "The executor's cancelTask failed. The task is canceled all the same.");
    }
  }

  abort(reason: Interruption): void {
    for (const { scope } of this.#executions) scope.run(() => scope.abort(reason));
  }

  stop(): void {
    clearTimeout(this.#timer);
  }
}
