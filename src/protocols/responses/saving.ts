import { setTimeout as sleep } from "node:timers/promises";
import { StorageError } from "../../foundry/storage-error.js";
import { finishesWithin } from "../../host/time.js";
import { type StoredResponse, splitHostFields, withHostFields } from "./stores/host-fields.js";
import type { ResponseStorage, Thread } from "./stores/storage.js";
import { type Item, isRunning, type ResponseObject } from "./wire/objects.js";

/** The least time that one write is given. */
const WRITE_MILLISECONDS = 2000;

/**
 * Stores a response's start, and gives false if its id is taken. A write can fail or conflict after it has worked,
 * when its answer was lost, so the stored run's name has the last word.
 */
export async function saveStart(
  storage: ResponseStorage,
  thread: Thread,
  start: StoredResponse,
  input: Item[],
): Promise<boolean> {
  const isStored = async () => {
    const stored = await storage.get(start.response.id).catch(() => undefined);
    return stored !== undefined && splitHostFields(stored).hostFields.run === start.hostFields.run;
  };
  try {
    return (await thread.add(withHostFields(start), input)) || (await isStored());
  } catch (error) {
    if (await isStored()) return true;
    throw error;
  }
}

/** Stores a response's end, trying again for a time. It gives the end that storage holds, which is the first one. */
export async function saveEnd(
  storage: ResponseStorage,
  end: StoredResponse,
  retrySeconds: number,
): Promise<ResponseObject> {
  const deadline = performance.now() + retrySeconds * 1000;
  for (let pause = 100; ; pause *= 2) {
    try {
      const saving = saveOnce(storage, end);
      if (await finishesWithin(saving, Math.max(deadline - performance.now(), WRITE_MILLISECONDS))) return await saving;
      throw new Error("The store did not answer in time (limits.writeRetrySeconds).");
    } catch (error) {
      const isLasting = error instanceof StorageError && !error.transient;
      if (isLasting || performance.now() + pause > deadline) throw error;
      await sleep(pause);
    }
  }
}

async function saveOnce(storage: ResponseStorage, end: StoredResponse): Promise<ResponseObject> {
  if (await storage.finish(withHostFields(end))) return end.response;
  const stored = await storage.get(end.response.id);
  if (stored && !isRunning(stored)) return splitHostFields(stored).response;
  if (stored) throw new StorageError("invalid", "The store refused the response.");
  throw new StorageError("not_found", "The response was deleted while it ran.");
}
