import type { AgentExecutionEvent, ExecutionEventBus } from "@a2a-js/sdk/server";
import type { Scope } from "../../../host/context.js";
import type { TaskIds } from "../task/states.js";
import { Bus } from "./bus.js";
import { checkedEvent } from "./event.js";

/** What a call of the executor has done. */
export type Report =
  | { kind: "published"; event: AgentExecutionEvent }
  | { kind: "invalid"; what: string; error: unknown }
  | { kind: "threw"; error: unknown }
  | { kind: "finished" }
  | { kind: "returned" };

/** The turn that a call reports to. */
export interface Receiver extends TaskIds {
  readonly endedAwaitingAuth: boolean;
  join(execution: Execution): void;
  receive(report: Report, from: Execution): void;
}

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
  #turn: Receiver;
  /** The id on the executor's Task event. Some make up their own, and go on using it. */
  #ownTaskId: string | undefined;
  /** What has happened while a new turn is being opened. */
  #backlog: Report[] | undefined;
  readonly #reopen: (() => void) | undefined;

  /** @param reopen Opens that new turn, and calls `moveTo`. */
  constructor(turn: Receiver, scope: Scope, reopen?: () => void) {
    this.#reopen = reopen;
    this.scope = scope;
    this.#turn = turn;
    turn.join(this);
  }

  /** True while the executor may still have something to say without being prompted from outside. */
  get isActive(): boolean {
    return this.running || this.#backlog !== undefined;
  }

  async call(work: (bus: ExecutionEventBus) => Promise<void>): Promise<void> {
    this.running = true;
    let report: Report = { kind: "returned" };
    try {
      await this.scope.run(() => work(this.bus));
    } catch (error) {
      report = { kind: "threw", error };
    }
    this.running = false;
    this.#deliver(report);
    this.onSettled?.();
  }

  published(event: AgentExecutionEvent): void {
    let report: Report;
    try {
      if (!this.#isForThisTask(event)) return void this.scope.log.warn("An update for another task was ignored.");
      report = { kind: "published", event: checkedEvent(event, this.#turn) };
    } catch (error) {
      report = { kind: "invalid", what: "published an event that is not valid", error };
    }
    this.#deliver(report);
  }

  finished(): void {
    this.#deliver({ kind: "finished" });
  }

  /** Sends what follows, and the backlog, to a later turn of the same task. Without one, the backlog changes nothing. */
  moveTo(turn: Receiver | undefined): void {
    const backlog = this.#backlog ?? [];
    this.#backlog = undefined;
    if (!turn) {
      // The turn that has ended ignores events, but logs an exception.
      for (const report of backlog) this.#turn.receive(report, this);
      return;
    }
    this.#turn = turn;
    turn.join(this);
    for (const report of backlog) this.#deliver(report);
  }

  #deliver(report: Report): void {
    const changesTask = report.kind !== "returned" && report.kind !== "finished";
    if (this.#backlog) this.#backlog.push(report);
    else if (changesTask && this.#reopen && this.#turn.endedAwaitingAuth) {
      this.#backlog = [report];
      this.#reopen();
    } else this.#turn.receive(report, this);
  }

  #isForThisTask(event: AgentExecutionEvent): boolean {
    if (event?.kind === "task") this.#ownTaskId ??= event.data.id;
    const named = event?.kind === "task" ? event.data.id : event?.kind === "message" ? "" : event?.data?.taskId;
    return !named || named === this.#turn.id || named === this.#ownTaskId;
  }
}
