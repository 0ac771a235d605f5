import type { StreamResponse, Task } from "@a2a-js/sdk";
import { TaskNotFoundError } from "@a2a-js/sdk/errors";
import type { Exchange } from "../../../host/http/exchange.js";
import type { Feed } from "../../../host/http/feed.js";
import { changesBetween, isAhead, type Update, weigh } from "../task/changes.js";
import { awaitsAuth, isRunning } from "../task/states.js";

const FIRST_POLL_MILLISECONDS = 250;
const LONGEST_POLL_MILLISECONDS = 2000;
const FAILED_POLLS = 5;

/** One open stream of a task. A turn in this process sends it updates; while there is none, it polls the store. */
export class Subscriber {
  readonly feed: Feed<StreamResponse>;
  /** Whether to stay open while no turn runs the task. The stream of a sent message ends with its executor. */
  waitsForMore: () => boolean = () => true;
  readonly #exchange: Exchange;
  readonly #read: () => Promise<Task | undefined>;
  /** Set while polling: the snapshot that the stream has been brought up to. */
  #seen: Task | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(exchange: Exchange, read: () => Promise<Task | undefined>) {
    this.feed = exchange.feed();
    this.#exchange = exchange;
    this.#read = read;
    this.onClose(() => this.#stopPolling());
  }

  get isPolling(): boolean {
    return this.#seen !== undefined;
  }

  onClose(listener: () => void): void {
    this.#exchange.delivery.onClose(listener);
  }

  send(update: Update, bytes: number): void {
    this.feed.push({ payload: update }, bytes);
    const status = update.$case === "statusUpdate" ? update.value.status : undefined;
    // A credential can arrive out of band, so the stream outlasts AUTH_REQUIRED.
    if (!isRunning(status) && !awaitsAuth(status)) this.end();
  }

  end(error?: unknown): void {
    this.#stopPolling();
    this.feed.end(error);
  }

  /** Follows the task in the store from this snapshot on. */
  poll(seen: Task, delay = FIRST_POLL_MILLISECONDS, failures = 0): void {
    if (!this.waitsForMore()) this.end();
    if (!this.feed.open) return;
    this.#seen = seen;
    // The read must carry this caller's call id.
    this.#timer = this.#exchange.scope.run(() => setTimeout(() => this.#look(seen, delay, failures), delay));
  }

  /** A turn in this process continues this snapshot. If the stream is past it, that turn will lose, so polling goes on. */
  join(paused: Task): void {
    if (this.#seen && !isAhead(this.#seen, paused)) this.#catchUp(paused);
  }

  /** Stops polling and sends what has changed since. Returns whether anything had. */
  #catchUp(task: Task): boolean {
    const updates = this.#seen ? changesBetween(this.#seen, task) : [];
    this.#stopPolling();
    for (const update of updates) this.send(update, weigh(update));
    return updates.length > 0;
  }

  async #look(seen: Task, delay: number, failures: number): Promise<void> {
    const timer = this.#timer;
    const [read] = await Promise.allSettled([this.#read()]);
    // A turn in this process has taken over meanwhile, or the stream has closed.
    if (this.#timer !== timer) return;
    const longer = Math.min(delay * 2, LONGEST_POLL_MILLISECONDS);
    if (read.status === "fulfilled") {
      if (read.value) this.poll(read.value, this.#catchUp(read.value) ? FIRST_POLL_MILLISECONDS * 2 : longer);
      else this.end(new TaskNotFoundError("The task no longer exists."));
    } else if (failures < FAILED_POLLS) this.poll(seen, longer, failures + 1);
    else this.end(read.reason);
  }

  #stopPolling(): void {
    clearTimeout(this.#timer);
    this.#timer = this.#seen = undefined;
  }
}
