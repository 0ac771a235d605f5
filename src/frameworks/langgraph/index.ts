export { fromLangGraph, type MessagesGraph } from "./from-langgraph.js";
export { StateStoreSaver } from "./state-store-saver.js";
