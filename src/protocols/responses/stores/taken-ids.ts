import { sha256 } from "../wire/ids.js";
import { FORMAT } from "./records.js";
import type { ResponseStore } from "./store.js";

/** The conversation ids that any caller has used. It does not hold who that was. */
export class TakenIds {
  readonly #store: ResponseStore;

  constructor(store: ResponseStore) {
    this.#store = store;
  }

  async has(conversationId: string): Promise<boolean> {
    return Boolean(await this.#store.get(keyOf(conversationId)));
  }

  async add(conversationId: string): Promise<void> {
    await this.#store.create(keyOf(conversationId), "true");
  }
}

function keyOf(conversationId: string): string {
  return sha256(JSON.stringify([FORMAT, "taken", conversationId]));
}
