import type { AgentExecutionEvent, ExecutionEventBus } from "@a2a-js/sdk/server";
import type { Scope } from "../../../host/context.js";
import { Bus } from "./bus.js";
import { admit } from "./intake.js";
import type { Turn } from "./turn.js";

type Step = (turn: Turn) => void;

/**
 * One call of the executor, with its bus. What it publishes goes to its turn. AUTH_REQUIRED ends that turn, yet the
 * executor may go on when the credential arrives, however much later; its events, or its failure, open a new turn.
 */
export class Execution {
  readonly scope: Scope;
  readonly bus: ExecutionEventBus = new Bus(this);
  /** True until the executor's promise settles. */
  running = false;
  onSettled: (() => void) | undefined;
  #turn: Turn;
  /** The id on the executor's Task event. Some make up their own, and go on using it. */
  #ownTaskId: string | undefined;
  /** What has happened while a new turn is being opened. */
  #backlog: [Step, boolean][] | undefined;
  readonly #reopen: ((ended: Turn) => void) | undefined;

  /** @param reopen Opens that new turn, and calls `moveTo`. */
  constructor(turn: Turn, reopen?: (ended: Turn) => void) {
    this.#reopen = reopen;
    this.scope = turn.scope;
    this.#turn = turn;
    turn.supervisor.join(this);
  }

  /** True while the executor may still have something to say without being prompted from outside. */
  get isActive(): boolean {
    return this.running || this.#backlog !== undefined;
  }

  async call(work: (bus: ExecutionEventBus) => Promise<void>): Promise<void> {
    this.running = true;
    let threw: Step | undefined;
    try {
      await this.scope.run(() => work(this.bus));
    } catch (error) {
      threw = (turn) => turn.threw(error);
    }
    this.running = false;
    if (threw) this.#deliver(threw, true);
    else this.#deliver((turn) => turn.supervisor.settled(), false);
    this.onSettled?.();
  }

  published(event: AgentExecutionEvent): void {
    let step: Step;
    try {
      if (!this.#isForThisTask(event)) return void this.scope.log.warn("An update for another task was ignored.");
      const admitted = admit(event, this.#turn);
      step = (turn) => turn.accept(admitted);
    } catch (error) {
      step = (turn) => turn.invalid("published an event that is not valid", error);
    }
    this.#deliver(step, true);
  }

  finished(): void {
    this.#deliver((turn) => turn.invalid("called finished() before the task reached a final or paused state"), false);
  }

  /** Sends what follows, and the backlog, to a later turn of the same task. Without one, the backlog changes nothing. */
  moveTo(turn: Turn | undefined): void {
    const backlog = this.#backlog ?? [];
    this.#backlog = undefined;
    if (!turn) {
      // The turn that has ended ignores events, but logs an exception.
      for (const [step] of backlog) step(this.#turn);
      return;
    }
    this.#turn = turn;
    turn.supervisor.join(this);
    for (const [step, reopens] of backlog) this.#deliver(step, reopens);
  }

  #deliver(step: Step, reopens: boolean): void {
    if (this.#backlog) this.#backlog.push([step, reopens]);
    else if (reopens && this.#reopen && this.#turn.publisher.endedAwaitingAuth) {
      this.#backlog = [[step, reopens]];
      this.#reopen(this.#turn);
    } else step(this.#turn);
  }

  #isForThisTask(event: AgentExecutionEvent): boolean {
    if (event?.kind === "task") this.#ownTaskId ??= event.data.id;
    const named = event?.kind === "task" ? event.data.id : event?.kind === "message" ? "" : event?.data?.taskId;
    return !named || named === this.#turn.id || named === this.#ownTaskId;
  }
}
