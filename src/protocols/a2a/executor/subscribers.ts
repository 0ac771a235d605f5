import type { Task } from "@a2a-js/sdk";
import { shuttingDown } from "../../../host/errors.js";
import { type Update, weigh } from "../task/changes.js";
import type { Subscriber } from "./subscriber.js";

const NOBODY: readonly Subscriber[] = [];

/** The open streams of each task. They belong to the task and not to a turn, so one can span several turns. */
export class Subscribers {
  readonly #streams = new Map<string, Set<Subscriber>>();
  readonly #stopping: AbortSignal;

  constructor(stopping: AbortSignal) {
    this.#stopping = stopping;
    // No run of ours will end these streams, so shutdown would wait for them in vain.
    stopping.addEventListener("abort", () => {
      for (const streams of this.#streams.values()) {
        for (const subscriber of streams) if (subscriber.isPolling) subscriber.end(shuttingDown());
      }
    });
  }

  add(key: string, subscriber: Subscriber): void {
    const streams = this.#streams.get(key) ?? new Set();
    this.#streams.set(key, streams.add(subscriber));
    subscriber.onClose(() => {
      streams.delete(subscriber);
      if (streams.size === 0) this.#streams.delete(key);
    });
  }

  of(key: string): Iterable<Subscriber> {
    return this.#streams.get(key) ?? NOBODY;
  }

  send(key: string, update: Update): void {
    let bytes: number | undefined;
    for (const subscriber of this.of(key)) {
      if (subscriber.isPolling) continue;
      bytes ??= weigh(update);
      subscriber.send(update, bytes);
    }
  }

  /** No turn in this process runs the task any more. Streams that are still open follow it in the store. */
  release(key: string, task: Task): void {
    for (const subscriber of this.of(key)) {
      if (this.#stopping.aborted) subscriber.end(shuttingDown());
      else if (!subscriber.isPolling) subscriber.poll(task);
    }
  }
}
