import { recordRun } from "../../telemetry/ambient.js";
import { currentScope } from "../context.js";
import { HostError, type Interruption } from "../errors.js";
import { Pending } from "./pending.js";

/** How a turn ended. */
export type RunOutcome = "completed" | "paused" | "rejected" | "failed" | "canceled";

/** One turn of an agent. Shutdown waits for it, whether or not its request is still there. */
export interface ActiveRun {
  /** Call this once the outcome is stored. Later calls do nothing. */
  end(outcome: RunOutcome): void;
}

type Interrupt = (reason: Interruption) => void;

/** The runs in progress on all protocols. */
export class Workload {
  readonly #limit: number;
  readonly #pending = new Pending<Interrupt>();
  readonly #chores = new Pending<Promise<unknown>>();

  /** @internal */
  constructor(limit: number) {
    this.#limit = limit;
  }

  /** How many runs are in progress. */
  get size(): number {
    return this.#pending.size;
  }

  /**
   * Throws a `HostError` when the host is full.
   *
   * @param interrupt Called at the shutdown deadline. It should stop the work, store that it failed and end the run.
   */
  begin(protocol: string, interrupt: Interrupt): ActiveRun {
    if (this.#pending.size >= this.#limit) {
      const message = `The agent is at its limit of ${this.#limit} concurrent runs (limits.concurrentRuns). Try again later.`;
      throw new HostError("too_many_runs", message);
    }
    const ticket = this.#pending.add(interrupt);
    const recordEnd = recordRun(protocol);
    const releaseInput = currentScope().buffers?.hold();
    return {
      end: (outcome) => {
        if (!this.#pending.delete(ticket)) return;
        releaseInput?.();
        recordEnd?.(outcome);
      },
    };
  }

  /** @internal */
  interruptAll(reason: Interruption): void {
    for (const interrupt of this.#pending.list()) interrupt(reason);
  }

  /** Makes shutdown wait for work that can outlast its run, without counting it as another. */
  waitFor<T>(work: Promise<T>): Promise<T> {
    const ticket = this.#chores.add(work);
    return work.finally(() => this.#chores.delete(ticket));
  }

  /** @internal */
  async ended(): Promise<void> {
    await this.#pending.empty();
    await this.#chores.empty();
  }
}
