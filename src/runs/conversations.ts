// A chat client names no question, so each conversation has one item that points to the run that asked last.
import { StorageError } from "../foundry/storage-error.js";
import { type Config, usesFoundryStorage } from "../host/config.js";
import { currentScope } from "../host/context.js";
import type { Item } from "../storage/items.js";
import { StateStore } from "../storage/state-store.js";
import { digestOf } from "./log.js";

/** Release 0.1 kept a whole pause in such an item, and so in a format of its own. */
export type ConversationItem = Item<{ run?: string; question?: string }>;

/** Whether the state store can keep anything for the current caller. Foundry's knows a caller by call id alone. */
export function canStore(config: Config): boolean {
  const { userId, callId } = currentScope().ids;
  if (!config.hosted) return true;
  return Boolean(usesFoundryStorage(config) ? config.projectEndpoint && callId : userId);
}

/** The conversations of one agent on one protocol, as the current caller sees them. */
export class Conversations {
  readonly #namespace: string[];
  #store: StateStore<ConversationItem["value"]> | undefined;

  constructor(namespace: string[]) {
    this.#namespace = namespace;
  }

  get(conversation: string): Promise<ConversationItem | undefined> {
    return this.#items.get(this.#key(conversation));
  }

  /** Compare-and-swap: points to the run at this address, or to none, unless the item has changed since it was read. */
  async point(conversation: string, read: ConversationItem | undefined, run: string | undefined): Promise<boolean> {
    const key = this.#key(conversation);
    try {
      await (read ? this.#items.put(key, { run }, { ifMatch: read.etag }) : this.#items.create(key, { run }));
      return true;
    } catch (error) {
      const lost = ["conflict", "precondition_failed", "outcome_unknown"];
      if (error instanceof StorageError && lost.includes(error.code)) return false;
      throw error;
    }
  }

  get #items(): StateStore<ConversationItem["value"]> {
    this.#store ??= new StateStore("agent-host/pauses");
    return this.#store;
  }

  #key(conversation: string): string {
    return digestOf([...this.#namespace, currentScope().ids.userId, conversation]);
  }
}
