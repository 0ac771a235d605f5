import type { ServerCallContext } from "@a2a-js/sdk/server";
import { StorageError } from "../../../../foundry/storage-error.js";
import { requireCaller } from "../../../../host/caller.js";
import { readConfig, usesFoundryStorage } from "../../../../host/config.js";
import { currentScope } from "../../../../host/context.js";
import { StateStore, type StateStoreOptions } from "../../../../storage/state-store.js";
import { callerOf } from "../../rpc/call.js";
import { ownerOf, sha256 } from "./keys.js";

/** What one operation works with. */
export interface Grant {
  items: StateStore;
  owner: string;
  format: typeof import("./format.js");
}

/** The part of an owner's index for some of the contexts. Each stands alone, so any write of it is right. */
export interface IndexShard {
  /** It covers the tasks that were made before this time. */
  before: number;
  /** Newest first. */
  entries: IndexEntry[];
}

/** A task's context tag, its key and when it was made. */
export interface IndexEntry {
  context: string;
  key: string;
  at: number;
}

const REFUSALS = ["isolation_mismatch", "denied", "no_token"];

/** Every key holds its owner, so a caller with a name needs no call id to be kept apart. */
export class OwnedItems<Value extends object> extends StateStore<Value> {
  protected override readonly trustsEtags = true;
  protected override requireCaller(): void {}
}

/** The one way to a task store's items, which is open only to a caller who can be told from others. */
export class Access {
  /** Whether the store refused the latest operation that it answered. */
  wasRefused = false;
  /** Which of the tasks that may have no context tag belong to which context. */
  readonly index: StateStore<IndexShard>;
  readonly #items: StateStore;
  readonly #config = readConfig();
  readonly knowsCallId = usesFoundryStorage(this.#config);
  /** The protobuf runtime is slow to import. It loads from now on, and the port does not wait for it. */
  readonly #format = import("./format.js");

  constructor(name: string, { itemTtlSeconds, credential }: StateStoreOptions) {
    this.#items = new OwnedItems(name, { userIsolation: true, itemTtlSeconds, credential });
    this.index = new OwnedItems(`agent-host/task-index/${sha256(name)}`, { credential });
  }

  /** Checks the caller, and makes no request. */
  async grant(context: ServerCallContext): Promise<Grant> {
    const { isAuthenticated, userName } = callerOf(context);
    const rules = { hosted: this.#config.hosted, storeKnowsCallId: this.knowsCallId };
    if (!isAuthenticated || !userName) requireCaller(currentScope(), rules);
    return { items: this.#items, owner: ownerOf(context), format: await this.#format };
  }

  async use<T>(context: ServerCallContext, operation: (grant: Grant) => Promise<T>): Promise<T> {
    try {
      const result = await operation(await this.grant(context));
      this.wasRefused = false;
      return result;
    } catch (error) {
      if (error instanceof StorageError && REFUSALS.includes(error.code)) this.wasRefused = true;
      throw error;
    }
  }
}
