import { LargeValues, type Piece } from "../../../storage/large-values.js";
import { StateStore } from "../../../storage/state-store.js";
import type { ResponseStore } from "./store.js";

/** A `ResponseStore` in the state store, whose values never expire. It is the default outside Foundry. */
export function fileStore(name: string): ResponseStore {
  const items = new StateStore<Piece>(name, { itemTtlSeconds: -1 });
  const values = new LargeValues(() => items);
  return {
    get: async (key) => (await values.get(key))?.text,
    create: (key, value) => values.create(key, value),
    delete: (key) => values.delete(key),
  };
}
