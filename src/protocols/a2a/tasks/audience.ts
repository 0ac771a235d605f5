import type { Task } from "@a2a-js/sdk";
import { shuttingDown } from "../../../host/errors.js";
import { type Update, weigh } from "./changes.js";
import type { Follower } from "./follower.js";

const NOBODY: readonly Follower[] = [];

/** The open streams of each task. They belong to the task and not to a turn, so one can span several turns. */
export class Audience {
  readonly #followers = new Map<string, Set<Follower>>();
  readonly #stopping: AbortSignal;

  constructor(stopping: AbortSignal) {
    this.#stopping = stopping;
    // No run of ours will end these streams, so shutdown would wait for them in vain.
    stopping.addEventListener("abort", () => {
      for (const followers of this.#followers.values()) {
        for (const follower of followers) if (follower.isPolling) follower.end(shuttingDown());
      }
    });
  }

  add(key: string, follower: Follower): void {
    const followers = this.#followers.get(key) ?? new Set();
    this.#followers.set(key, followers.add(follower));
    follower.onClose(() => {
      followers.delete(follower);
      if (followers.size === 0) this.#followers.delete(key);
    });
  }

  of(key: string): Iterable<Follower> {
    return this.#followers.get(key) ?? NOBODY;
  }

  send(key: string, update: Update): void {
    let bytes: number | undefined;
    for (const follower of this.of(key)) {
      if (follower.isPolling) continue;
      bytes ??= weigh(update);
      follower.send(update, bytes);
    }
  }

  /** No turn in this process runs the task any more. Streams that are still open follow it in the store. */
  release(key: string, task: Task): void {
    for (const follower of this.of(key)) {
      if (this.#stopping.aborted) follower.end(shuttingDown());
      else if (!follower.isPolling) follower.poll(task);
    }
  }
}
