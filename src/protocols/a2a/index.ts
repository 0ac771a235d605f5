export type { A2AOptions } from "./options.js";
export { a2a } from "./protocol.js";
export type { ContextBuilder } from "./rpc/call-context.js";
export type { CardModifier } from "./rpc/card.js";
export { FoundryTaskStore, type FoundryTaskStoreOptions } from "./stores/foundry/store.js";
export { MemoryTaskStore } from "./stores/memory.js";
