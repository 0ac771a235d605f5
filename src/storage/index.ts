export { StorageError, type StorageErrorCode } from "../foundry/storage-error.js";
export type { Item, ItemInfo, ListFilter, ListOptions, Page, Tags } from "./items.js";
export { LargeValues } from "./large-values.js";
export { StateStore, type StateStoreOptions, type StoreReader } from "./state-store.js";
