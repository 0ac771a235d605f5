export type { ContextBuilder } from "./call-context.js";
export type { CardModifier } from "./card.js";
export type { A2AOptions } from "./options.js";
export { a2a } from "./protocol.js";
export { FoundryTaskStore, type FoundryTaskStoreOptions } from "./stores/foundry/store.js";
export { MemoryTaskStore } from "./stores/memory.js";
