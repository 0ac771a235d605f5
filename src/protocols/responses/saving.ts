import { setTimeout as sleep } from "node:timers/promises";
import { StorageError } from "../../foundry/storage-error.js";
import { finishesWithin } from "../../host/time.js";
import { attachNotes, detachNotes, type NotedResponse } from "./notes.js";
import type { Archive, Thread } from "./stores/archive.js";
import { type Item, isRunning, type ResponseObject } from "./wire.js";

/** The least time that one write is given. */
const WRITE_MILLISECONDS = 2000;

/**
 * Stores a response's start, and gives false if its id is taken. A write can fail or conflict after it has worked,
 * when its answer was lost, so the stored run's name has the last word.
 */
export async function saveStart(
  archive: Archive,
  thread: Thread,
  start: NotedResponse,
  input: Item[],
): Promise<boolean> {
  const isStored = async () => {
    const stored = await archive.get(start.response.id).catch(() => undefined);
    return stored !== undefined && detachNotes(stored).notes.run === start.notes.run;
  };
  try {
    return (await thread.add(attachNotes(start), input)) || (await isStored());
  } catch (error) {
    if (await isStored()) return true;
    throw error;
  }
}

/** Stores a response's end, trying again for a time. It gives the end that storage holds, which is the first one. */
export async function saveEnd(archive: Archive, end: NotedResponse, retrySeconds: number): Promise<ResponseObject> {
  const deadline = performance.now() + retrySeconds * 1000;
  for (let pause = 100; ; pause *= 2) {
    try {
      const saving = saveOnce(archive, end);
      if (await finishesWithin(saving, Math.max(deadline - performance.now(), WRITE_MILLISECONDS))) return await saving;
      throw new Error("The store did not answer in time (limits.writeRetrySeconds).");
    } catch (error) {
      const isLasting = error instanceof StorageError && !error.transient;
      if (isLasting || performance.now() + pause > deadline) throw error;
      await sleep(pause);
    }
  }
}

async function saveOnce(archive: Archive, end: NotedResponse): Promise<ResponseObject> {
  if (await archive.finish(attachNotes(end))) return end.response;
  const stored = await archive.get(end.response.id);
  if (stored && !isRunning(stored)) return detachNotes(stored).response;
  if (stored) throw new StorageError("invalid", "The store refused the response.");
  throw new StorageError("not_found", "The response was deleted while it ran.");
}
