export type { Output, PreviousTurn, Respond, ResponseContext, ResponseRequest, Text } from "./handler/types.js";
export type { ResponsesOptions } from "./options.js";
export { responses } from "./responses.js";
export type { ResponseStore } from "./stores/store.js";
export { type Item, type ResponseObject, textOf } from "./wire/objects.js";
