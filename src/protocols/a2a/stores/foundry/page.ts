import type { ListTasksRequest, ListTasksResponse, Task } from "@a2a-js/sdk";
import { StorageError } from "../../../../foundry/storage-error.js";
import { currentScope } from "../../../../host/context.js";
import { listFilter, selectPage, summarize } from "../listing.js";
import type { Grant } from "./access.js";
import { OWNER_TAG } from "./keys.js";

const CONCURRENT_READS = 25;

/** Chooses a page by the tags of all the owner's items, and then reads only the tasks on it. */
export function readPage({ items, owner, format }: Grant, request: ListTasksRequest): Promise<ListTasksResponse> {
  const matches = listFilter(request);
  return items.read(async ({ listAll, get }) => {
    async function load(key: string): Promise<Task | undefined> {
      try {
        const item = await get(key);
        return item && format.taskOf(item, owner);
      } catch (error) {
        if (!(error instanceof StorageError && error.code === "unreadable")) throw error;
        currentScope().log.warn({ err: error, key }, "A damaged task was left out of a listing.");
        return undefined;
      }
    }

    const summaries = await gather(await listAll({ tags: { [OWNER_TAG]: owner } }), async (info) => {
      const task = format.outlineOf(info, owner) ?? (await load(info.key));
      return task && { ...summarize(task), key: info.key };
    });
    const { page, ...totals } = selectPage(summaries, request);
    const tasks = await gather(page, async ({ key }) => {
      const task = await load(key);
      // It can have changed since the scan.
      if (!task || !matches(summarize(task))) return undefined;
      return request.includeArtifacts ? task : { ...task, artifacts: [] };
    });
    return { tasks, ...totals };
  });
}

/** The results that there are, in the order of their inputs. */
async function gather<In, Out>(inputs: In[], read: (input: In) => Promise<Out | undefined>): Promise<Out[]> {
  const results: (Out | undefined)[] = [];
  // The workers share one generator, which the first failure closes for all of them.
  const queue = (function* () {
    yield* inputs.entries();
  })();
  async function work(): Promise<void> {
    for (const [index, input] of queue) results[index] = await read(input);
  }
  await Promise.all(Array.from({ length: CONCURRENT_READS }, work));
  return results.filter((result) => result !== undefined);
}
