import type { Message, Task } from "@a2a-js/sdk";
import type { Subscriber } from "./subscriber.js";

/** The caller whose message started a turn, waiting for its answer. */
export class Sender {
  /** A blocking caller gets the turn's result. The others get the task as of its first event. */
  readonly answer: Promise<Task | Message>;
  /** Carries what follows the answer, for a caller that streams. */
  readonly subscriber: Subscriber | undefined;
  readonly #blocks: boolean;
  #early: Task | undefined;
  #resolve!: (answer: Task | Message) => void;
  #reject!: (error: unknown) => void;

  constructor(blocks: boolean, subscriber?: Subscriber) {
    this.#blocks = blocks;
    this.subscriber = subscriber;
    this.answer = new Promise((resolve, reject) => {
      this.#resolve = resolve;
      this.#reject = reject;
    });
  }

  get wantsEarlyAnswer(): boolean {
    return !this.#blocks && !this.#early;
  }

  /** Sets the early answer. It is held back until `release` says that the task is stored. */
  answerEarly(task: Task): void {
    this.#early = task;
  }

  release(): void {
    if (this.#early) this.#resolve(this.#early);
  }

  settle(result: Task | Message | undefined, error: unknown): void {
    if (!this.#early) this.subscriber?.end();
    if (error || !result) this.#reject(error);
    else this.#resolve(this.#early ?? result);
  }
}
