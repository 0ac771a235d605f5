import { setTimeout as sleep } from "node:timers/promises";
import { StorageError } from "../foundry/storage-error.js";
import { ConfigError, HostError, storageUnavailable } from "../host/errors.js";
import { finishesWithin } from "../host/time.js";
import { RunError } from "./errors.js";

const FIRST_PAUSE_MILLISECONDS = 50;
const LONGEST_PAUSE_MILLISECONDS = 1000;

/** Whether trying again cannot help. An error of a user's own store says nothing, so it may pass. */
export function isPermanent(error: unknown): boolean {
  if (error instanceof StorageError) return !error.transient && error.code !== "outcome_unknown";
  return error instanceof HostError || error instanceof ConfigError || error instanceof RunError;
}

/** What a caller is told of a write that was given up. An error of a user's own store would pass for the agent's. */
export function asStorageFailure(error: unknown): unknown {
  return isPermanent(error) ? error : storageUnavailable();
}

/** Gives up on a store that does not answer. The operation itself goes on. */
export async function within<Result>(operation: Promise<Result>, milliseconds: number): Promise<Result> {
  if (await finishesWithin(operation, milliseconds)) return operation;
  throw new StorageError("unavailable", "The store did not answer in time.", { transient: true });
}

/** Repeats an operation until it works or `deadline()`, a time by `performance.now()`, has passed. */
export async function retrying<Result>(
  operation: () => Promise<Result>,
  deadline: () => number,
  onFailure?: (error: unknown) => void,
): Promise<Result> {
  for (let pause = FIRST_PAUSE_MILLISECONDS; ; pause = Math.min(pause * 2, LONGEST_PAUSE_MILLISECONDS)) {
    try {
      return await within(operation(), Math.max(deadline() - performance.now(), FIRST_PAUSE_MILLISECONDS));
    } catch (error) {
      if (isPermanent(error) || performance.now() + pause >= deadline()) throw error;
      onFailure?.(error);
      await sleep(pause);
    }
  }
}
