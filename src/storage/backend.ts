import { StorageError } from "../foundry/storage-error.js";
import type { Item, ItemInfo, ListFilter, ListOptions, Page, Tags } from "./items.js";

/** A store's settings, which are fixed when it is created. `undefined` means that the store did not say. */
export interface Descriptor {
  userIsolation: boolean | undefined;
  itemTtlSeconds: number | undefined;
}

/** A write that is within the limits. */
export interface Write {
  key: string;
  /** The value as JSON text. */
  json: string;
  tags: Tags;
  createOnly?: boolean;
  ifMatch?: string | undefined;
}

/** One store, as the current request's caller sees it. It fails with a `StorageError`. */
export interface Backend {
  /** `undefined` when the store does not exist. */
  describe(): Promise<Descriptor | undefined>;
  /** Resolves to the settings in force, which are somebody else's if they were first. */
  createStore(settings: { userIsolation: boolean; itemTtlSeconds: number }): Promise<Descriptor>;
  get(key: string): Promise<Item | undefined>;
  write(write: Write, store: Descriptor): Promise<ItemInfo>;
  delete(key: string, ifMatch: string | undefined): Promise<void>;
  list(options: ListOptions): Promise<Page>;
  listAll(filter: ListFilter): Promise<ItemInfo[]>;
}

/** Throws unless the item, or its absence, is what a write expects. */
export function checkCondition(
  current: { etag: string } | undefined,
  { createOnly, ifMatch }: Pick<Write, "createOnly" | "ifMatch">,
): void {
  if (createOnly && current) throw conditionFailed({ createOnly });
  if (ifMatch === undefined || (current && (ifMatch === "*" || ifMatch === current.etag))) return;
  throw conditionFailed({});
}

/** The error of a create whose key is taken, or of another change whose `ifMatch` does not hold. */
export function conditionFailed({ createOnly }: Pick<Write, "createOnly">): StorageError {
  return createOnly
    ? new StorageError("conflict", "An item with this key already exists.")
    : new StorageError("precondition_failed", "The item is gone, or has changed since it had this ETag.");
}

/** For `catch`: turns one kind of failure into `undefined`. */
export function ignoring(code: StorageError["code"]): (error: unknown) => undefined {
  return (error) => {
    if (!(error instanceof StorageError && error.code === code)) throw error;
    return undefined;
  };
}
