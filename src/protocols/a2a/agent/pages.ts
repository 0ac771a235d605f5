import type { Config } from "../../../host/config.js";
import { canStore } from "../../../runs/conversations.js";
import { type PageStore, statePages } from "../../../runs/log.js";
import { OwnedItems } from "../stores/foundry/access.js";

/**
 * Where the logs of tasks go. A log is reached only through its caller's own task, so it needs no check of its own.
 *
 * With a `taskStore` of the user's, Foundry's storage may not know the caller at all. The task is then all that is
 * stored, which is enough for `needsInput()`.
 */
export function taskPages(config: Config, isOwnStore: boolean): PageStore {
  const pages = statePages(OwnedItems);
  if (!isOwnStore) return pages;
  return {
    get: async (key) => (canStore(config) ? pages.get(key) : undefined),
    create: async (key, text) => !canStore(config) || pages.create(key, text),
    put: (key, text) => pages.put(key, text),
  };
}
